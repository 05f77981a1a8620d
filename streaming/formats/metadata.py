"""The properties of a recording that the user supplies, because the file lacks them or states them wrongly."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from handcue.streaming.core.layouts import AnyLayout
from handcue.streaming.core.validation import CommaSeparated, Options

LengthUnit = Literal["m", "cm", "mm"]
METRES_PER_UNIT: dict[LengthUnit, float] = {"m": 1.0, "cm": 0.01, "mm": 0.001}


def _define_field(metavar: str | None, description: str, **constraints: Any) -> Any:
    return Field(description=description, json_schema_extra={"metavar": metavar}, **constraints)


class SourceMetadata(Options, frozen=True):
    """Each field is a keyword of `open_source`, a command-line option and an upload field. None means not given."""

    intrinsics: Annotated[
        tuple[float, float, float, float] | None,
        CommaSeparated,
        _define_field("FX,FY,CX,CY", "Focal lengths and principal point of the depth images, in pixels."),
    ] = None
    depth_scale: Annotated[
        float | None, _define_field("METRES", "Metres per unit of depth: 0.001 for millimetres.", gt=0, le=1000)
    ] = None
    fps: Annotated[float | None, _define_field("RATE", "Frame rate. Replaces the timestamps.", ge=2, le=1000)] = None
    mirrored: Annotated[bool | None, _define_field(None, "The image is flipped horizontally, as in a selfie.")] = None
    topic: Annotated[str | None, _define_field("NAME", "Depth topic of a bag.")] = None
    layout: Annotated[
        AnyLayout | None, _define_field("NAME", "Joint layout: a name, or the comma-separated parent of each joint.")
    ] = None
    unit: Annotated[LengthUnit | None, _define_field("m|cm|mm", "Length unit of joints and points.")] = None
    image_size: Annotated[
        tuple[PositiveInt, PositiveInt] | None,
        CommaSeparated,
        _define_field("WIDTH,HEIGHT", "Image size in pixels. Marks the joints as MediaPipe's normalized landmarks."),
    ] = None


EMPTY_METADATA = SourceMetadata()
