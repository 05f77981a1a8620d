"""The interface of a model runtime. This module imports no runtime library."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from handcue.streaming.core.frames import Floats

Device = Literal["cpu", "cuda"]
# The recurrent state of one track. Each runtime defines its own type.
State = Any
# The name of the ONNX graphs' batch dimension.
BATCH = "batch"


class StepInput(NamedTuple):
    """One track's centred points (N, 3), motion features (4,) and recurrent state."""

    points_m: Floats
    motion: Floats
    state: State


@dataclass(frozen=True, slots=True, eq=False)
class Scores:
    classes: Floats
    """The probability (labels, variants) of each class, given that there is a gesture."""
    ended: float
    """The probability that a gesture has just ended."""
    started_ago_s: float
    ended_ago_s: float


class ModelRuntime(Protocol):
    """Implementations are thread-safe."""

    provider: str

    def initial_state(self) -> State: ...

    def __call__(self, inputs: Sequence[StepInput]) -> list[tuple[Scores, State]]:
        """Run one model step for each input, and return its scores and next state."""
