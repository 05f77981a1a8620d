"""The JSON messages that a server sends. This module loads no NumPy, so that a subscriber starts quickly."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.core.recognition_options import DEFAULT_OPTIONS, RecognitionOptions
from handcue.streaming.core.zone import DEFAULT_ZONE, HandState, Zone

SourceState = Literal["waiting", "live", "ended", "lost"]
Position = tuple[float, float, float]
# From 0 to 1, with x to the performer's right and y down.
ScreenPosition = tuple[float, float]


class Gesture(BaseModel, frozen=True):
    """Times are on the source's clock. `time` and `sequence` are those of the frame that fired the event."""

    type: Literal["gesture"] = "gesture"
    id: str
    label: str
    variant: str
    confidence: float
    position_m: Position
    start: float
    end: float
    time: float
    sequence: int
    hand_id: int = 1
    start_position_m: Position | None = None
    stream: str | None = None
    """The stream's name. A server sets it, and `unix_time`."""
    unix_time: float | None = None


class Pose(BaseModel, frozen=True):
    """A change of a hand's static pose. `label` is None when the pose ends."""

    type: Literal["pose"] = "pose"
    hand_id: int
    label: str | None
    confidence: float
    time: float
    sequence: int
    stream: str | None = None
    unix_time: float | None = None


class HandPointer(BaseModel, frozen=True):
    hand_id: int
    position_m: Position
    pointer: ScreenPosition
    pressed: bool
    progress: float
    """The progress toward a press, from 0 to 1."""
    engaged: bool


class Hands(BaseModel, frozen=True):
    """The tracked hands at one step, oldest track first."""

    type: Literal["hands"] = "hands"
    time: float
    sequence: int
    hands: tuple[HandPointer, ...]


class Pointer(BaseModel, frozen=True):
    """A press or release. One `up` or `cancel` follows each `down`."""

    type: Literal["pointer"] = "pointer"
    hand_id: int
    action: Literal["down", "up", "cancel"]
    pointer: ScreenPosition
    time: float


class Prediction(BaseModel, frozen=True):
    """One step's probabilities: of each label, given that there is a gesture, and that a gesture has just ended."""

    type: Literal["prediction"] = "prediction"
    scores: dict[str, float]
    ended: float
    position_m: Position
    time: float
    sequence: int
    hand_id: int = 1


class Status(BaseModel, frozen=True):
    type: Literal["status"] = "status"
    source: SourceState = "waiting"
    hand: HandState = "lost"
    dropped_frames: int = 0
    too_slow: bool = False
    detail: str | None = None
    """The cause, if the source is down."""


class Gap(BaseModel, frozen=True):
    """Gestures may have come after the subscriber's `after` that are too old to send."""

    type: Literal["gap"] = "gap"


class Error(BaseModel, frozen=True):
    type: Literal["error"] = "error"
    message: str
    retry: bool = False
    """Whether trying again later may work."""


class ModelInfo(BaseModel, frozen=True):
    name: str
    kind: Literal["points", "joints"]
    labels: tuple[str, ...]
    variants: tuple[str, ...]
    step_rate_hz: float
    threshold: float | None = None
    """The bundle's decoder threshold."""
    preprocessing: Preprocessing


class Ready(ModelInfo, frozen=True):
    """The reply to a hello. `zone` and `options` are the server's, overridden by the hello's."""

    type: Literal["ready"] = "ready"
    zone: Zone = DEFAULT_ZONE
    options: RecognitionOptions = DEFAULT_OPTIONS


class Done(BaseModel, frozen=True):
    type: Literal["done"] = "done"
    frames: int
    steps: int
    dropped_frames: int
    gestures: int


class ClipPrediction(BaseModel, frozen=True):
    label: str
    variant: str
    confidence: float


class Recognition(BaseModel, frozen=True):
    """A recording's events. `clip` takes all of it as one gesture, and is null if no hand was seen."""

    events: list[Gesture]
    clip: ClipPrediction | None
    poses: list[Pose] = Field([], exclude_if=lambda messages: not messages)
    hands: list[Hands | Pointer] = Field([], exclude_if=lambda messages: not messages)


Event = Gesture | Pose | Hands | Pointer
ServerMessage = Event | Prediction | Status | Gap | Error | Ready | Done

SERVER_MESSAGE: TypeAdapter[ServerMessage] = TypeAdapter(Annotated[ServerMessage, Field(discriminator="type")])
