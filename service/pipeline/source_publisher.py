"""Publishes the frames of one of the server's own sources."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from handcue.service.pipeline.channel import Channel
from handcue.service.pipeline.publisher_session import PublisherSession
from handcue.service.pipeline.session_manager import SessionManager
from handcue.service.pipeline.stream_registry import Lease, StreamRegistry
from handcue.streaming.core.frames import Frame

logger = logging.getLogger(__name__)


class SourcePublisher:
    """Opens a session on the first frame, which determines the model. Used only from the event loop."""

    def __init__(self, name: str, sessions: SessionManager, *, lossless: bool) -> None:
        self.name, self._sessions, self._lossless = name, sessions, lossless
        self._channel = Channel(name)
        self._session: PublisherSession | None = None
        self._session_stack = AsyncExitStack()
        self._has_failed = False

    @asynccontextmanager
    async def hold_stream(self, registry: StreamRegistry) -> AsyncIterator[None]:
        """Keep the stream's name for the duration of the block, also while the source is down."""
        async with registry.publish(self.name, Lease(is_permanent=True)) as self._channel, self._session_stack:
            yield

    def is_up(self) -> bool:
        """Return whether frames arrive, or a file has ended normally."""
        return self._channel.status.source in ("live", "ended")

    async def put(self, frame: Frame) -> None:
        """Publish `frame`. Raises the exception of an earlier frame that failed."""
        if not self._session or self._has_failed:
            self._session = await self._reopen_session(frame)
        await self._session.put(frame)

    async def end(self, *, looping: bool = False) -> None:
        if self._session and not self._has_failed:
            await self._session.end(looping=looping)

    def report_failure(self, message: str) -> None:
        """Report the source as lost, with the cause `message`. The next `put` starts a new session."""
        self._has_failed = True
        if self._session:
            self._session.abort()
        self._channel.update_status(source="lost", hand="lost", detail=message)

    async def _reopen_session(self, first_frame: Frame) -> PublisherSession:
        self._session = None
        await self._session_stack.aclose()
        config = self._sessions.configure_source_session(self.name, first_frame, lossless=self._lossless)
        session = await self._session_stack.enter_async_context(self._sessions.open_session(self._channel, config))
        self._session_stack.callback(asyncio.create_task(_monitor_session(session)).cancel)
        self._has_failed = False
        settings = config.settings.model_dump(mode="json", exclude_defaults=True)
        extra = {"stream": self.name, "model": config.recognizer.info.name, "settings": settings}
        logger.info("Source started.", extra=extra)
        return session


async def _monitor_session(session: PublisherSession) -> None:
    with suppress(Exception):  # The next `put` or `end` raises it again, where the source runner handles it.
        await session.monitor_progress()
