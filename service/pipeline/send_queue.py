"""The queues of messages that wait for one socket each."""

import asyncio
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Protocol

from pydantic import BaseModel, Field

from handcue.service.pipeline.frame_relay import ReceivedFrame
from handcue.service.pipeline.preview_renderer import Snapshot
from handcue.streaming.core.validation import CommaSeparated
from handcue.streaming.protocol.messages import Error, Gesture, ServerMessage, Status

MAX_QUEUE_LENGTH = 512
# In the order in which a full queue drops them. A newer message of the same type supersedes each.
DROPPABLE_TYPES = ("prediction", "hands", "status")
MAX_FRAME_QUEUE_LENGTH = 8

ChannelMessage = ServerMessage | Snapshot | ReceivedFrame


@dataclass(eq=False)
class Envelope:
    """A message that is serialized at most once for all its subscribers."""

    message: ChannelMessage

    @cached_property
    def json(self) -> str:
        message = self.message
        assert message.type != "frame"
        return (message.render_preview() if isinstance(message, Snapshot) else message).model_dump_json()


class Subscriber(Protocol):
    @property
    def message_types(self) -> frozenset[str]:
        """The values of `type` that `put` is called with."""

    def put(self, envelope: Envelope) -> None: ...


class Subscription(BaseModel, frozen=True, extra="forbid"):
    """The query of the `events` route."""

    interim: bool = False
    poses: bool = False
    hands: bool = False
    labels: Annotated[frozenset[str], CommaSeparated] = frozenset()
    min_confidence: float = Field(0, ge=0, le=1)
    after: str | None = None

    @property
    def message_types(self) -> frozenset[str]:
        optional_types = {"prediction": self.interim, "pose": self.poses, "hands": self.hands, "pointer": self.hands}
        return frozenset(["gesture", "status", *(name for name, is_enabled in optional_types.items() if is_enabled)])

    def accepts_gesture(self, gesture: Gesture) -> bool:
        return gesture.confidence >= self.min_confidence and (not self.labels or gesture.label in self.labels)


class SendQueue:
    """Bounded. When full, it drops `DROPPABLE_TYPES`; if it has none, it ends with an `Error`."""

    def __init__(self, subscription: Subscription) -> None:
        self.message_types = subscription.message_types
        self._subscription = subscription
        self._envelopes: deque[Envelope] = deque()
        self._not_empty = asyncio.Event()
        self._has_overflowed = False

    def put(self, envelope: Envelope) -> None:
        message = envelope.message
        if self._has_overflowed or (message.type == "gesture" and not self._subscription.accepts_gesture(message)):
            return
        self._envelopes.append(envelope)
        if len(self._envelopes) > MAX_QUEUE_LENGTH and not any(map(self._drop_oldest, DROPPABLE_TYPES)):
            self._has_overflowed = True
            self._envelopes[-1] = Envelope(
                Error(message=f"This subscriber reads too slowly: over {MAX_QUEUE_LENGTH} events are unread.")
            )
        self._not_empty.set()

    def put_message(self, message: ServerMessage) -> None:
        self.put(Envelope(message))

    async def get(self) -> Envelope:
        while not self._envelopes:
            self._not_empty.clear()
            await self._not_empty.wait()
        return self._envelopes.popleft()

    def _drop_oldest(self, message_type: str) -> bool:
        for index, envelope in enumerate(self._envelopes):
            if envelope.message.type == message_type:
                del self._envelopes[index]
                return True
        return False


class PreviewQueue:
    """Keeps only the newest status and the newest snapshot.

    With `requires_ack`, each snapshot after the first waits for a call of `acknowledge`. Socket buffers hold many
    previews, so TCP's backpressure alone lets the image lag on a slow link.
    """

    def __init__(self, *, requires_ack: bool) -> None:
        self.requires_ack = requires_ack
        self.message_types = frozenset(["preview", "status"] if requires_ack else ["preview"])
        self._status: Envelope | None = None
        self._snapshot: Envelope | None = None
        self._credit_count = 1
        self._changed = asyncio.Event()

    def put(self, envelope: Envelope) -> None:
        if isinstance(envelope.message, Status):
            self._status = envelope
            if envelope.message.source != "live":
                self._snapshot = None
        else:
            self._snapshot = envelope
        self._changed.set()

    def acknowledge(self) -> None:
        self._credit_count += 1
        self._changed.set()

    async def get(self) -> Envelope:
        while True:
            if envelope := self._status:
                self._status = None
                return envelope
            if (envelope := self._snapshot) and self._credit_count:
                self._snapshot = None
                self._credit_count -= self.requires_ack
                return envelope
            self._changed.clear()
            await self._changed.wait()


class FrameQueue:
    """Keeps the newest `MAX_FRAME_QUEUE_LENGTH` received frames."""

    message_types = frozenset(["frame"])

    def __init__(self) -> None:
        self._envelopes = asyncio.Queue[Envelope](MAX_FRAME_QUEUE_LENGTH)
        self.get = self._envelopes.get

    def put(self, envelope: Envelope) -> None:
        if self._envelopes.full():
            self._envelopes.get_nowait()
        self._envelopes.put_nowait(envelope)
