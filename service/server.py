"""Constructs the service's components, binds the port and runs the application."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from urllib.parse import urlencode

import uvicorn

from handcue.service.api import (
    access_control,
    monitoring_routes,
    publish_routes,
    static_routes,
    stream_routes,
    subscribe_routes,
    upload_route,
)
from handcue.service.api.app import create_app
from handcue.service.api.tokens import resolve_token
from handcue.service.api.websocket_protocol import BufferedWebSocketProtocol
from handcue.service.cpu_quota import count_usable_cores
from handcue.service.loading import load_model
from handcue.service.metrics import Metrics
from handcue.service.model_registry import ModelRegistry
from handcue.service.pipeline.scheduler import Scheduler
from handcue.service.pipeline.session_manager import SessionManager
from handcue.service.pipeline.source_publisher import SourcePublisher
from handcue.service.pipeline.source_runner import run_source
from handcue.service.pipeline.stream_registry import StreamRegistry
from handcue.service.pipeline.stream_settings import SettingsStore, StreamSettings
from handcue.service.pipeline.upload_recognizer import UploadRecognizer
from handcue.service.settings import Settings
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import Frame
from handcue.streaming.core.recognition_options import DEFAULT_OPTIONS, RecognitionOptions
from handcue.streaming.core.zone import DEFAULT_ZONE, Zone
from handcue.streaming.formats.limits import ReadLimits
from handcue.streaming.protocol.allocator import raise_malloc_thresholds
from handcue.streaming.protocol.codec import MAX_MESSAGE_BYTES
from handcue.streaming.sources.base import FrameSource

PING_INTERVAL_S = PING_TIMEOUT_S = 10
SHUTDOWN_TIMEOUT_S = 8
TCP_USER_TIMEOUT_MS = 30_000

logger = logging.getLogger(__name__)


class Server:
    """Listens once constructed, and answers once `run` is called.

    `zone` and `options` are the defaults of every stream and upload, except that the zone's `roi`, `rotate` and `tilt`
    apply only to `sources`.
    """

    def __init__(
        self,
        settings: Settings,
        sources: Mapping[str, Iterable[Frame]],
        *,
        loop: bool = False,
        zone: Zone = DEFAULT_ZONE,
        options: RecognitionOptions = DEFAULT_OPTIONS,
    ) -> None:
        self.token = resolve_token(settings)
        self._has_stored_token = bool(self.token and not settings.token)
        config = uvicorn.Config(
            _build_app(settings, self.token, sources, loop, StreamSettings.from_parts(zone, options)),
            log_config=None,
            access_log=False,
            ws=BufferedWebSocketProtocol,  # type: ignore[arg-type]
            ws_max_size=MAX_MESSAGE_BYTES,
            # Inflating one depth frame takes longer than recognizing twenty.
            ws_per_message_deflate=False,
            ws_ping_interval=PING_INTERVAL_S,
            ws_ping_timeout=PING_TIMEOUT_S,
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_S,
        )
        self._uvicorn = uvicorn.Server(config)
        self._listener = _create_listener(settings.host, settings.port)
        self.url = settings.format_url(self._listener.getsockname()[1])

    @property
    def link(self) -> str:
        """The page's URL. It includes the token if the server generated it, so it must not be logged."""
        return f"{self.url}/?{urlencode({'token': self.token})}" if self._has_stored_token else self.url

    def run(self) -> None:
        raise_malloc_thresholds()
        self._uvicorn.run([self._listener])

    def stop(self) -> None:
        self._uvicorn.should_exit = True


def _build_app(
    settings: Settings, token: str | None, sources: Mapping[str, Iterable[Frame]], loop: bool, defaults: StreamSettings
) -> Callable[..., Awaitable[None]]:
    metrics, core_count = Metrics(), count_usable_cores()
    store = SettingsStore(settings.state_dir / settings.stream_settings_file)
    models = ModelRegistry(settings.model, partial(load_model, device=settings.device, runtime=settings.runtime))
    defaults.validate_labels(models.default.info.labels if settings.model else sorted(models.labels))
    registry = StreamRegistry(settings.max_streams, settings.max_subscribers)
    scheduler = Scheduler(core_count, settings.device, metrics)
    sessions = SessionManager(models, defaults, sources.keys(), store, scheduler, metrics)
    upload_limits = ReadLimits(settings.max_unpacked_bytes, settings.max_upload_duration_s)
    uploads = UploadRecognizer(models, defaults, upload_limits, max(core_count // 2, 1), metrics)
    publishers = [SourcePublisher(name, sessions, lossless=not _is_live(source)) for name, source in sources.items()]
    policy = access_control.AccessPolicy(token, settings.allow_origin)

    metrics.streams.set_function(registry.count_publishers)
    metrics.subscribers.set_function(registry.count_subscribers)
    for publisher in publishers:
        metrics.source_up.labels(publisher.name).set_function(publisher.is_up)
    logger.info(
        "Loaded the models on %s (%s), with %d cores.",
        settings.device,
        settings.runtime,
        core_count,
        extra={
            "model": settings.model or "selected by input",
            "settings": defaults.for_region(models.default.info.preprocessing.region).model_dump(mode="json"),
        },
    )

    routers = [
        publish_routes.create_router(registry, sessions, metrics, settings.idle_timeout_s),
        subscribe_routes.create_router(registry, models, metrics),
        upload_route.create_router(uploads),
        stream_routes.create_router(registry, sessions, models),
        monitoring_routes.create_router(metrics, publishers),
        access_control.create_router(policy),
        static_routes.router,
    ]
    lifespan = partial(_run_sources, zip(sources.values(), publishers, strict=True), registry, loop)
    return create_app(routers, lifespan, settings, policy, metrics)


@asynccontextmanager
async def _run_sources(
    sources: Iterable[tuple[Iterable[Frame], SourcePublisher]], registry: StreamRegistry, loop: bool, _app: object
) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        tasks = []
        for source, publisher in sources:
            await stack.enter_async_context(publisher.hold_stream(registry))
            tasks.append(asyncio.create_task(run_source(source, publisher, loop=loop)))
        yield
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _is_live(source: Iterable[Frame]) -> bool:
    return isinstance(source, FrameSource) and source.is_live


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from error
    # Connections inherit these options. asyncio sets TCP_NODELAY only on a socket that has a protocol number.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # Closing waits for the send buffer to empty, which it never does if the peer has stopped reading.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, TCP_USER_TIMEOUT_MS)
    return listener
