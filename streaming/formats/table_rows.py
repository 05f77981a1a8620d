"""Parses the rows of a joint table and groups them into frames."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.recognition_options import MAX_HANDS
from handcue.streaming.formats.delimited_text import Row, parse_number
from handcue.streaming.formats.table_clock import TimeParser
from handcue.streaming.formats.table_schema import MAX_VALUE, TableSchema

# A script that reads the clock for each row gives the rows of one frame slightly different times.
_MAX_ROW_INTERVAL_S = 0.004


@dataclass
class TableFrame:
    """The rows of one frame."""

    frame_number: float | None
    time: float | None
    """In the unit of the time column."""
    hands: list[NDArray[np.float64]] = field(default_factory=list)


def group_rows(rows: Iterable[Row], schema: TableSchema, uses_times: bool) -> Iterator[TableFrame]:
    """Collect the rows of each frame, in a table with a row per frame, per hand or per joint."""
    row_parser, joint_count = _RowParser(schema, uses_times), schema.layout.joints
    frame, row_count, time_cell = None, 0, ""
    hand_indices: dict[str, int] = {}  # By the cell of the hand column, within the frame.
    filled_slots = set[tuple[str, int]]()
    for row in rows:
        if row.cells == schema.header:  # A log that was appended to repeats its header.
            continue
        coordinates, frame_number, time, hand_key, joint = row_parser.parse_row(row, row_count % joint_count)
        is_repeat = (hand_key, joint) in filled_slots
        if schema.is_time_shared_by_hands:
            previous_time_cell, time_cell = time_cell, "".join(row.cells[schema.time_column :][:1])
            is_new_frame = time_cell != previous_time_cell
        else:
            is_new_frame = not frame or _starts_frame(frame, frame_number, time, is_repeat, schema)
        if not frame or is_new_frame:
            if frame and schema.has_row_per_joint and schema.joint_column is None and joint:
                raise InputError(
                    f"the frame before line {row.line_number} does not have a row for each joint of {schema.layout}."
                )
            if frame:
                yield frame
            frame, hand_indices, filled_slots, is_repeat = TableFrame(frame_number, time), {}, set(), False
        row_count += 1
        if not schema.has_row_per_joint:
            # A script that polls its tracker logs some frames twice.
            if not (is_repeat and np.array_equal(frame.hands[-1], coordinates[-1], equal_nan=True)):
                frame.hands.extend(coordinates)
        else:
            if is_repeat or hand_key not in hand_indices:
                filled_slots = {slot for slot in filled_slots if slot[0] != hand_key}
                hand_indices[hand_key] = len(frame.hands)
                frame.hands.append(np.full((joint_count, coordinates.shape[2]), np.nan))
            frame.hands[hand_indices[hand_key]][joint] = coordinates[0, 0]
        filled_slots.add((hand_key, joint))
        if len(frame.hands) > MAX_HANDS:
            raise InputError(
                f"line {row.line_number} repeats a frame number or time for more than {MAX_HANDS} hands. "
                "Correct or delete that column."
            )
    if schema.has_row_per_joint and schema.joint_column is None and row_count % joint_count:
        raise InputError(f"its {row_count} rows are not one row per joint of {schema.layout} for each frame.")
    if frame:
        yield frame


def _starts_frame(
    frame: TableFrame, frame_number: float | None, time: float | None, is_repeat: bool, schema: TableSchema
) -> bool:
    """`is_repeat` says that `frame` already has a row for this row's hand and joint."""
    if frame_number is not None:
        return frame_number != frame.frame_number
    if time is None or frame.time is None:
        return is_repeat
    if is_repeat:
        return True
    # Here the hand is new to the frame. Integer times are milliseconds or finer.
    return not schema.has_row_per_joint and abs(time - frame.time) > (2 if time.is_integer() else _MAX_ROW_INTERVAL_S)


class _RowParser:
    def __init__(self, schema: TableSchema, uses_times: bool) -> None:
        self._schema, self._time_parser = schema, TimeParser()
        self._columns = schema.coordinate_columns.ravel().tolist()
        self._get_coordinate_cells = itemgetter(*self._columns)
        # A shorter row than usual has lost a cell, perhaps in its middle.
        usual_width = Counter(len(row.cells) for row in schema.rows).most_common(1)[0][0]
        named_width = max((column + 1 for column, name in enumerate(schema.names) if name), default=0)
        self._min_width = max(max(self._columns) + 1, min(usual_width, named_width))
        self._time_column = schema.time_column if uses_times else None

    def parse_row(
        self, row: Row, default_joint: int
    ) -> tuple[NDArray[np.float64], float | None, float | None, str, int]:
        """Return the coordinates (hands, joints, 2 or 3), frame number, time, hand cell and joint index."""
        schema = self._schema
        if len(row.cells) != schema.width:
            row = self._fit_width(row)
        coordinates = self._parse_coordinates(row).reshape(schema.coordinate_columns.shape)
        joint = default_joint if schema.has_row_per_joint else 0
        if schema.joint_column is not None:
            joint = schema.joint_indices_by_cell.get(row.cells[schema.joint_column], -1)
            if joint < 0:
                if not np.isnan(coordinates).all():
                    raise self._create_error(row, schema.joint_column, f"a joint of {schema.layout}")
                joint = 0  # One empty row stands for a frame with no hand.
        return (
            coordinates,
            None if schema.frame_column is None else self._parse_key(row, schema.frame_column, "a frame number"),
            None if self._time_column is None else self._parse_key(row, self._time_column, "a time"),
            "" if schema.hand_column is None else row.cells[schema.hand_column],
            joint,
        )

    def _fit_width(self, row: Row) -> Row:
        """Accept empty cells beyond the last column, and a row that ends before its first coordinate."""
        width, cell_count = self._schema.width, len(row.cells)
        if any(row.cells[width:]):
            hint = " A decimal comma needs another delimiter." * (cell_count > 1.5 * width)
            raise InputError(f"line {row.line_number} has {cell_count} columns, where {width} are expected.{hint}")
        if min(self._columns) < cell_count < self._min_width:
            raise InputError(
                f"line {row.line_number} has {cell_count} columns, where {width} are expected: "
                f"it lacks {self._schema.describe_column(cell_count)}."
            )
        return Row(row.line_number, row.cells + [""] * (width - cell_count))

    def _parse_coordinates(self, row: Row) -> NDArray[np.float64]:
        cells = self._get_coordinate_cells(row.cells)
        try:
            values = np.array(cells, np.float64)
        except ValueError:
            values = np.empty(len(cells))
            for index, cell in enumerate(cells):
                try:
                    values[index] = parse_number(cell)
                except ValueError:
                    raise self._create_error(row, self._columns[index], "a number") from None
        return values

    def _parse_key(self, row: Row, column: int, expected: str) -> float:
        try:
            value = self._time_parser.parse_cell(row.cells[column])
        except ValueError:
            value = math.nan
        if not abs(value) <= MAX_VALUE:
            raise self._create_error(row, column, expected)
        return value

    def _create_error(self, row: Row, column: int, expected: str) -> InputError:
        return InputError(
            f"line {row.line_number}, {self._schema.describe_column(column)} should be {expected}, "
            f"and is {f'{row.cells[column]!r:.50}' if row.cells[column] else 'empty'}."
            + " Correct it, or give --fps."
            * (column == self._time_column)
        )
