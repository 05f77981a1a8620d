"""What a stream produces for one frame, and the interface of the decoders that produce its events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from handcue.streaming.core.tracked_frame import TrackedHand
from handcue.streaming.core.zone import HandState
from handcue.streaming.inference.runtime import Scores
from handcue.streaming.poses.classifier import PoseScores
from handcue.streaming.protocol.messages import Event, Gesture, Position


@dataclass(frozen=True, slots=True, eq=False)
class StepOutput:
    """The model's scores for one hand in one frame."""

    scores: Scores
    position_m: Position
    time_s: float
    sequence: int
    hand: TrackedHand
    pose_scores: PoseScores | None = None
    """Set only while poses, a wake pose or the grab press are in use."""


@dataclass(frozen=True, slots=True, eq=False)
class FrameResult:
    tracks: tuple[TrackedHand, ...]
    """The visible hands, oldest first."""
    predictions: tuple[StepOutput, ...]
    events: tuple[Event, ...]
    hand_state: HandState
    skipped: bool = False
    """The frame lay between two model steps, so the tuples are empty."""

    @property
    def gestures(self) -> list[Gesture]:
        return [event for event in self.events if event.type == "gesture"]


class EventDecoder(Protocol):
    """Converts the steps of one track to events."""

    def decode_step(self, step: StepOutput) -> Sequence[Event]: ...

    def close(self, time_s: float, sequence: int) -> Sequence[Event]:
        """Return the events that end whatever is in progress, because the track has ended."""
