"""A simulated person, as capsules in camera coordinates. They face the camera, so their right is -x."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from handcue.streaming.simulation.depth_renderer import Capsules

Vector = NDArray[np.float64]


class HandPose(NamedTuple):
    """A right hand, upright with its palm to the camera at zero. Metres and degrees, from the performer's viewpoint."""

    right: float = 0
    up: float = 0
    forward: float = 0
    pitch: float = 15
    """Fingers toward the camera."""
    yaw: float = 0
    """Palm toward the performer's right."""
    roll: float = 0
    """Clockwise."""
    pointer: float = 0.05
    """How far the index finger is curled, from 0 to 1."""
    others: float = 0.05
    thumb: float = 0
    """The thumb's opposition toward the fingers, from 0 to 1."""
    spread: float = 0.7


# The knuckle's x and y from the wrist, the finger's length, and its splay in degrees; index first.
_FINGERS = (
    (0.028, -0.088, 0.088, 10),
    (0.008, -0.093, 0.097, 0),
    (-0.011, -0.088, 0.09, -10),
    (-0.029, -0.078, 0.07, -24),
)
_BONES, _BENDS = np.array([0.47, 0.3, 0.23]), np.radians([85, 185, 240])
_THUMB_OPEN = np.array([(0.02, -0.02, 0), (0.048, -0.04, -0.008), (0.074, -0.06, -0.012), (0.096, -0.074, -0.012)])
_THUMB_CLOSED = np.array([(0.02, -0.02, 0), (0.036, -0.042, -0.026), (0.032, -0.068, -0.046), (0.018, -0.09, -0.055)])


def create_capsule(start: ArrayLike, start_radius: float, end: ArrayLike, end_radius: float) -> Vector:
    return np.concatenate([start, [start_radius], end, [end_radius]])


def build_hand(pose: HandPose, home_m: Vector) -> tuple[Capsules, Vector]:
    """Return the hand's capsules and its wrist, which is at `home_m` in the zero pose."""
    capsules = []
    for finger_index, (x, y, length, splay) in enumerate(_FINGERS):
        bends, splay = _BENDS * (pose.others if finger_index else pose.pointer), np.radians(splay * pose.spread)
        bones = np.stack([np.cos(bends) * np.sin(splay), -np.cos(bends) * np.cos(splay), -np.sin(bends)], axis=1)
        joints = np.cumsum([(x, y, 0), *(bones * (_BONES * length)[:, None])], axis=0)
        capsules.append(create_capsule((0.6 * x, -0.012, 0), 0.016, joints[0], 0.012))
        capsules += [create_capsule(a, 0.0095, b, 0.0085) for a, b in pairwise(joints)]
    thumb = _THUMB_OPEN + pose.thumb * (_THUMB_CLOSED - _THUMB_OPEN)
    capsules += [
        create_capsule(a, r, b, 0.8 * r) for (a, b), r in zip(pairwise(thumb), (0.019, 0.013, 0.011), strict=True)
    ]
    rotation = Rotation.from_euler("yxz", (pose.yaw, pose.pitch, -pose.roll), degrees=True).as_matrix()
    wrist = home_m - (pose.right, pose.up, pose.forward)
    ends = np.array(capsules).reshape(-1, 4)
    ends[:, :3] = ends[:, :3] @ rotation.T + wrist
    return ends.reshape(-1, 8), wrist


def extract_joints(hand: Capsules, wrist_m: Vector) -> Vector:
    """Return the joints (22, 3), in the layout shrec22, of a result of `build_hand`."""
    finger_joints_m, thumb = hand[:16, 4:7], hand[16:]
    palm_m = (wrist_m + finger_joints_m[4]) / 2
    return np.vstack([wrist_m, palm_m, thumb[0, :3], thumb[:, 4:7], finger_joints_m])


def build_arm(wrist_m: Vector, shoulder_m: Vector) -> Capsules:
    """Return an arm from the wrist toward an elbow that hangs below and in front of the shoulder."""
    elbow_offset_m = shoulder_m + np.array([0, 0.3, -0.12]) - wrist_m
    elbow = wrist_m + 0.26 * elbow_offset_m / np.linalg.norm(elbow_offset_m)
    return np.array([create_capsule(wrist_m, 0.024, elbow, 0.04), create_capsule(elbow, 0.04, shoulder_m, 0.05)])


def build_torso(neck_m: Vector) -> Capsules:
    """Return the head, neck, shoulders and chest."""
    capsules = [
        ((0, -0.17, 0), 0.08, (0, -0.11, -0.015), 0.07),
        ((0, -0.08, 0.01), 0.05, (0, 0.02, 0.01), 0.055),
        ((-0.17, 0.06, 0.01), 0.06, (0.17, 0.06, 0.01), 0.06),
        *(((x, 0.13, 0.02), 0.11, (0.8 * x, 0.6, 0.02), 0.11) for x in (-0.07, 0, 0.07)),
    ]
    return np.array([create_capsule(neck_m + a, start, neck_m + b, end) for a, start, b, end in capsules])
