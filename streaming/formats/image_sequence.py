"""A directory or zip archive with one depth frame per PNG, TIFF or `.npy` file."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import MAX_SIDE_PX, DepthFrame
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.delimited_text import parse_number, read_rows
from handcue.streaming.formats.depth_images import check_image_size, create_depth_frames
from handcue.streaming.formats.frame_names import SeriesByPattern, group_series, select_depth_series, sort_series
from handcue.streaming.formats.input_file import InputFile, translate_parse_errors
from handcue.streaming.formats.npy import StoredArray
from handcue.streaming.formats.timestamps import compute_duration_s, validate_timestamps

IMAGE_SUFFIXES = (".png", ".tif", ".tiff")
# TUM RGB-D's list, with "timestamp filename" on each line.
_FRAME_LIST_NAME = "depth.txt"


def has_depth_images(files: Sequence[InputFile]) -> bool:
    return bool(_find_depth_series(files))


def read_image_sequence(files: Sequence[InputFile], context: ReadContext) -> Iterator[DepthFrame]:
    """Read the one series of depth images among `files`, whatever else they hold."""
    if listed_frames := _read_frame_list(files):
        series, times_s = [file for _, file in listed_frames], [time_s for time_s, _ in listed_frames]
        frame_numbers: Sequence[int] = range(len(series))
    else:
        series, times_s, frame_numbers = sort_series(select_depth_series(_find_depth_series(files)))  # type: ignore[assignment]
    fps = context.metadata.fps
    if times_s and not fps:
        validate_timestamps(times_s)
    context.check_limits(len(series), _read_frame_file(series[0]).nbytes, compute_duration_s(times_s or []))
    timed_images = ((_read_frame_file(file), times_s[index] if times_s else None) for index, file in enumerate(series))
    for frame, frame_number in zip(create_depth_frames(timed_images, context), frame_numbers, strict=True):
        yield replace(frame, time_s=frame_number / fps) if fps and frame_number != frame.sequence else frame


def read_depth_image(stream: IO[bytes], name: str) -> NDArray[Any]:
    """Decode a PNG or TIFF image with one channel of 16 or 32 bits."""
    with translate_parse_errors(name):
        image = _open_image(stream)
        has_several_images = getattr(image, "is_animated", False)
    if not _is_depth_mode(image):
        raise InputError(f"{name} is not a 16-bit single-channel image.")
    check_image_size(name, *image.size)
    if has_several_images:
        raise InputError(f"{name} holds several images. Save each frame as its own file.")
    with translate_parse_errors(name):
        return np.asarray(image)


def _read_frame_file(file: InputFile) -> NDArray[Any]:
    with file.open() as stream:
        if file.suffix != ".npy":
            return read_depth_image(stream, file.name)
        array = StoredArray(file.name, stream)
        if not _is_depth_array(array):
            raise InputError(f"{file.name} is {array.dtype} {array.shape}, not one depth image (H, W).")
        check_image_size(file.name, array.shape[1], array.shape[0])
        return array.read_all(8 * MAX_SIDE_PX**2).reshape(array.shape[:2])


def _find_depth_series(files: Sequence[InputFile]) -> SeriesByPattern:
    series_by_pattern = group_series(file for file in files if file.suffix in (*IMAGE_SUFFIXES, ".npy"))
    return {pattern: series for pattern, series in series_by_pattern.items() if any(map(_has_depth_header, series[:2]))}


def _has_depth_header(file: InputFile) -> bool:
    with file.open() as stream, suppress(InputError), translate_parse_errors():
        if file.suffix == ".npy":
            return _is_depth_array(StoredArray(file.name, stream))
        return _is_depth_mode(_open_image(stream))
    return False


def _open_image(stream: IO[bytes]) -> Image.Image:
    return Image.open(stream, formats=("PNG", "TIFF"))


def _is_depth_mode(image: Image.Image) -> bool:
    return image.mode[0] in "IF"


def _is_depth_array(array: StoredArray) -> bool:
    is_image = len(array.shape) >= 2 and array.shape[2:] in ((), (1,)) and min(array.shape[:2]) >= 16
    return is_image and array.dtype.itemsize > 1


def _read_frame_list(files: Sequence[InputFile]) -> list[tuple[float, InputFile]]:
    """Return (time_s, file) in order of time. Empty unless there is one `depth.txt`, and it names frames."""
    if len(frame_lists := [file for file in files if file.base_name == _FRAME_LIST_NAME]) != 1:
        return []
    files_by_name, listed_frames = {file.name: file for file in files}, []
    for line_number, cells in read_rows(frame_lists[0]):
        if len(cells) != 2 or cells[0].startswith("#") or not cells[1].lower().endswith((*IMAGE_SUFFIXES, ".npy")):
            continue
        relative_name = cells[1].replace("\\", "/").removeprefix("./")
        if not (file := files_by_name.get(f"{frame_lists[0].directory_name}/{relative_name}".lstrip("/"))):
            raise InputError(
                f"line {line_number} of {_FRAME_LIST_NAME} names {cells[1]}, which is missing. Restore the file, "
                "or delete the line."
            )
        try:
            listed_frames.append((parse_number(cells[0]), file))
        except ValueError as error:
            raise InputError(f"line {line_number} of {_FRAME_LIST_NAME} should start with seconds.") from error
    return sorted(listed_frames, key=lambda listed_frame: listed_frame[0])
