"""Joints in CSV and similar text: trackers' logs, and the files of the public skeleton datasets.

The user's options take precedence over the header, and the header over the table's shape.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import JointsFrame
from handcue.streaming.core.landmarks import LANDMARK_LAYOUT
from handcue.streaming.core.layouts import Layout
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.delimited_text import (
    WHITESPACE,
    Row,
    detect_delimiter,
    is_number,
    read_rows,
)
from handcue.streaming.formats.hand_arrays import KINECT_AXIS_SIGNS, create_joints_frames, create_landmark_frames
from handcue.streaming.formats.input_file import COPY_BLOCK_BYTES, InputFile
from handcue.streaming.formats.joint_header import find_coordinate_groups
from handcue.streaming.formats.metadata import SourceMetadata
from handcue.streaming.formats.table_by_header import infer_schema_from_header
from handcue.streaming.formats.table_by_shape import infer_schema_from_shape
from handcue.streaming.formats.table_clock import infer_seconds_per_unit
from handcue.streaming.formats.table_rows import TableFrame, group_rows
from handcue.streaming.formats.table_schema import MAX_VALUE, TableSchema
from handcue.streaming.formats.timestamps import compute_duration_s

# The schema is inferred from this many rows, and the rest of the file is streamed.
SAMPLE_ROW_COUNT = 500
SAMPLE_FRAME_COUNT = 30
MAX_TITLE_ROW_COUNT = 100
# SHREC'21's axes are the performer's right, up and forward. Each is the opposite of a facing camera's.
_SHREC21_AXIS_SIGNS = (-1, -1, -1)
# SHREC'17 and DHG are mirrored, with y up and the origin at the image's corner: column = 440.44 x / z, and
# row = -461.04 y / z. Their depth camera has a focal length of 463.889 px and its centre at (320, 240).
_SHREC17_TO_CAMERA: NDArray[np.float64] = np.array([[-440.44, 0, 0], [0, -461.04, 0], [320, -240, 463.889]]) / 463.889
_SHREC17_FILE_NAME = re.compile(r"skeletons?_world")


def read_joint_table(path: Path) -> Iterator[JointsFrame]:
    """Read a dataset's file, which needs no options."""
    return read_table_frames(InputFile.from_path(path), ReadContext())


def read_table_frames(file: InputFile, context: ReadContext) -> Iterator[JointsFrame]:
    if context.metadata.image_size:
        context.merge_file_metadata(layout=LANDMARK_LAYOUT)
    rows = read_rows(file)
    given_metadata = context.metadata
    schema = _infer_schema(list(islice(rows, SAMPLE_ROW_COUNT)), given_metadata.layout)
    metadata = context.merge_file_metadata(layout=schema.layout, unit=schema.unit)
    frames = group_rows(chain(schema.rows, rows), schema, uses_times=not metadata.fps)
    first_frames = list(islice(frames, SAMPLE_FRAME_COUNT))
    if not first_frames:
        raise InputError("it has a header, but no rows of numbers.")
    clock = _create_clock(schema, first_frames, context)
    if len(first_frames) == SAMPLE_FRAME_COUNT and math.isfinite(context.limits.max_duration_s):
        first_times_s = [clock.get_time_s(index, frame) for index, frame in enumerate(first_frames)]
        context.limits.check_duration(_estimate_min_duration_s(file, schema, first_times_s))
    transform = _get_dataset_transform(file, schema, first_frames, given_metadata)
    if transform is not None:
        metadata = metadata.model_copy(update={"mirrored": None})
    timed_hands = (
        (_transform_joints(np.array(frame.hands), transform), clock.get_time_s(index, frame))
        for index, frame in enumerate(chain(first_frames, frames))
    )
    if not metadata.image_size:
        yield from create_joints_frames(timed_hands, metadata)
    elif schema.layout == LANDMARK_LAYOUT and schema.coordinate_columns.shape[2] == 3:
        yield from create_landmark_frames(timed_hands, metadata)
    else:
        raise InputError(f"--image-size is for x, y and z of {LANDMARK_LAYOUT}, which this table does not hold.")


def is_joint_table(rows: Sequence[Row]) -> bool:
    return any(_is_data_row(row.cells) or find_coordinate_groups(row.cells) for row in rows[:MAX_TITLE_ROW_COUNT])


def _infer_schema(rows: Sequence[Row], layout: Layout | None) -> TableSchema:
    """`rows` are the first rows of the file, and `layout` is the user's."""
    for index, row in enumerate(rows[:MAX_TITLE_ROW_COUNT]):
        if _is_data_row(row.cells):
            return infer_schema_from_shape(rows[index - 1].cells if index else [], list(rows[index:]), layout)
        if find_coordinate_groups(row.cells):
            return infer_schema_from_header(rows, index, layout)
    raise InputError("it holds no rows of numbers.")


def _is_data_row(cells: Sequence[str]) -> bool:
    """A header may consist of numbers too, if they count the columns."""
    values = [cell for cell in cells if cell]
    is_column_counter = len(values) > 3 and values == [str(column) for column in range(len(values))]
    return len(cells) > 3 and 2 * sum(map(is_number, values)) > len(values) and not is_column_counter


@dataclass(frozen=True)
class _Clock:
    """Takes a frame's time from the time column if `seconds_per_unit` is set, and otherwise from `fps`."""

    seconds_per_unit: float = 0
    fps: float = 0
    first_frame_number: float | None = None

    def get_time_s(self, index: int, frame: TableFrame) -> float:
        if self.seconds_per_unit and frame.time is not None:
            return frame.time * self.seconds_per_unit
        if self.first_frame_number is None or frame.frame_number is None:
            return index / self.fps
        return (frame.frame_number - self.first_frame_number) / self.fps


def _create_clock(schema: TableSchema, first_frames: list[TableFrame], context: ReadContext) -> _Clock:
    if (column := schema.time_column) is not None and not context.metadata.fps:
        times = [frame.time for frame in first_frames if frame.time is not None]
        name = "seconds" if ":" in schema.get_cells(column)[0] else schema.names[column]
        return _Clock(infer_seconds_per_unit(name, times, schema.describe_column(column)))
    if not (fps := context.metadata.fps or schema.default_fps):
        raise InputError(
            "it has no column of times. Give --fps (in an upload, the form field), or name that column `time`."
        )
    return _Clock(fps=fps, first_frame_number=first_frames[0].frame_number)


def _estimate_min_duration_s(file: InputFile, schema: TableSchema, first_times_s: Sequence[float]) -> float:
    """Extrapolate from the number of lines, so that a table that is too long is refused before it is parsed."""
    with file.open() as stream:
        line_count = sum(block.count(b"\n") for block in iter(lambda: stream.read(COPY_BLOCK_BYTES), b""))
    lines_per_row = (schema.rows[-1].line_number - schema.rows[0].line_number + 1) / len(schema.rows)
    # Two hands are assumed wherever rows can be hands. FileSource enforces the exact limit.
    has_hand_rows = schema.hand_column is not None or schema.frame_column is not None or schema.is_time_shared_by_hands
    rows_per_frame = (schema.layout.joints if schema.has_row_per_joint else 1) * (2 if has_hand_rows else 1.05)
    interval_s = compute_duration_s([0, np.quantile(np.diff(first_times_s), 0.25)])
    return line_count / lines_per_row / rows_per_frame * interval_s


def _get_dataset_transform(
    file: InputFile, schema: TableSchema, first_frames: list[TableFrame], metadata: SourceMetadata
) -> NDArray[np.float64] | None:
    """Return the signs (3,) or the matrix (3, 3) from a public dataset's axes to the camera's, or None."""
    if schema.dataset in ("shrec21", "msr_action3d"):
        return np.array(_SHREC21_AXIS_SIGNS if schema.dataset == "shrec21" else KINECT_AXIS_SIGNS, np.float64)
    if schema.dataset != "shrec17" or metadata.mirrored is False or metadata.unit:
        return None
    joints_m = np.concatenate([frame.hands[0] for frame in first_frames])
    joints_m = joints_m[np.isfinite(joints_m).all(1) & joints_m.any(1)]
    if not (len(joints_m) and np.median(joints_m[:, 0]) > 0 > np.median(joints_m[:, 1])):
        return None
    # A hand above and to the right of the camera's axis looks the same, so another sign must agree.
    has_spaces, has_layout = detect_delimiter(file) == WHITESPACE, bool(metadata.layout)
    if _SHREC17_FILE_NAME.match(file.base_name) or (has_spaces + (not has_layout) + bool(metadata.mirrored)) >= 2:
        return _SHREC17_TO_CAMERA
    if has_layout and not has_spaces:
        return None
    raise InputError(
        "its 66 columns lie at x > 0 and y < 0, which fits both SHREC'17's mirrored axes and the camera's. "
        "Give --mirrored for a file of SHREC'17 or DHG, and --no-mirrored for a tracker's."
    )


def _transform_joints(joints: NDArray[np.float64], transform: NDArray[np.float64] | None) -> NDArray[np.float64]:
    joints[np.abs(joints) > MAX_VALUE] = np.nan
    if transform is None:
        return joints
    return joints @ transform if transform.ndim == 2 else joints * transform
