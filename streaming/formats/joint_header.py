"""Finds the x, y and z columns of each joint from the names in a table's header."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from handcue.streaming.core.errors import InputError

_AXIS_PLACEHOLDER = "\0"
_NOT_A_POSITION = re.compile(
    r"rot(?!h)|quat|orient|veloc|accel|direction|normal(?!i[sz]ed)|euler|angle|angular|gyro|scale"
    r"|(?<![a-z])(?:vel|acc|dir|ori|[qrv]\d*\0|\0[qr](?![a-z]))"
)
_LENGTH_UNIT = re.compile(r"(?<![a-z])(mm|cm|m)[)\]]?$")


@dataclass(frozen=True)
class CoordinateGroup:
    """Columns whose names differ only in the axis, such as `wrist.x`, `wrist.y` and `wrist.z`."""

    template: str
    columns_by_axis: dict[str, int]

    @property
    def joint_name(self) -> str:
        return _LENGTH_UNIT.sub("", self.template.replace(_AXIS_PLACEHOLDER, " ")).strip(" _.-:([")

    @property
    def unit(self) -> str | None:
        match = _LENGTH_UNIT.search(self.template)
        return match[1] if match else None

    @property
    def columns(self) -> list[int]:
        return [self.columns_by_axis[axis] for axis in "xyz" if axis in self.columns_by_axis]

    def get_column_name(self, axis: str) -> str:
        return self.template.replace(_AXIS_PLACEHOLDER, axis)


def find_coordinate_groups(names: Sequence[str]) -> list[CoordinateGroup]:
    """Return the groups of two or more axes, in the order of their columns.

    A letter is an axis if another name has another axis letter in its position. That needs no knowledge of
    how words are joined, so it also holds for `WRISTX` and `indexx`.
    """
    groups: dict[tuple[str, int], dict[str, int]] = defaultdict(dict)
    occurrence_counts = Counter[str]()
    for column, name in enumerate(name.casefold() for name in names):
        for axis in re.finditer("[wxyz]", name[:100]):
            template = name[: axis.start()] + _AXIS_PLACEHOLDER + name[axis.end() :]
            groups[template, occurrence_counts[name]][axis[0]] = column
        occurrence_counts[name] += 1
    return [
        CoordinateGroup(template, columns_by_axis)
        for (template, _), columns_by_axis in groups.items()
        if len(columns_by_axis.keys() - {"w"}) > 1
    ]


def select_positions(groups: Sequence[CoordinateGroup], joint_count: int | None) -> list[CoordinateGroup]:
    """Return the groups that are joint positions, sorted by the numbers in their names if they have any."""
    positions = [group for group in groups if not _NOT_A_POSITION.search(group.template)]
    if not positions:
        raise InputError(
            f"its columns, such as {groups[0].get_column_name('x')}, are rotations or other vectors, not positions."
        )
    positions = [group for group in positions if "w" not in group.columns_by_axis] or positions  # Quaternions.
    positions = [group for group in positions if "world" not in group.template] or positions
    # A tracker may add each joint's pixel coordinates to its 3-D position.
    spatial_positions = [group for group in positions if len(group.columns) == 3]
    if spatial_positions and (
        len(spatial_positions) == joint_count or 2 * len(spatial_positions) <= len(positions) > 2
    ):
        positions = spatial_positions
    axes = {axis for group in positions for axis in group.columns_by_axis} - {"w"} | {"x", "y"}
    for group in positions:
        if missing_axes := sorted(axes - group.columns_by_axis.keys()):
            raise InputError(f"its header lacks the column {group.get_column_name(missing_axes[0])}.")
    numbers = [tuple(map(int, re.findall(r"[0-9]{1,9}", group.template))) for group in positions]
    if len({re.sub("[0-9]+", "", group.template) for group in positions}) == 1 and len(set(numbers)) == len(numbers):
        return [group for _, group in sorted(zip(numbers, positions, strict=True), key=lambda pair: pair[0])]
    return positions
