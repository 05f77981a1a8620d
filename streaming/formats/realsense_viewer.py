"""The RealSense Viewer's `_Depth.raw` exports, each with its `_metadata` file."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import DepthFrame
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.delimited_text import parse_number
from handcue.streaming.formats.depth_images import check_image_size, create_depth_frames
from handcue.streaming.formats.frame_names import group_series, select_depth_series, sort_series
from handcue.streaming.formats.input_file import InputFile, list_directory

# "Fx,317.9" as the Viewer writes it, or with the quotes and separators of a spreadsheet.
_FIELD = re.compile(r'[\s",;]*([a-z][a-z ()]*?)[\s"]*[,;:\t|][\s"]*([0-9]+(?:[.,][0-9]+)?(?:e\+?[0-9]+)?)')
_SIZE_FIELDS, _TIME_FIELD, _INTRINSICS_FIELDS = (
    ("resolution x", "resolution y"),
    "timestamp (ms)",
    ("fx", "fy", "ppx", "ppy"),
)
_RS_CONVERT_NAME = re.compile(r".*_depth_[0-9]+\.[0-9]+\.(raw|bin|csv)")
_MAX_METADATA_BYTES, _MAX_LINE_LENGTH = 2**16, 200


def has_exports(files: Sequence[InputFile]) -> bool:
    return any(map(_is_export, files))


def read_exports(files: Sequence[InputFile], context: ReadContext) -> Iterator[DepthFrame]:
    series, _, _ = sort_series(select_depth_series(group_series(filter(_is_export, files))))
    return _read_series(series, files, context)


def read_single_export(file: InputFile, context: ReadContext) -> Iterator[DepthFrame]:
    return _read_series([file], list_directory(file.path.parent) if file.path else [], context)


def _is_export(file: InputFile) -> bool:
    return (file.suffix == ".raw" and "depth" in file.base_name) or bool(_RS_CONVERT_NAME.fullmatch(file.base_name))


def _read_series(series: Sequence[InputFile], files: Sequence[InputFile], context: ReadContext) -> Iterator[DepthFrame]:
    metadata_files = {_get_export_key(file): file for file in files if "_metadata" in file.base_name}

    def read_fields(export: InputFile) -> dict[str, float]:
        return _read_fields(export, metadata_files.get(_get_export_key(export)))

    first_fields = read_fields(series[0])
    if first_fields.keys() >= set(_INTRINSICS_FIELDS):
        context.merge_file_metadata(intrinsics=[first_fields[name] for name in _INTRINSICS_FIELDS])
    context.check_limits(len(series), series[0].size)
    yield from create_depth_frames((_read_timed_image(export, read_fields(export)) for export in series), context)


def _get_export_key(file: InputFile) -> str:
    """Return the part of the name that an export shares with its metadata file."""
    return file.name.lower().rpartition(".")[0].replace("_metadata", "")


def _read_fields(export: InputFile, metadata_file: InputFile | None) -> dict[str, float]:
    text = metadata_file.read_bytes(_MAX_METADATA_BYTES).decode("utf-8-sig", "replace") if metadata_file else ""
    matches = (_FIELD.match(line[:_MAX_LINE_LENGTH]) for line in text.lower().splitlines())
    fields = {match[1]: parse_number(match[2]) for match in matches if match}
    if not (missing_names := {*_SIZE_FIELDS, _TIME_FIELD} - {name for name in fields if np.isfinite(fields[name])}):
        return fields
    if _RS_CONVERT_NAME.fullmatch(export.base_name):
        raise InputError(
            f"{export.name} was written by rs-convert, which does not save the image size, intrinsics or depth unit. "
            "Open the original .bag or .db3 recording, which has them."
        )
    if not metadata_file:
        raise InputError(f"{export.name} has no _metadata file beside it, which gives its size. Upload both in a zip.")
    raise InputError(f"{metadata_file.name} does not give {', '.join(sorted(missing_names))}.")


def _read_timed_image(export: InputFile, fields: dict[str, float]) -> tuple[NDArray[Any], float]:
    width, height = (int(fields[name]) for name in _SIZE_FIELDS)
    check_image_size(export.name, width, height)
    if len(data := export.read_bytes(2 * width * height + 1)) != 2 * width * height:
        raise InputError(f"{export.name} is not {width}x{height} pixels of 16 bits, as its metadata says.")
    return np.frombuffer(data, "<u2").reshape(height, width), fields[_TIME_FIELD] / 1000
