"""Simulated input frames."""

import numpy as np
from scipy.spatial.transform import Rotation

from handcue.streaming import LAYOUTS, Camera, JointsFrame
from handcue.streaming.sources.simulated import SimulatedSource

# A quarter of the default pixel count, which renders faster.
SMALL_CAMERA = Camera(width=320, height=240, intrinsics=(230, 230, 160, 120), depth_scale=0.001)

# For each finger from the thumb: the (x, y) of its base, and the offset between consecutive joints.
_FINGERS_MM = [
    ((25, -20), (20, -17)),
    ((25, -85), (4, -26)),
    ((3, -90), (0, -28)),
    ((-17, -85), (-3, -26)),
    ((-35, -75), (-7, -21)),
]


def simulate_frames(*labels, **options):
    """Return the depth frames of the gestures `labels`. `options` are keywords of `SimulatedSource`."""
    return list(SimulatedSource(labels, **{"camera": SMALL_CAMERA, **options}))


def simulate_joint_swipe(direction, seed=0):
    """Return 105 frames of a shrec22 hand that swipes and returns. `direction` is -1 for right and 1 for left."""
    finger_joints_mm = [np.add(base, np.multiply(index, offset)) for base, offset in _FINGERS_MM for index in range(4)]
    hand_xy_m = np.array([(0, 0), (0, -45), *finger_joints_mm]) / 1000
    hand_m = np.column_stack([hand_xy_m, hand_xy_m[:, 1] * 0.3])
    times_s = np.arange(105) / 30
    extents = direction * np.sin(np.interp(times_s, (0.8, 1.4, 2.2), (0, 1, 2)) * np.pi / 2) ** 2
    rotated_m = [Rotation.from_euler("y", -60 * extent, degrees=True).apply(hand_m) for extent in extents]
    noise_m = np.random.default_rng(seed).normal(0, 0.0005, (105, 22, 3))
    joints_m = rotated_m + np.outer(extents, (0.2, 0, 0))[:, None] + (0, 0.05, 0.5) + noise_m
    return [JointsFrame(joints, index / 30, index, LAYOUTS["shrec22"]) for index, joints in enumerate(joints_m)]
