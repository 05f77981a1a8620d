"""The parameters that define a model's input."""

from typing import Literal

from pydantic import BaseModel, PositiveFloat, PositiveInt

from handcue.streaming.core.layouts import AnyLayout

Region = Literal["hand", "body"]
BODY_SCALE = 10.0
# The root-mean-square distance of a hand's joints from their mean.
HAND_SIZE_M = 0.045


class Preprocessing(BaseModel, frozen=True):
    points: PositiveInt
    """The number of points or joints in one step's input."""
    region: Region = "hand"
    sampling: Literal["farthest", "uniform"] = "farthest"
    layout: AnyLayout | None = None
    """Set for a model of joints."""
    dimensions: Literal[2, 3] = 3
    scale: PositiveFloat = 1.0
    """The divisor that scales the input to the size of a hand."""
    clip_frames: PositiveInt | None = None
    """Set for a model that takes whole clips, resampled to this many frames. It cannot serve."""
    pre_rotate: bool = False
    """Whether such a clip of joints is rotated so that its first pose faces the camera."""
