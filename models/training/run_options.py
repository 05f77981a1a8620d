"""The options of a training run that are not part of its recipe, and may change when it is resumed."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class RunOptions:
    accelerator: Literal["auto", "cpu", "cuda"] = "auto"
    devices: int = 1
    """Each device is driven by its own process."""
    bfloat16: bool = False
    loader_workers: int | None = None
    """DataLoader processes per device. None is 0 on a CPU, and an equal share of all cores on a GPU."""
    tensorboard: bool = False


DEFAULT_RUN_OPTIONS = RunOptions()
