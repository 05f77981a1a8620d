"""The state of a subscription: its filters, and the gesture after which it resumes."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, TypeGuard
from urllib.parse import urlencode

from handcue.client.connection_config import ConnectionConfig
from handcue.client.session import Session
from handcue.streaming.protocol.messages import Gap, Gesture, Pose, ServerMessage

# The server sends a status every 2 s, so no message for this long means a dead connection.
RECEIVE_TIMEOUT_S = 7.0

logger = logging.getLogger("handcue.client")


class GestureFilters(TypedDict, total=False):
    labels: Sequence[str]
    min_confidence: float
    after: str | None
    """The id of the last gesture that an earlier subscription received."""


class SubscribeOptions(GestureFilters, total=False):
    interim: bool
    poses: bool
    hands: bool


class Subscription(Session):
    """On reconnection the server sends the gestures after the last one received, and a `Gap` if some may be lost."""

    def __init__(self, config: ConnectionConfig, stream: str, options: SubscribeOptions) -> None:
        super().__init__(config, stream, reconnect=config.reconnect)
        if unknown_names := options.keys() - SubscribeOptions.__optional_keys__:
            raise TypeError(f"Unknown subscription options: {', '.join(unknown_names)}.")
        labels = options.get("labels") or ()
        self._query = {**options, "labels": labels if isinstance(labels, str) else ",".join(labels)}
        self._last_gesture_id = options.get("after")
        self._clock_offset_s = 0.0

    def get_connect_options(self) -> dict[str, Any]:
        # If no gesture has been received yet, an id that the server does not know resumes from the start.
        after = self._last_gesture_id or ("start" if self._retry_policy.has_connected else None)
        query = {name: value for name, value in (self._query | {"after": after}).items() if value}
        return self._get_route_options(f"events?{urlencode(query)}")

    def process_response_headers(self, headers: Mapping[str, str]) -> None:
        self._clock_offset_s = time.monotonic() - float(headers.get("Handcue-Unix-Time") or time.time())

    def process_message(self, text: str | bytes) -> ServerMessage:
        message = super().process_message(text)
        if isinstance(message, Gesture):
            self._last_gesture_id = message.id
        return message

    def get_event_time_s(self, message: ServerMessage) -> float:
        """Return the `time.monotonic` at which the server produced `message`, or the current one if that is unknown."""
        if isinstance(message, Gesture | Pose) and message.unix_time is not None:
            return min(message.unix_time + self._clock_offset_s, time.monotonic())
        return time.monotonic()


def is_gesture(message: ServerMessage) -> TypeGuard[Gesture]:
    """Filter for gestures. Logs a `Gap`, which the caller would otherwise not see."""
    if isinstance(message, Gap):
        logger.warning("Gestures may have been missed while the connection was down.")
    return isinstance(message, Gesture)
