"""Conversion of a hand's joints between the layouts shrec22, leap20 and mediapipe21."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from handcue.streaming.core.frames import Floats
from handcue.streaming.core.layouts import LAYOUTS, Layout

# The joints of each layout, as indices into shrec22, which has all of them.
_SHREC22_INDICES = {
    "shrec22": tuple(range(22)),
    "mediapipe21": (0, *range(2, 22)),
    "leap20": (0, *range(3, 22)),
}
# The joints that a layout may lack: shrec22's index -> (the joint toward which it lies from the wrist, the fraction).
_INTERPOLATED_JOINTS = {1: (10, 0.5), 2: (3, 0.4)}


def can_convert_joints(source: Layout, target: Layout) -> bool:
    """Return whether both layouts are named hand layouts."""
    return all(layout.name in _SHREC22_INDICES and layout == LAYOUTS[layout.name] for layout in (source, target))


def convert_joints(joints_m: Floats, source: Layout, target: Layout) -> Floats:
    """Return `joints_m` (..., J, D) in the layout `target`. A joint that depends on a NaN joint is NaN."""
    start_indices, end_indices, fractions = _get_interpolation(source.name, target.name)
    start_m = joints_m[..., start_indices, :]
    return start_m + fractions * (joints_m[..., end_indices, :] - start_m)


@cache
def _get_interpolation(source_name: str, target_name: str) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """Return, for each target joint, the two source joints that it lies between and the fraction (J, 1)."""
    source_joints, rows = _SHREC22_INDICES[source_name], []
    for joint in _SHREC22_INDICES[target_name]:
        if joint in source_joints:
            rows.append((source_joints.index(joint), source_joints.index(joint), 0.0))
        else:
            end_joint, fraction = _INTERPOLATED_JOINTS[joint]
            rows.append((0, source_joints.index(end_joint), fraction))
    start_indices, end_indices, fractions = zip(*rows, strict=True)
    return np.array(start_indices), np.array(end_indices), np.array(fractions, np.float32)[:, None]
