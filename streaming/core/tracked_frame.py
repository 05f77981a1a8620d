"""The tracker's output."""

from dataclasses import dataclass

from handcue.streaming.core.frames import Floats
from handcue.streaming.core.zone import HandState


@dataclass(frozen=True, slots=True, eq=False)
class CenteredPoints:
    """Points or joints (N, 3) relative to the centre (3,) of a hand or, for a model of bodies, of a body."""

    points_m: Floats
    centre_m: Floats


@dataclass(frozen=True, slots=True, eq=False)
class TrackedHand:
    """One hand in one frame, in levelled camera coordinates."""

    hand_id: int
    points_m: Floats
    """The model's input (N, 3), relative to `centre_m`."""
    centre_m: Floats
    dense_points_m: Floats
    """The points before downsampling, or the joints in the input's own layout, relative to `centre_m`."""


@dataclass(frozen=True, slots=True, eq=False)
class TrackedFrame:
    hands: tuple[TrackedHand, ...]
    """The visible hands, oldest track first."""
    state: HandState
    """"found" if `hands` is not empty, and otherwise the reason."""
    time_s: float
    sequence: int
    missing_hand_ids: tuple[int, ...] = ()
    """The tracks that have no hand in this frame and have not expired."""
