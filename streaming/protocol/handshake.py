"""The JSON messages that a publisher sends."""

from functools import cached_property
from typing import Annotated, Literal

from pydantic import BaseModel, Field, PositiveInt, TypeAdapter

from handcue.streaming.core.frames import Camera
from handcue.streaming.core.layouts import AnyLayout
from handcue.streaming.core.recognition_options import RecognitionOptions
from handcue.streaming.core.zone import Zone


class _Hello(Zone, RecognitionOptions, frozen=True):
    type: Literal["hello"]
    model: str | None = None
    interim: bool = False
    poses: bool = False
    hands: bool = False
    lossless: bool = False
    publisher_id: str | None = Field(None, max_length=128)
    """A hello with the same id replaces the stream's publisher at once, as after a reconnect."""


class DepthHello(_Hello, Camera, frozen=True):
    kind: Literal["depth"]

    @cached_property
    def camera(self) -> Camera:
        """The camera fields alone, so that a decoded frame does not carry the rest of the hello."""
        return Camera(**{name: getattr(self, name) for name in Camera.model_fields})


class PointsHello(_Hello, frozen=True):
    kind: Literal["points"]
    mirrored: bool = False
    tracked: bool = False
    """The frames are the output of a Tracker with the step rate, preprocessing, zone and options of `ready`."""


class JointsHello(_Hello, frozen=True):
    kind: Literal["joints"]
    layout: AnyLayout
    dimensions: Literal[2, 3] = 3
    mirrored: bool = False
    image_size: tuple[PositiveInt, PositiveInt] | None = None


class Control(BaseModel, frozen=True):
    type: Literal["reset", "end"]


Hello = DepthHello | PointsHello | JointsHello

HELLO: TypeAdapter[Hello] = TypeAdapter(Annotated[Hello, Field(discriminator="kind")])
