"""Reading, writing and error reporting for the WebSocket routes."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import WebSocket, WebSocketDisconnect, status
from pydantic import ValidationError
from starlette.websockets import WebSocketDisconnected

from handcue.service.metrics import Metrics
from handcue.service.pipeline.send_queue import SendQueue
from handcue.service.pipeline.stream_registry import BusyError
from handcue.streaming.core.errors import InputError, format_validation_error
from handcue.streaming.protocol.messages import Error

logger = logging.getLogger(__name__)


@asynccontextmanager
async def accept_websocket(socket: WebSocket, stream_name: str, metrics: Metrics) -> AsyncIterator[None]:
    """Accept `socket`, and report an exception of the block as an `error` message and a close code."""
    # With the server's clock, a client can compute an event's age from its `unix_time`.
    await socket.accept(headers=[(b"handcue-unix-time", b"%f" % time.time())])
    with suppress(WebSocketDisconnect, WebSocketDisconnected):
        try:
            yield
        except (InputError, ValidationError, BusyError) as error:
            reason = format_validation_error(error) if isinstance(error, ValidationError) else str(error)
            logger.info("Refused: %s", reason, extra={"stream": stream_name[:80]})
            metrics.refusals.inc()
            is_retryable = isinstance(error, BusyError)
            await send_message(socket, Error(message=reason, retry=is_retryable).model_dump_json())
            with suppress(RuntimeError):
                await socket.close(status.WS_1013_TRY_AGAIN_LATER if is_retryable else status.WS_1008_POLICY_VIOLATION)


async def send_message(socket: WebSocket, data: str | bytes) -> None:
    try:
        await socket.send({"type": "websocket.send", "text" if isinstance(data, str) else "bytes": data})
    except RuntimeError as error:  # Raised by uvicorn after it has closed the socket for a ping timeout.
        raise WebSocketDisconnect from error


async def receive_message(socket: WebSocket) -> str | bytes:
    """Return the next message. A large binary one is a memoryview, so test for `str` to tell the two apart."""
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    data: str | bytes = message["text"] if message.get("text") is not None else message["bytes"]
    return data


async def send_queued_messages(socket: WebSocket, queue: SendQueue, metrics: Metrics) -> None:
    """Send the messages of `queue` until it overflows."""
    while not isinstance((envelope := await queue.get()).message, Error):
        start_s = time.perf_counter()
        try:
            await send_message(socket, envelope.json)
        except WebSocketDisconnect:
            # The reader ends the connection, once it has processed the messages before the disconnect.
            await asyncio.Future()
        metrics.stages["send"].observe(time.perf_counter() - start_s)
    raise BusyError(envelope.message.message)
