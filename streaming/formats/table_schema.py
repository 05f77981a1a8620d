"""What each column of a joint table holds, and the columns that are no coordinates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from handcue.streaming.core.layouts import LAYOUTS, Layout
from handcue.streaming.formats.delimited_text import MISSING_VALUES, Row, is_number, parse_number
from handcue.streaming.formats.table_clock import is_time_name, is_time_of_day

# Some trackers write infinity or the largest float for a missing value.
MAX_VALUE = 1e30
_NUMBER_SUFFIX = r"[ _.-]?(id|idx|index|no|nr|num|number|count|counter|name|type|label|#)?\.?"
_FRAME_NAME = re.compile(rf"(frame|image|img|sample|seq|sequence){_NUMBER_SUFFIX}")
_JOINT_NAME = re.compile(rf"(joint|landmark|lm|keypoint|kp|point|bone|marker|node){_NUMBER_SUFFIX}")
_HAND_NAME = re.compile(
    rf"(hand|handedness|side|chirality|is[ _]?(left|right)"
    rf"|body|person|user|player|skeleton|track|tracking){_NUMBER_SUFFIX}"
)
_SIDES = {"left", "right"}


@dataclass
class TableSchema:
    header: list[str]
    """The header row as written, or empty."""
    names: list[str]
    """The name of each column in lower case, with the cells of a units row appended. Empty without a header."""
    rows: list[Row]
    """The sampled rows below the header."""
    layout: Layout = LAYOUTS["shrec22"]
    coordinate_columns: NDArray[np.intp] = field(default_factory=lambda: np.empty((0, 0, 0), np.intp))
    """(hands, joints, 2 or 3) column indices. A table with a row per joint has the shape (1, 1, 2 or 3)."""
    frame_column: int | None = None
    time_column: int | None = None
    hand_column: int | None = None
    joint_column: int | None = None
    joint_indices_by_cell: dict[str, int] = field(default_factory=dict)
    is_time_shared_by_hands: bool = False
    """Rows with equal times are the hands of one frame, in a table with no frame or hand column."""
    unit: str | None = None
    dataset: Literal["shrec17", "shrec21", "msr_action3d"] | None = None
    """The public dataset whose files have this shape."""
    default_fps: float | None = None

    @property
    def has_row_per_joint(self) -> bool:
        return bool(self.coordinate_columns.shape[1] == 1)

    @property
    def width(self) -> int:
        """The number of columns, without the empty one that a delimiter at the end of each line leaves."""
        return len(self.names)

    def describe_column(self, column: int) -> str:
        name = self.header[column] if column < len(self.header) else ""
        return f"column {column + 1}" + (f" ({name:.50})" if name else "")

    def get_cells(self, column: int) -> list[str]:
        """Return the sampled cells of `column` that are not missing."""
        cells = (row.cells[column] for row in self.rows if column < len(row.cells))
        return [cell for cell in cells if cell.lower() not in MISSING_VALUES]

    def get_numbers(
        self, columns: Sequence[int] | NDArray[np.intp], row_count: int | None = None
    ) -> NDArray[np.float64]:
        """Return the sampled values (rows, columns), with NaN for any cell that is no number."""
        padded_rows = (row.cells + [""] * (self.width - len(row.cells)) for row in self.rows[:row_count])
        return np.array([[_parse_or_nan(cells[column]) for column in columns] for cells in padded_rows])


def assign_key_columns(schema: TableSchema, columns: Sequence[int]) -> list[int]:
    """Find the frame, time, hand and joint columns among `columns`, and return the others that have values."""
    unused_columns, time_columns = [], []
    for column in columns:
        name, cells = schema.names[column], schema.get_cells(column)
        is_numeric = 2 * sum(map(is_number, cells)) > len(cells)
        if not cells:
            continue
        if schema.frame_column is None and is_numeric and _FRAME_NAME.fullmatch(name) and _are_integers(cells):
            schema.frame_column = column
        elif schema.joint_column is None and _JOINT_NAME.fullmatch(name):
            schema.joint_column = column
        elif schema.hand_column is None and (_HAND_NAME.fullmatch(name) or {cell.lower() for cell in cells} <= _SIDES):
            schema.hand_column = column
        elif (is_time_name(name) and re.search("[0-9]", "".join(cells))) or is_time_of_day(cells[0]):
            time_columns.append(column)
        else:
            unused_columns.append(column)
    # Of several, such as a date, a stopwatch and an interval, the increasing one with the finest resolution.
    if time_columns:
        schema.time_column = max(time_columns, key=lambda column: _rate_time_column(schema, column))
    return unused_columns


def _rate_time_column(schema: TableSchema, column: int) -> tuple[bool, bool, int]:
    cells = schema.get_cells(column)
    return is_number(cells[-1]) or is_time_of_day(cells[-1]), is_increasing(schema, column), len(set(cells))


def _are_integers(cells: Sequence[str]) -> bool:
    return all(_parse_or_nan(cell).is_integer() for cell in cells if is_number(cell))


def is_increasing(schema: TableSchema, column: int) -> bool:
    return not (np.diff(schema.get_numbers([column]).ravel()) < 0).any()


def _parse_or_nan(cell: str) -> float:
    try:
        value = parse_number(cell)
    except ValueError:
        return np.nan
    return value if abs(value) <= MAX_VALUE else np.nan
