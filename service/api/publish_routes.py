"""The WebSocket routes that receive frames."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from handcue.service.api.websocket_io import accept_websocket, receive_message, send_message, send_queued_messages
from handcue.service.metrics import Metrics
from handcue.service.pipeline.concurrency import wait_first_completed
from handcue.service.pipeline.publisher_session import PublisherSession
from handcue.service.pipeline.send_queue import SendQueue, Subscription
from handcue.service.pipeline.session_manager import SessionManager
from handcue.service.pipeline.stream_registry import BusyError, Lease, StreamRegistry
from handcue.streaming.core.errors import InputError, format_validation_error
from handcue.streaming.core.frames import Frame
from handcue.streaming.core.tracked_frame import TrackedFrame
from handcue.streaming.protocol import codec
from handcue.streaming.protocol.handshake import HELLO, Control, Hello, PointsHello

HELLO_TIMEOUT_S = 10

FrameDecoder = Callable[[bytes], Frame | TrackedFrame]


def create_router(
    registry: StreamRegistry, sessions: SessionManager, metrics: Metrics, idle_timeout_s: float
) -> APIRouter:
    router = APIRouter(prefix="/v1/streams/{name}")

    @router.websocket("/publish")
    async def publish_frames(socket: WebSocket, name: str) -> None:
        async with accept_websocket(socket, name, metrics):
            hello = await _receive_hello(socket)
            # Before the lease, so that a bad hello does not displace the current publisher.
            config = sessions.configure_client_session(name, hello)
            lease = Lease(hello.publisher_id)
            queue = SendQueue(Subscription(interim=hello.interim, poses=hello.poses, hands=hello.hands))
            async with registry.publish(name, lease) as channel, sessions.open_session(channel, config) as session:
                queue.put_message(session.create_ready())
                decode_frame: FrameDecoder = partial(codec.decode_frame, hello=hello)
                if isinstance(hello, PointsHello) and hello.tracked:
                    point_count = config.recognizer.manifest.preprocessing.points
                    decode_frame = partial(codec.decode_tracked_frame, point_count=point_count)
                    # This client applies the zone itself.
                    session.on_settings_change = queue.put_message
                with channel.attach_subscriber(queue):
                    await wait_first_completed(
                        _receive_frames(socket, decode_frame, session, lease, queue),
                        session.monitor_progress(),
                        send_queued_messages(socket, queue, metrics),
                        _enforce_lease(lease, idle_timeout_s),
                    )

    @router.websocket("/echo")
    async def echo_headers(socket: WebSocket, name: str) -> None:
        """Answer each message with its header, to measure the transport alone. The client counts as a publisher."""
        async with accept_websocket(socket, name, metrics), registry.publish(name, lease := Lease()):
            await wait_first_completed(_echo_headers(socket, lease), _enforce_lease(lease, idle_timeout_s))

    return router


async def _receive_hello(socket: WebSocket) -> Hello:
    try:
        async with asyncio.timeout(HELLO_TIMEOUT_S):
            data = await receive_message(socket)
        if not isinstance(data, str):
            raise InputError("The first message must be a JSON hello as text; got a binary message.")
        return HELLO.validate_json(data)
    except TimeoutError:
        raise InputError(f"No hello was received within {HELLO_TIMEOUT_S} s.") from None
    except ValidationError as error:
        raise InputError(f"The hello is malformed: {format_validation_error(error)}") from error


async def _receive_frames(
    socket: WebSocket, decode_frame: FrameDecoder, session: PublisherSession, lease: Lease, queue: SendQueue
) -> None:
    while True:
        try:
            data = await receive_message(socket)
        except WebSocketDisconnect:
            await session.drain()  # Subscribers still get the events of the frames that arrived.
            return
        lease.last_receive_time_s = time.monotonic()
        if not isinstance(data, str):
            await session.put(decode_frame(data))
        elif Control.model_validate_json(data).type == "end":
            queue.put_message(await session.end())
        else:
            await session.reset()


async def _echo_headers(socket: WebSocket, lease: Lease) -> None:
    while True:
        data = await receive_message(socket)
        lease.last_receive_time_s = time.monotonic()
        await send_message(socket, b"" if isinstance(data, str) else bytes(data[: codec.HEADER.size]))


async def _enforce_lease(lease: Lease, idle_timeout_s: float) -> None:
    """Raise when `lease` is revoked, or when its publisher has sent nothing for `idle_timeout_s`."""
    while (remaining_s := lease.last_receive_time_s + idle_timeout_s - time.monotonic()) > 0:
        with suppress(TimeoutError):
            await asyncio.wait_for(lease.revoked.wait(), remaining_s)
            raise InputError("Another connection has taken this stream over.")
    raise BusyError(f"This publisher sent nothing for {idle_timeout_s:g} s.")
