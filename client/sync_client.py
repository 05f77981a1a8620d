"""The blocking client. Publishing and REST import their dependencies on first use, so a subscriber starts quickly."""

import atexit
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast
from weakref import WeakSet

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection, reconnect

from handcue.client.connection_config import DEFAULT_SERVER, ConnectionConfig, format_stream_path
from handcue.client.errors import ServerError
from handcue.client.publish_options import PublishOptions
from handcue.client.session import Session
from handcue.client.subscription import RECEIVE_TIMEOUT_S, GestureFilters, SubscribeOptions, Subscription, is_gesture
from handcue.streaming.protocol.messages import Done, Gesture, ModelInfo, Recognition, ServerMessage

if TYPE_CHECKING:
    from handcue.client.publish_session import PublishSession
    from handcue.streaming.core.frames import Frame

type Messages = Generator[ServerMessage]

_open_sessions: WeakSet[Messages] = WeakSet()


class Client:
    """A client of the server at the URL `server`. It ignores the environment's proxy variables.

    With `reconnect`, subscriptions and live publishers reconnect after a lost connection. With `wait`, they also
    retry the first connection.
    """

    def __init__(
        self, server: str = DEFAULT_SERVER, token: str | None = None, *, reconnect: bool = True, wait: bool = False
    ) -> None:
        self.config = ConnectionConfig(server, token, reconnect, wait)
        self.url = self.config.url

    def gestures(self, stream: str = "camera", **filters: Unpack[GestureFilters]) -> Iterator[Gesture]:
        """Yield the gestures of `stream` indefinitely. A gap is logged as a warning."""
        return filter(is_gesture, self.subscribe(stream, **filters))

    def subscribe(self, stream: str = "camera", **options: Unpack[SubscribeOptions]) -> Messages:
        """Yield all messages of `stream`. The first is a `Status`, which confirms the subscription."""
        return run_subscription(Subscription(self.config, stream, options))

    def publish(self, stream: str, frames: Iterable[Frame], **options: Unpack[PublishOptions]) -> Messages:
        """Send `frames` during iteration, and yield the stream's messages from `Ready` to `Done`."""
        from handcue.client.publish_session import PublishSession

        remaining_frames = iter(frames)
        first_frame = next(remaining_frames, None)
        session = PublishSession(self.config, stream, first_frame, options)
        all_frames = chain(filter(None, [first_frame]), remaining_frames)
        yield from _start_session(session, partial(_publish_frames, session, all_frames))

    def recognize(self, path: str | Path, **fields: object) -> Recognition:
        """Upload the recording at `path`. `fields` are the form fields of `POST /v1/recognize`."""
        from handcue.client.rest import get_upload_options

        with Path(path).open("rb") as file:
            return Recognition.model_validate(
                self._request("POST", "/v1/recognize", **get_upload_options(file, fields))
            )

    def get_model(self, stream: str = "camera") -> ModelInfo:
        """Return the model that `stream` uses, or the server's default if it has no publisher."""
        return ModelInfo.model_validate(self._request("GET", format_stream_path(stream, "model")))

    def get_settings(self, stream: str = "camera") -> dict[str, Any]:
        """Return the effective zone and recognition options of `stream`."""
        return self._request("GET", format_stream_path(stream, "settings"))

    def update_settings(self, stream: str = "camera", **values: object) -> dict[str, Any]:
        """Override the settings in `values`, or remove an override with None. Return the effective settings."""
        return self._request("PUT", format_stream_path(stream, "settings"), json=values)

    def reset_settings(self, stream: str = "camera") -> dict[str, Any]:
        """Remove all overrides, and return the effective settings."""
        return self._request("DELETE", format_stream_path(stream, "settings"))

    def _request(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        from handcue.client.rest import send_request

        return dict(send_request(self.config, method, path, **options).json())


def run_subscription(subscription: Subscription) -> Messages:
    return _start_session(subscription, partial(_receive_messages, subscription))


def _start_session(session: Session, exchange_messages: Callable[[ClientConnection], Messages]) -> Messages:
    _open_sessions.add(messages := _run_session(session, exchange_messages))
    return messages


@atexit.register
def _close_open_sessions() -> None:
    """Closing a connection joins its thread, which raises an error if it is left until interpreter finalization."""
    for messages in list(_open_sessions):
        with suppress(ValueError):  # A daemon thread is executing this generator.
            messages.close()


def _run_session(session: Session, exchange_messages: Callable[[ClientConnection], Messages]) -> Messages:
    """Run `exchange_messages` on successive connections until it returns."""
    while True:
        # A websockets iterator keeps its URL, and a subscription's changes, so each connection has its own iterator.
        connections = cast("Generator[ClientConnection]", iter(reconnect(**session.get_connect_options())))
        with closing(connections), closing(next(connections)) as connection:
            try:
                yield from exchange_messages(connection)
                return
            except ServerError as error:
                yield from session.close_open_events()
                delay_s = session.get_retry_delay_s(error)
        time.sleep(delay_s)


def _receive_messages(subscription: Subscription, connection: ClientConnection) -> Messages:
    assert connection.response
    subscription.process_response_headers(connection.response.headers)
    while True:
        yield subscription.process_message(_receive_text(subscription, connection, RECEIVE_TIMEOUT_S))


def _publish_frames(session: PublishSession, frames: Iterator[Frame], connection: ClientConnection) -> Messages:
    from handcue.client.publish_session import END_MESSAGE

    # If the server closes the connection, the final loop reads its `error` message.
    with suppress(ConnectionClosed):
        connection.send(session.hello)
        yield from session.process_hello_reply(_receive_text(session, connection))
        for payload in filter(None, map(session.encode_frame, frames)):
            connection.send(payload)
            with suppress(TimeoutError):
                while True:
                    yield session.process_message(connection.recv(timeout=0))
        connection.send(END_MESSAGE)
    while not isinstance(message := session.process_message(_receive_text(session, connection)), Done):
        yield message
    yield message


def _receive_text(session: Session, connection: ClientConnection, timeout_s: float | None = None) -> str | bytes:
    with session.convert_receive_errors():
        return connection.recv(timeout_s)
