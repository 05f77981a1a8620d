"""The interface of an output."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from handcue.streaming.protocol.messages import Event, Hands

type LabelsByType = Mapping[str, Sequence[str]]
"""The labels of the event types "gesture" and "pose"."""


class DeliveryError(Exception):
    """The target did not accept an event, and may have seen it. The event is not sent again."""


class TargetUnavailableError(DeliveryError):
    """The event did not reach the target, so sending it again cannot duplicate it."""


class EventSink(ABC):
    """Sends events to one target. The constructor validates its arguments, and does not need the target to be up."""

    name: str
    """Identifies the target in log messages. It contains no credentials."""
    max_age_s = 5.0
    """An event that is older than this is dropped, because a late action surprises the user."""

    def accepts_event(self, event: Event) -> bool:
        return not isinstance(event, Hands)

    @abstractmethod
    def send_event(self, event: Event) -> None:
        """Send `event`, or raise `DeliveryError`. It runs in this sink's own thread, so it may block."""

    def set_labels(self, labels: LabelsByType) -> None:  # noqa: B027
        """Receive the labels that the stream can produce, whenever they may have changed. It must not block."""

    def close(self) -> None:  # noqa: B027
        """Release the connection to the target."""
