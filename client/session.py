"""The protocol state of one subscription or publication, which outlives its connections. It does no I/O."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from websockets.exceptions import ConnectionClosed

from handcue.client.connection_config import ConnectionConfig
from handcue.client.errors import ServerError, UnavailableError
from handcue.client.retry_policy import RetryPolicy
from handcue.streaming.protocol.messages import SERVER_MESSAGE, Error, Hands, Pointer, Pose, ServerMessage

_CLOSING_FIELDS: dict[str, dict[str, Any]] = {
    "pointer": {"action": "cancel"},
    "pose": {"label": None},
    "hands": {"hands": ()},
}


def parse_message(text: str | bytes) -> ServerMessage:
    """Parse a server message, and raise an `error` message as an exception."""
    message = SERVER_MESSAGE.validate_json(text)
    if isinstance(message, Error):
        raise (UnavailableError if message.retry else ServerError)(message.message)
    return message


class Session(ABC):
    def __init__(self, config: ConnectionConfig, stream: str, *, reconnect: bool) -> None:
        self._config, self._stream = config, stream
        self._retry_policy = RetryPolicy(config.url, wait=config.wait, reconnect=reconnect)
        # The pressed pointers, current poses and visible hands, by message type and hand id.
        self._open_events: dict[tuple[str, int | None], Pointer | Pose | Hands] = {}

    @abstractmethod
    def get_connect_options(self) -> dict[str, Any]:
        """Return the arguments of websockets' reconnecting iterator."""

    def process_message(self, text: str | bytes) -> ServerMessage:
        message = parse_message(text)
        self._retry_policy.record_success()
        match message:
            case Pointer(action="down") | Pose(label=str()):
                self._open_events[message.type, message.hand_id] = message
            case Pointer() | Pose():
                self._open_events.pop((message.type, message.hand_id), None)
            case Hands():
                self._open_events[message.type, None] = message
        return message

    def close_open_events(self) -> list[ServerMessage]:
        """Return the events that cancel each press, end each pose and remove the hands, for a lost connection."""
        events, self._open_events = self._open_events.values(), {}
        return [event.model_copy(update=_CLOSING_FIELDS[event.type]) for event in events]

    def get_retry_delay_s(self, error: ServerError) -> float:
        """Return the delay before the next connection, or raise `error` if there is to be none."""
        if self._retry_policy.process_exception(error):
            raise error
        return next(self._retry_policy.get_delays_s())

    @contextmanager
    def convert_receive_errors(self) -> Iterator[None]:
        try:
            yield
        except (ConnectionClosed, TimeoutError) as error:
            cause = error if isinstance(error, ConnectionClosed) else "receive timeout"
            raise UnavailableError(f"The connection to {self._config.url} closed ({cause}).") from error

    def _get_route_options(self, route: str) -> dict[str, Any]:
        return self._config.get_websocket_options(self._stream, route) | {
            "process_exception": self._retry_policy.process_exception,
            "reconnect_delays": self._retry_policy.get_delays_s,
        }
