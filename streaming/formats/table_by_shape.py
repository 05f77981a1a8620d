"""Infers the schema of a joint table that has no axis names, from its number of columns."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress, count

import numpy as np

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.layouts import LAYOUTS, Layout
from handcue.streaming.core.recognition_options import MAX_HANDS
from handcue.streaming.formats.delimited_text import Row, is_number
from handcue.streaming.formats.table_clock import is_time_name
from handcue.streaming.formats.table_schema import TableSchema, assign_key_columns

# Such as "(0.5)" and "0.5-". A column of these is reported, not ignored as text.
_MALFORMED_NUMBER = re.compile(r"[(\[]?-?\d*[.,]\d+[)\]-]?")
_POSE_WIDTH = 7  # x, y, z and a quaternion.
_MAX_LEADING_COLUMN_COUNT = 2


def infer_schema_from_shape(header: list[str], rows: list[Row], layout: Layout | None) -> TableSchema:
    """For a table with no axis names. Its joints are the last columns of numbers, in the layout's order."""
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    header = header if len(header) - width in (0, 1) else []
    schema = TableSchema(header, [name.casefold() for name in header[:width] or [""] * width], rows)
    text_columns = [
        column
        for column in range(width)
        if (cells := [row.cells[column] for row in rows[:20] if row.cells[column:] and row.cells[column]])
        and not any(is_number(cell) or _MALFORMED_NUMBER.fullmatch(cell) for cell in cells)
    ]
    assign_key_columns(schema, text_columns)
    columns = sorted(set(range(width)) - set(text_columns))
    # Empty last columns come from delimiters at the end of each line or, in threes, from joints that are never found.
    used_columns = {column for cells in (header, *(row.cells for row in rows)) for column in compress(count(), cells)}
    empty_count = max(width - 1 - max(used_columns), 0)
    candidates = [
        columns[: len(columns) - dropped_count]
        for dropped_count in dict.fromkeys((empty_count % 3, *range(min(empty_count, 8) + 1)))
    ]
    for numeric_columns in candidates:
        for leading_count in range(_MAX_LEADING_COLUMN_COUNT + 1):
            if _assign_by_width(
                schema, numeric_columns[leading_count:], layout, is_bare=not leading_count and not text_columns
            ):
                _assign_leading_columns(schema, numeric_columns[:leading_count])
                del schema.names[max([*numeric_columns, *text_columns]) + 1 :]
                return schema
    raise InputError(_describe_unknown_width(schema, len(candidates[0]), layout))


def _assign_by_width(schema: TableSchema, columns: Sequence[int], layout: Layout | None, is_bare: bool) -> bool:
    """Assign `columns` as the coordinates if their number fits. `is_bare` says that the table has no others."""
    if not columns or is_time_name(schema.names[columns[0]]):
        return False
    if layout and len(columns) in (2 * layout.joints, 3 * layout.joints):
        schema.layout, column_grid = layout, np.reshape(columns, (layout.joints, -1))
    elif not layout and len(columns) == 66:
        schema.layout, column_grid = LAYOUTS["shrec22"], np.reshape(columns, (-1, 3))
    elif len(columns) == _POSE_WIDTH * (layout or LAYOUTS["leap20"]).joints and _has_quaternions(schema, columns):
        schema.layout, column_grid = layout or LAYOUTS["leap20"], np.reshape(columns, (-1, _POSE_WIDTH))[:, :3]
        if schema.layout == LAYOUTS["leap20"]:
            schema.dataset, schema.default_fps = "shrec21", 50
    elif is_bare and len(columns) == 4 and layout in (None, LAYOUTS["msr20"]) and _has_confidences(schema, columns[3]):
        schema.layout, column_grid = LAYOUTS["msr20"], np.array([columns[:3]])
        schema.dataset, schema.default_fps = "msr_action3d", 15
    else:
        return False
    if column_grid.shape == (22, 3) and schema.layout == LAYOUTS["shrec22"]:
        schema.dataset, schema.default_fps = "shrec17" if is_bare and not schema.header else None, 30
    schema.coordinate_columns = column_grid[None]
    return True


def _has_quaternions(schema: TableSchema, columns: Sequence[int]) -> bool:
    """A tracker that has lost the hand writes zeros."""
    poses = schema.get_numbers(columns, row_count=20).reshape(-1, _POSE_WIDTH)
    norms = np.linalg.norm(np.nan_to_num(poses[:, 3:]).clip(-2, 2), axis=1)
    return bool(np.mean((np.abs(norms - 1) < 0.02) | (norms == 0)) > 0.95)


def _has_confidences(schema: TableSchema, column: int) -> bool:
    """Unlike a z in metres, MSR Action3D's confidence is at most 1, beside a z of over 1 m."""
    z_m, confidences = schema.get_numbers([column - 1, column], row_count=40).T
    return not ((confidences < 0) | (confidences > 1) | ((z_m != 0) & (z_m < 1))).any()


def _assign_leading_columns(schema: TableSchema, columns: Sequence[int]) -> None:
    for column in columns:
        values = schema.get_numbers([column]).ravel()
        steps = np.diff(values[np.isfinite(values)])
        if (steps < 0).any():
            raise InputError(
                f"it has {len(columns)} more columns than {schema.layout} takes, but {schema.describe_column(column)} "
                "is not increasing frame numbers or times. Add a header, such as frame,time,x0,y0,z0."
            )
        has_unit_steps = not len(steps) or steps[steps > 0].min(initial=np.inf) == 1
        max_repeat_count = max(Counter(values.tolist()).values())
        if has_unit_steps and max_repeat_count <= MAX_HANDS and not is_time_name(schema.names[column]):
            schema.frame_column = column
        elif steps.any() or schema.time_column is None:
            schema.time_column = column


def _describe_unknown_width(schema: TableSchema, width: int, layout: Layout | None) -> str:
    cells = schema.rows[0].cells
    if (
        width > 8
        and sum(cell.lstrip("-").isdecimal() for cell in cells) == width
        and sum(cell[:1] == "0" and len(cell) > 1 for cell in cells)
    ):
        return "it seems to have decimal commas between comma delimiters. Save it with semicolons or decimal points."
    if width <= 8 and not (layout and layout.joints <= 4):
        return (
            f"it has {width} columns of numbers. If it has a row per joint, add a header that names the columns, "
            "as in frame,joint,x,y,z, and give --layout."
        )
    if not layout:
        return f"its {width} columns are not those of SHREC, DHG or MSR Action3D. Give --layout."
    return (
        f"it has {width} columns of numbers, and --layout {layout} takes {3 * layout.joints} or {2 * layout.joints}, "
        "after a frame number and a time if it has them. Add a header that names the columns, as in time,x0,y0,z0."
    )
