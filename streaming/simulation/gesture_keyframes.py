"""Each simulated gesture's keyframes: a first pose, then each later pose with the seconds to reach it."""

import numpy as np
from numpy.typing import NDArray

from handcue.streaming.simulation.body_model import HandPose, build_hand

PoseKeyframes = list[tuple[float, HandPose]]

OPEN = HandPose()
_create_pose = OPEN._replace
_FIST = _create_pose(pointer=0.95, others=0.95, thumb=0.9, spread=0)
_TIPS_TOGETHER = _create_pose(pointer=0.5, others=0.5, thumb=1, spread=0, pitch=5)
_WIDE = _create_pose(pointer=0, others=0, spread=1.1, pitch=5)
_LOWERED = _create_pose(up=-0.05, pitch=35)
_CLAW = _create_pose(pointer=0.15, others=0.15, thumb=0.2, pitch=25, up=0.015, forward=0.01)


def _create_rotation(end_pose: HandPose) -> PoseKeyframes:
    """Return the keyframes of turning a large knob."""
    return [(0, OPEN), (0.4, _CLAW), (0.7, end_pose), (0.35, end_pose), (0.65, OPEN)]


def _create_trace(*corners: tuple[float, float]) -> PoseKeyframes:
    poses = [_create_pose(right=right, up=up, pitch=30 - 120 * up, yaw=150 * right) for right, up in corners]
    return [(0.55 if index else 0, pose) for index, pose in enumerate(poses)]


GESTURE_KEYFRAMES: dict[str, PoseKeyframes] = {
    "swipe_right": [(0, OPEN), (0.6, _create_pose(right=0.2, yaw=70, pitch=40)), (0.8, OPEN)],
    "swipe_left": [(0, OPEN), (0.7, _create_pose(right=-0.26, yaw=-70, pitch=30, forward=0.03)), (0.7, OPEN)],
    "grab": [(0, OPEN), (0.2, _WIDE._replace(forward=0.01)), (0.4, _FIST._replace(forward=0.02)), (0.2, _FIST)],
    "expand": [(0, _TIPS_TOGETHER), (0.15, _TIPS_TOGETHER), (0.3, _WIDE), (0.15, _WIDE)],
    "swipe_up": [(0, _LOWERED), (0.6, _create_pose(up=0.13, pitch=0, forward=0.04)), (0.6, _LOWERED)],
    "swipe_down": [(0, _create_pose(up=0.06)), (0.55, _create_pose(up=-0.1, pitch=50)), (0.8, _create_pose(up=0.06))],
    "tap": [(0, OPEN), (0.45, _create_pose(forward=0.1, pitch=55)), (0.55, OPEN)],
    "pinch": [(0, _WIDE), (0.15, _WIDE), (0.55, _TIPS_TOGETHER), (0.15, _TIPS_TOGETHER)],
    "rotate_clockwise": _create_rotation(_CLAW._replace(yaw=40, pitch=52, roll=72, right=-0.01, up=0.02, forward=0.02)),
    "rotate_counterclockwise": _create_rotation(_CLAW._replace(yaw=-20, roll=-82, right=0.03, up=0.05, forward=0.03)),
    "swipe_v": _create_trace((-0.12, 0.07), (0, -0.1), (0.12, 0.08)),
    "swipe_x": _create_trace((-0.09, 0.08), (0.09, -0.09), (0.09, 0.08), (-0.09, -0.09), (0, 0)),
    "swipe_plus": _create_trace((0, 0.09), (0, -0.11), (-0.12, 0), (0.13, 0), (0, 0)),
    "shake": [
        (0, OPEN),
        *((0.2, _create_pose(right=0.025 * side, roll=18 * side)) for side in (1, -1) * 4),
        (0.25, OPEN),
    ],
}


def interpolate_pose(time_s: float, times_s: NDArray[np.float64], poses: NDArray[np.float64]) -> HandPose:
    """Return the pose at `time_s`, eased between `poses` (K, fields) at `times_s` (K,). It must precede the last."""
    index, fraction = divmod(float(np.interp(time_s, times_s, np.arange(len(times_s)))), 1)
    before, after = poses[int(index) : int(index) + 2]
    return HandPose(*(before + fraction * fraction * (3 - 2 * fraction) * (after - before)))


def build_demonstration(label: str, fps: float) -> NDArray[np.float64]:
    """Return the hand's capsules (T, N, 8) through one gesture, with its wrist at the origin in the zero pose."""
    durations_s, poses = zip(*GESTURE_KEYFRAMES[label], strict=True)
    times_s = np.cumsum(durations_s, dtype=float)
    sample_times_s = np.arange(0, times_s[-1] - 1e-6, 1 / fps).tolist()
    return np.stack(
        [build_hand(interpolate_pose(time_s, times_s, np.array(poses)), np.zeros(3))[0] for time_s in sample_times_s]
    )
