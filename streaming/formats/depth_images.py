"""Conversion of depth images of any numeric type to DepthFrames, for all depth formats."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from handcue.streaming.core.distortion import Distortion
from handcue.streaming.core.errors import InputError, format_validation_error
from handcue.streaming.core.frames import MAX_SIDE_PX, Camera, DepthFrame
from handcue.streaming.formats.context import ReadContext

# Float depth is rounded to this unit, in which uint16 reaches 16 m.
FLOAT_DEPTH_SCALE = 0.00025
MAX_INTEGER_DEPTH_SCALE = 0.01


def check_image_size(name: str, width: int, height: int) -> None:
    if not 0 < min(width, height) <= max(width, height) <= MAX_SIDE_PX:
        raise InputError(f"{name} is {width}x{height}: empty, or over the limit of {MAX_SIDE_PX} pixels per side.")


def create_depth_frames(
    timed_images: Iterable[tuple[NDArray[Any], float | None]],
    context: ReadContext,
    distortion: Distortion | None = None,
) -> Iterator[DepthFrame]:
    """Yield a frame for each (image, time_s). `time_s` is None if the file has no timestamps."""
    camera, multiplier, fps = None, 1.0, context.metadata.fps
    for index, (image, time_s) in enumerate(timed_images):
        if not camera:
            camera, multiplier = _create_camera(image, context, distortion, has_timestamps=time_s is not None)
        if image.shape != (camera.height, camera.width):
            raise InputError(f"frame {index} is {image.shape}, but the first is {camera.height, camera.width}.")
        if image.dtype != np.uint16 or multiplier != 1:
            image = _round_to_uint16(image, multiplier)
        yield DepthFrame(image, camera, index / fps if fps else time_s or 0.0, index)


def _create_camera(
    image: NDArray[Any], context: ReadContext, distortion: Distortion | None, has_timestamps: bool
) -> tuple[Camera, float]:
    """Return the camera, and the factor from the values of `image` to the camera's depth unit."""
    if image.dtype.itemsize == 1:
        raise InputError("its depth has 8 bits, so it is a visualization. Save the 16-bit or float depth.")
    if is_float := image.dtype.kind == "f":
        context.merge_file_metadata(depth_scale=1)
    context.require_metadata("intrinsics", "depth_scale", *([] if has_timestamps else ["fps"]))
    values, multiplier = context.metadata.model_dump(include=set(Camera.model_fields), exclude_none=True), 1.0
    if is_float and values["depth_scale"] > MAX_INTEGER_DEPTH_SCALE:
        values["depth_scale"], multiplier = FLOAT_DEPTH_SCALE, values["depth_scale"] / FLOAT_DEPTH_SCALE
    try:
        return Camera(width=image.shape[1], height=image.shape[0], distortion=distortion, **values), multiplier
    except ValidationError as error:
        raise InputError(format_validation_error(error)) from error


def _round_to_uint16(image: NDArray[Any], multiplier: float) -> NDArray[np.uint16]:
    """Values that are not finite or are out of range become 0, which means no reading."""
    with np.errstate(over="ignore", invalid="ignore"):
        depth = image * np.float32(multiplier)
    has_reading = (depth > 0) & np.isfinite(depth)
    is_in_range = has_reading & (depth < 2**16 - 1)
    if has_reading.any() and not is_in_range.any():
        raise InputError("its depth values are too large for their unit. Give --depth-scale (0.001 for millimetres).")
    return np.where(is_in_range, depth + 0.5, 0).astype(np.uint16)
