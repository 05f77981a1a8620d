"""The names that trackers give to the joints of each layout, by which a table's joints are put in order."""

import re
from collections.abc import Sequence

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.layouts import LAYOUTS, Layout

_FINGERS = ("index", "middle", "ring", "pinky")
_KINECT_LIMBS = [
    f"{joint} {side}"
    for limb in (("shoulder", "elbow", "wrist", "hand"), ("hip", "knee", "ankle", "foot"))
    for side in ("left", "right")
    for joint in limb
]
_KINECT_20 = ("hip center", "spine", "shoulder center", "head", *_KINECT_LIMBS)
_JOINT_NAMES = {
    "mediapipe21": (
        *("wrist", "thumb cmc", "thumb mcp", "thumb ip", "thumb tip"),
        *(f"{finger} {joint}" for finger in _FINGERS for joint in ("mcp", "pip", "dip", "tip")),
    ),
    "kinect20": _KINECT_20,
    "ntu25": (
        *("spine base", "spine mid", "neck", "head", *_KINECT_LIMBS),
        *("spine shoulder", "hand tip left", "thumb left", "hand tip right", "thumb right"),
    ),
}
_JOINT_NAMES["shrec22"] = (
    *("wrist", "palm"),
    *(f"{finger} {joint}" for finger in ("thumb", *_FINGERS) for joint in ("base", "first", "second", "tip")),
)
_JOINT_NAMES["msr20"] = tuple(
    _KINECT_20[index] for index in (4, 8, 2, 1, 12, 16, 0, 5, 9, 6, 10, 7, 11, 13, 17, 14, 18, 15, 19, 3)
)
_JOINT_NAMES["leap20"] = (
    *("palm", "thumb a", "thumb b", "thumb end"),
    *(f"{finger} {joint}" for finger in _FINGERS for joint in ("a", "b", "c", "end")),
)
_IGNORED_WORDS = re.compile(r"handlandmark|landmark|jointtype|joint|position|pos|camera|finger|[^a-z]")
_SIDE = re.compile("left|right")


def find_layout_by_names(names: Sequence[str]) -> Layout | None:
    """Return the layout whose joints are exactly `names`, in any order."""
    keys = sorted(map(_normalize_name, names))
    return next((LAYOUTS[name] for name in _JOINT_NAMES if keys == sorted(_get_joint_keys(LAYOUTS[name]))), None)


def find_joint_indices(names: Sequence[str], layout: Layout) -> list[int]:
    """Return the index in `layout` of each of `names`. Names that say nothing about the order keep their own."""
    layout_keys, keys = _get_joint_keys(layout), [_normalize_name(name) for name in names]
    if layout.name in _JOINT_NAMES and not _SIDE.search("".join(layout_keys)):
        keys = [_SIDE.sub("", key).removeprefix("hand") for key in keys]
    if len(set(keys)) == len(keys) and set(keys) <= set(layout_keys):
        return [layout_keys.index(key) for key in keys]
    for index, (name, key) in enumerate(zip(names, keys, strict=True)):
        # One name, such as wrist or thumb tip, may occur in a tracker whose other names are unknown.
        if key in layout_keys and layout_keys.index(key) != index:
            raise InputError(
                f"its joint {name!r} is number {index}, but number {layout_keys.index(key)} in {layout}, and not all "
                f"of its names are known. Put the joints in the layout's order: {', '.join(_JOINT_NAMES[layout.name])}."
            )
    return list(range(len(names)))


def _get_joint_keys(layout: Layout) -> list[str]:
    return [_normalize_name(name) for name in _JOINT_NAMES.get(layout.name, ())]


def _normalize_name(name: str) -> str:
    """Map spellings such as "LeftHand", "hand_left" and "JointType.HandLeft" to one key."""
    letters = _IGNORED_WORDS.sub("", name.casefold()).replace("centre", "center").replace("little", "pinky")
    return "".join(_SIDE.findall(letters)) + _SIDE.sub("", letters)
