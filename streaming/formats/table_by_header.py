"""Infers the schema of a joint table whose header names the axes."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise, repeat, zip_longest

import numpy as np

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.layouts import LAYOUTS, Layout
from handcue.streaming.formats.delimited_text import MISSING_VALUES, Row, is_number
from handcue.streaming.formats.joint_header import CoordinateGroup, find_coordinate_groups, select_positions
from handcue.streaming.formats.joint_names import find_joint_indices, find_layout_by_names
from handcue.streaming.formats.table_clock import get_seconds_per_unit
from handcue.streaming.formats.table_schema import TableSchema, assign_key_columns, is_increasing


def infer_schema_from_header(rows: Sequence[Row], header_index: int, layout: Layout | None) -> TableSchema:
    header, data_rows = rows[header_index].cells, list(rows[header_index + 1 :])
    # numpy.savetxt writes its header as a comment.
    names = [header[0].lstrip("# "), *header[1:]][header[0] == "#" and len(header) > len(rows[-1].cells) :]
    if header_index:
        names = _join_header_rows(rows[header_index - 1].cells, names)
    groups = find_coordinate_groups(names) or find_coordinate_groups(header)
    if data_rows and _is_units_row(data_rows[0].cells, groups):
        units = [cell.strip("-") for cell in data_rows.pop(0).cells[: len(names)]]
        has_common_unit = (
            len({units[column] for group in groups for column in group.columns if column < len(units)}) == 1
        )
        coordinate_columns = {column for group in groups for column in group.columns}
        names = [
            f"{name} {unit}".strip() if has_common_unit or column not in coordinate_columns else name
            for column, (name, unit) in enumerate(zip_longest(names, units, fillvalue=""))
        ]
        groups = find_coordinate_groups(names) or groups
    if not data_rows:
        raise InputError("it has a header, but no rows of numbers.")
    schema = TableSchema(header, [name.casefold() for name in names], data_rows)
    positions = select_positions(groups, layout.joints if layout else None)
    schema.unit = positions[0].unit
    coordinate_columns = {column for group in groups for column in group.columns_by_axis.values()}
    unused_columns = assign_key_columns(
        schema, [column for column in range(schema.width) if column not in coordinate_columns]
    )
    if len(positions) == 1:
        schema.coordinate_columns = np.array([[positions[0].columns]])
        _assign_joint_rows(schema, unused_columns, layout)
    else:
        _assign_joint_columns(schema, positions, layout)
        _assign_clock(schema, unused_columns)
    return schema


def _assign_clock(schema: TableSchema, unused_columns: Sequence[int]) -> None:
    """Complete the frame and time columns of a table with a group of columns per joint."""
    has_frame_keys, has_unknown_clock = schema.frame_column is not None or schema.hand_column is not None, False
    for column in unused_columns:
        steps = np.diff(schema.get_numbers([column]).ravel())
        if is_increasing(schema, column) and (steps > 0).any():
            is_counter = steps.min() == 1 and not (steps % 1).any()
            has_unknown_clock |= not is_counter
            if is_counter and not has_frame_keys and schema.time_column is None:
                schema.frame_column = column  # Such as the index that pandas writes.
    if schema.layout == LAYOUTS["shrec22"] and not has_unknown_clock:
        schema.default_fps = 30
    if not has_frame_keys and schema.time_column is not None:
        schema.is_time_shared_by_hands = _has_hands_with_equal_times(schema, schema.time_column)


def _has_hands_with_equal_times(schema: TableSchema, time_column: int) -> bool:
    """Under a coarse clock, rows with equal times are near each other. Two hands are more than their size apart."""
    cells = [row.cells[time_column : time_column + 1] for row in schema.rows]
    if not (indices := [index for index in range(1, len(cells)) if cells[index] == cells[index - 1]][:20]):
        return False
    columns = schema.coordinate_columns[0]
    joints = schema.get_numbers(columns.ravel(), row_count=indices[-1] + 1).reshape(-1, *columns.shape)
    joints = np.nan_to_num(joints)
    distances = np.linalg.norm((joints[indices] - joints[np.subtract(indices, 1)]).mean(1), axis=-1)
    return bool(np.median(distances) > np.median(np.linalg.norm(joints[indices].std(1), axis=-1)))


def _join_header_rows(upper_names: Sequence[str], names: list[str]) -> list[str]:
    """In a header of two rows, each joint's name stands above its x, y and z, or above its x alone."""
    if sum(name.casefold() == "x" for name in names) < 2 or len(upper_names) < len(names) - 2:
        return names
    joint_names: Iterator[str] = accumulate(
        chain(upper_names, repeat("")), lambda previous_name, name: name or previous_name
    )
    return [
        f"{joint_name} {name}" if name.casefold() in ("x", "y", "z") else name
        for name, joint_name in zip(names, joint_names, strict=False)
    ]


def _is_units_row(cells: Sequence[str], groups: Sequence[CoordinateGroup]) -> bool:
    """Unlike a row whose joints are all missing, it has text for a coordinate, a unit of time, or only dashes."""
    values_by_column = {column: cell for column, cell in enumerate(cells) if cell.lower() not in MISSING_VALUES}
    if any(re.search("[0-9]", cell) or is_number(cell) for cell in values_by_column.values()):
        return False
    has_length_unit = any(column in values_by_column for group in groups for column in group.columns)
    return has_length_unit or set(cells) <= {"", "-"} or any(map(get_seconds_per_unit, values_by_column.values()))


def _assign_joint_columns(schema: TableSchema, positions: Sequence[CoordinateGroup], layout: Layout | None) -> None:
    """For a header with a group of columns per joint."""
    hands = [list(positions)]
    sides = [[group for group in positions if side in group.template] for side in ("left", "right")]
    if layout and len(positions) == 2 * layout.joints and all(len(side) == layout.joints for side in sides):
        hands = [select_positions(side, layout.joints) for side in sides]
    joint_names = [group.joint_name for group in hands[0]]
    is_shrec22 = len(joint_names) == 22 and len(positions[0].columns) == 3
    if not (layout := layout or find_layout_by_names(joint_names) or (LAYOUTS["shrec22"] if is_shrec22 else None)):
        raise InputError(f"its header names {len(joint_names)} joints. Give --layout.")
    if len(joint_names) != layout.joints:
        raise InputError(
            f"its header names {len(joint_names)} joints, from {positions[0].get_column_name('x')} to "
            f"{positions[-1].get_column_name('x')}, which does not match --layout {layout}."
        )
    schema.layout, schema.joint_column = layout, None
    schema.coordinate_columns = np.empty((len(hands), layout.joints, len(positions[0].columns)), np.intp)
    for hand_columns, groups in zip(schema.coordinate_columns, hands, strict=True):
        joint_indices = find_joint_indices([group.joint_name for group in groups], layout)
        hand_columns[joint_indices] = [group.columns for group in groups]


def _assign_joint_rows(schema: TableSchema, unused_columns: Sequence[int], layout: Layout | None) -> None:
    """For a header with one x, y and z. Without a joint column, the rows of a frame are in the layout's order."""
    if schema.joint_column is None:
        cell_lists = {column: schema.get_cells(column) for column in unused_columns}
        schema.joint_column = next(
            (
                column
                for column, cells in cell_lists.items()
                if find_layout_by_names(list(set(cells)))
                or (
                    layout
                    and len(set(cells[: layout.joints])) == len(set(cells)) == layout.joints
                    and all(map(_is_joint_identifier, cells))
                )
            ),
            None,
        )
    joint_cells = schema.get_cells(schema.joint_column) if schema.joint_column is not None else []
    if sum(cell == next_cell for cell, next_cell in pairwise(joint_cells)) > 0.7 * len(joint_cells):
        raise InputError("it has a row per joint, and its rows are sorted by joint. They must be sorted by frame.")
    cells = list(dict.fromkeys(joint_cells))
    if not (layout := layout or find_layout_by_names(cells)):
        raise InputError("it has a row per joint. Give --layout.")
    schema.layout = layout
    if cells and all(cell.isdecimal() and len(cell) < 9 for cell in cells):
        first_number = int(min(map(int, cells)) > 0 and max(map(int, cells)) == layout.joints)
        schema.joint_indices_by_cell = {str(first_number + index): index for index in range(layout.joints)}
        schema.joint_indices_by_cell |= {
            cell: int(cell) - first_number for cell in cells if int(cell) - first_number < layout.joints
        }
    elif cells:
        schema.joint_indices_by_cell = dict(zip(cells, find_joint_indices(cells, layout), strict=True))
    if cells and (len(cells) > layout.joints or 2 * len(cells) <= layout.joints):
        raise InputError(
            f"it has a row per joint, and its first {len(schema.rows)} rows name {len(cells)} joints, which does not "
            f"match --layout {layout}."
        )


def _is_joint_identifier(cell: str) -> bool:
    return cell.isdecimal() or not is_number(cell)
