"""The asyncio client."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Iterable
from contextlib import aclosing, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed

from handcue.client.connection_config import DEFAULT_SERVER, ConnectionConfig, format_stream_path
from handcue.client.errors import ServerError, UnavailableError
from handcue.client.publish_options import PublishOptions
from handcue.client.session import Session
from handcue.client.subscription import RECEIVE_TIMEOUT_S, GestureFilters, SubscribeOptions, Subscription, is_gesture
from handcue.streaming.protocol.messages import Done, Gesture, ModelInfo, Recognition, ServerMessage

if TYPE_CHECKING:
    from handcue.client.publish_session import PublishSession
    from handcue.streaming.core.frames import Frame

type Messages = AsyncGenerator[ServerMessage]


class AsyncClient:
    """The asyncio counterpart of `Client`, with the same parameters and methods."""

    def __init__(
        self, server: str = DEFAULT_SERVER, token: str | None = None, *, reconnect: bool = True, wait: bool = False
    ) -> None:
        self.config = ConnectionConfig(server, token, reconnect, wait)
        self.url = self.config.url

    async def gestures(self, stream: str = "camera", **filters: Unpack[GestureFilters]) -> AsyncGenerator[Gesture]:
        async with aclosing(self.subscribe(stream, **filters)) as messages:
            async for message in messages:
                if is_gesture(message):
                    yield message

    def subscribe(self, stream: str = "camera", **options: Unpack[SubscribeOptions]) -> Messages:
        subscription = Subscription(self.config, stream, options)
        return _run_session(subscription, partial(_receive_messages, subscription))

    async def publish(
        self, stream: str, frames: Iterable[Frame] | AsyncIterable[Frame], **options: Unpack[PublishOptions]
    ) -> Messages:
        """`frames` may also be an async iterable. A blocking one, such as a camera, is read in a worker thread."""
        from handcue.client.publish_session import PublishSession

        reader = _FrameReader(frames)
        session = PublishSession(self.config, stream, await reader.peek_frame(), options)
        async with aclosing(_run_session(session, partial(_publish_frames, session, reader))) as messages:
            async for message in messages:
                yield message

    async def recognize(self, path: str | Path, **fields: object) -> Recognition:
        from handcue.client.rest import get_upload_options

        with Path(path).open("rb") as file:
            result = await self._request("POST", "/v1/recognize", **get_upload_options(file, fields))
        return Recognition.model_validate(result)

    async def get_model(self, stream: str = "camera") -> ModelInfo:
        return ModelInfo.model_validate(await self._request("GET", format_stream_path(stream, "model")))

    async def get_settings(self, stream: str = "camera") -> dict[str, Any]:
        return await self._request("GET", format_stream_path(stream, "settings"))

    async def update_settings(self, stream: str = "camera", **values: object) -> dict[str, Any]:
        return await self._request("PUT", format_stream_path(stream, "settings"), json=values)

    async def reset_settings(self, stream: str = "camera") -> dict[str, Any]:
        return await self._request("DELETE", format_stream_path(stream, "settings"))

    async def _request(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        from handcue.client.rest import send_request_async

        return dict((await send_request_async(self.config, method, path, **options)).json())


class _FrameReader:
    """Reads and encodes frames without blocking the event loop, with at most one thread switch for each payload."""

    def __init__(self, frames: Iterable[Frame] | AsyncIterable[Frame]) -> None:
        self._frames = aiter(frames) if isinstance(frames, AsyncIterable) else iter(frames)
        self._first_frame: Frame | None = None

    async def peek_frame(self) -> Frame | None:
        if isinstance(frames := self._frames, AsyncIterator):
            self._first_frame = await anext(frames, None)
        else:
            self._first_frame = await asyncio.to_thread(lambda: next(frames, None))
        return self._first_frame

    async def read_payload(self, session: PublishSession) -> bytes | None:
        """Return the next binary message, or None after the last frame."""
        first_frame, self._first_frame = self._first_frame, None
        if not isinstance(frames := self._frames, AsyncIterator):
            payloads = filter(None, map(session.encode_frame, chain(filter(None, [first_frame]), frames)))
            return await asyncio.to_thread(lambda: next(payloads, None))
        while frame := first_frame or await anext(frames, None):
            first_frame = None
            if not session.tracks_hands:
                return session.encode_frame(frame)
            if payload := await asyncio.to_thread(session.encode_frame, frame):
                return payload
        return None


async def _run_session(session: Session, exchange_messages: Callable[[ClientConnection], Messages]) -> Messages:
    """Run `exchange_messages` on successive connections until it returns."""
    while True:
        connections = cast("AsyncGenerator[ClientConnection]", aiter(connect(**session.get_connect_options())))
        async with aclosing(connections):
            connection = await anext(connections)
            try:
                async with aclosing(exchange_messages(connection)) as messages:
                    async for message in messages:
                        yield message
                return
            except ServerError as error:
                for message in session.close_open_events():
                    yield message
                delay_s = session.get_retry_delay_s(error)
            finally:
                await connection.close()
        await asyncio.sleep(delay_s)


async def _receive_messages(subscription: Subscription, connection: ClientConnection) -> Messages:
    assert connection.response
    subscription.process_response_headers(connection.response.headers)
    while True:
        yield subscription.process_message(await _receive_text(subscription, connection, RECEIVE_TIMEOUT_S))


async def _publish_frames(session: PublishSession, reader: _FrameReader, connection: ClientConnection) -> Messages:
    with suppress(ConnectionClosed):
        await connection.send(session.hello)
    for message in session.process_hello_reply(await _receive_text(session, connection)):
        yield message
    send_task = asyncio.create_task(_send_frames(session, reader, connection))
    try:
        while not isinstance(message := session.process_message(await _receive_text(session, connection)), Done):
            yield message
    except UnavailableError:
        await send_task  # It ends at its next frame, and raises any exception of the source.
        raise
    finally:
        send_task.cancel()
    yield message


async def _send_frames(session: PublishSession, reader: _FrameReader, connection: ClientConnection) -> None:
    from handcue.client.publish_session import END_MESSAGE

    try:
        with suppress(ConnectionClosed):
            while payload := await reader.read_payload(session):
                await connection.send(payload)
                await asyncio.sleep(0)  # `send` does not yield to the event loop unless the socket's buffer is full.
            await connection.send(END_MESSAGE)
    except Exception:
        await connection.close()  # Wakes the receiver.
        raise


async def _receive_text(session: Session, connection: ClientConnection, timeout_s: float | None = None) -> str | bytes:
    with session.convert_receive_errors():
        async with asyncio.timeout(timeout_s):
            return await connection.recv()
