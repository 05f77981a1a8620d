"""Skeleton layouts: the joints of a skeleton and the bones that connect them."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

MAX_JOINTS = 200


class Layout(BaseModel, frozen=True, extra="forbid"):
    name: str = Field("custom", max_length=64)
    parents: tuple[int, ...] = Field(min_length=2, max_length=MAX_JOINTS)
    """Each joint's parent, and -1 for the root."""
    centre: int = 0
    """The index of the palm or the hip."""
    axes: tuple[int, int, int, int] | None = None
    """Two joints across the skeleton and two along it, which define the axes for pre-rotation."""
    people: int = Field(1, ge=1, le=2)

    @model_validator(mode="after")
    def _validate_tree(self) -> Self:
        count = len(self.parents)
        if self.parents.count(-1) != 1 or len(set(self.get_traversal())) != count:
            raise ValueError("parents should give each joint's parent, counted from 0, and -1 for the one root")
        if not all(0 <= joint < count for joint in (self.centre, *(self.axes or ()))):
            raise ValueError(f"centre and axes should be joints from 0 to {count - 1}")
        return self

    @property
    def joints(self) -> int:
        return self.people * len(self.parents)

    def get_traversal(self) -> list[int]:
        """Return the joints in depth-first order from the root and back, so that each step follows a bone."""

        def visit_joint(joint: int) -> list[int]:
            children = (child for child, parent in enumerate(self.parents) if parent == joint)
            return [joint, *(step for child in children for step in (*visit_joint(child), joint))]

        return visit_joint(self.parents.index(-1))

    def __str__(self) -> str:
        return f"{self.name} ({self.joints} joints)"


def _build_parents(*limbs: tuple[int, int]) -> tuple[int, ...]:
    """Return the parents of a root and of `limbs`, each given as (parent, joint count) and numbered outward."""
    parents = [-1]
    for parent, length in limbs:
        parents += [parent, *range(len(parents), len(parents) + length - 1)]
    return tuple(parents)


_NTU_PARENTS = (-1, 0, 20, 2, 20, 4, 5, 6, 20, 8, 9, 10, 0, 12, 13, 14, 0, 16, 17, 18, 1, 7, 7, 11, 11)
_MSR_PARENTS = (2, 2, 3, 6, 6, 6, -1, 0, 1, 7, 8, 9, 10, 4, 5, 13, 14, 15, 16, 2)
LAYOUTS = {
    layout.name: layout
    for layout in (
        Layout(name="shrec22", parents=_build_parents((0, 1), (0, 4), *[(1, 4)] * 4), centre=1, axes=(6, 18, 0, 10)),
        Layout(name="leap20", parents=_build_parents((0, 3), *[(0, 4)] * 4), axes=(4, 16, 0, 8)),
        Layout(name="mediapipe21", parents=_build_parents(*[(0, 4)] * 5), centre=9, axes=(5, 17, 0, 9)),
        Layout(name="kinect20", parents=_build_parents((0, 3), (2, 4), (2, 4), (0, 4), (0, 4)), axes=(4, 8, 0, 2)),
        Layout(name="msr20", parents=_MSR_PARENTS, centre=6, axes=(0, 1, 6, 2)),
        Layout(name="ntu25", parents=_NTU_PARENTS, axes=(4, 8, 0, 20)),
        Layout(name="ntu25_pair", parents=_NTU_PARENTS, axes=(4, 8, 0, 20), people=2),
        Layout(name="mhad30", parents=_build_parents((0, 5), (3, 6), (3, 6), (0, 6), (0, 6)), axes=(7, 13, 0, 4)),
    )
}


def _parse_layout(value: Any) -> Any:
    if isinstance(value, str) and "," in value:
        value = value.split(",")
    if isinstance(value, str):
        if value.lower() not in LAYOUTS:
            raise ValueError(f"{value!r:.80} is neither a list of parents nor one of {', '.join(LAYOUTS)}")
        return LAYOUTS[value.lower()]
    return {"parents": value} if isinstance(value, list | tuple) else value


# A layout's name, its list of parents, or all its fields.
AnyLayout = Annotated[Layout, BeforeValidator(_parse_layout)]
