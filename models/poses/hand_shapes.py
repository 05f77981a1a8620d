"""The definition of each pose as ranges of joint angles, and a sampler of labelled hands."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from handcue.models.poses.hand_model import (
    Doubles,
    HandProportions,
    compute_finger_joints,
    compute_thumb_joints,
    normalize_vectors,
    sample_proportions,
    solve_thumb_bend,
)
from handcue.streaming.core.pose_labels import POSE_LABELS, PoseLabel
from handcue.streaming.poses.classes import NO_POSE_INDEX

# Each finger state's lowest and highest flexion in degrees, at its three joints from the knuckle outward.
FINGER_STATES = {
    "E": ((-15, -5, -5), (20, 15, 12)),  # Extended.
    "S": ((-12, -5, -5), (42, 22, 16)),  # Straight, and inclined at the knuckle.
    "O": ((-12, 0, 0), (38, 38, 22)),  # Slightly curved, as beside a pinch.
    "F": ((42, 85, 25), (98, 115, 80)),  # Folded into a fist.
    "L": ((25, 78, 15), (92, 118, 70)),  # Loosely folded, as beside an extended finger.
    "P": ((22, 35, 15), (65, 82, 55)),  # Curled to meet the thumb.
    "R": ((14, 26, 8), (52, 62, 38)),  # Relaxed.
    "C": ((-12, 55, 25), (30, 98, 70)),  # Hooked.
    "B": ((55, 0, 0), (90, 35, 20)),  # Straight, and bent at the knuckle.
}
# The ranges in degrees of an extended thumb's angle from the fingers and out of the palm's plane.
_EXTENDED_THUMB_STATES = {"out": ((42, -8), (88, 32)), "open": ((20, -8), (80, 38)), "forward": ((5, 40), (45, 70))}
MIN_PALM_NORMAL_Z, MAX_PALM_AXIS_Y = 0.55, 0.6
MAX_VERTICAL_THUMB_SLOPE = np.tan(np.radians(42))


class HandShape(NamedTuple):
    label: PoseLabel | None
    """`thumb_up` stands for all three thumb poses, which differ only in orientation."""
    fingers: str
    """A key of FINGER_STATES for each finger, from the index finger."""
    thumbs: str
    """The thumb states to choose from, separated by spaces."""
    weight: float


_ANY_THUMB = "open open beside forward across"
HAND_SHAPES = (
    HandShape("open_palm", "EEEE", "open open beside", 13),
    HandShape("fist", "FFFF", "on_index on_middle on_middle against_index", 9),
    HandShape("point", "SLLL", "on_middle on_middle on_ring against_middle beside", 8),
    HandShape("victory", "SSLL", "on_ring on_ring on_little across", 8),
    HandShape("three", "SSSL", "on_little on_little across", 5),
    HandShape("three", "SSLL", "out", 5),
    HandShape("four", "EEEE", "across", 8),
    HandShape("ok", "POOO", "pinch_index", 8),
    HandShape("thumb_up", "FFFF", "out", 17),
    HandShape(None, "RRRR", _ANY_THUMB + " pinch_index", 5),
    HandShape(None, "CCCC", _ANY_THUMB, 2),
    HandShape(None, "BBBB", "open beside forward pinch_middle", 2),
    HandShape(None, "PPPP", "forward pinch_index pinch_middle", 2),
    HandShape(None, "PLLL", "pinch_index forward out", 1.5),
    HandShape(None, "CLLL", "on_middle out", 1),
    HandShape(None, "RLLL", "on_middle beside open", 0.7),
    HandShape(None, "RRLL", "beside open", 0.7),
    HandShape(None, "SRRR", "beside open", 0.7),
    HandShape(None, "SSRR", "beside open", 0.7),
    HandShape(None, "CCLL", "on_ring out", 0.5),
    HandShape(None, "SLLL", "out", 2.5),
    HandShape(None, "SLLS", "on_middle on_ring out", 3.5),
    HandShape(None, "LLLS", "on_index on_middle on_middle out", 5.5),
    HandShape(None, "LSLL", "on_index on_ring out", 0.7),
    HandShape(None, "SSLS", "on_ring out", 1.2),
    HandShape(None, "SLSS", "on_middle out", 0.8),
    HandShape(None, "OPOO", "pinch_middle", 0.6),
    HandShape(None, "LLSS", "on_middle out", 0.4),
    HandShape(None, "LSSS", "out", 0.4),
)


class LabelledHands(NamedTuple):
    joints_m: Doubles
    """(N, 21, 3) in HAND_LAYOUT, relative to the wrist, in camera axes."""
    rotations: Doubles
    """(N, 3, 3) from the hand frame to camera axes. Half of them are reflections, which give the other hand."""
    class_indices: NDArray[np.int64]
    curls: Doubles
    """(N, 4): each finger's flexion, from 0 for extended to 1 for folded."""


def sample_hands(count: int, rng: np.random.Generator, uniform_rotation_fraction: float) -> LabelledHands:
    """Return `count` hands with random shapes, proportions and orientations, in random order.

    `uniform_rotation_fraction` of them have any orientation, and the rest those in which a pose is usually shown.
    """
    weights = np.array([shape.weight for shape in HAND_SHAPES])
    shape_counts = rng.multinomial(count, weights / weights.sum())
    batches = [
        sample_shape(shape, size, rng, uniform_rotation_fraction)
        for shape, size in zip(HAND_SHAPES, shape_counts, strict=True)
        if size
    ]
    order = rng.permutation(count)
    return LabelledHands(*(np.concatenate(field)[order] for field in zip(*batches, strict=True)))


def sample_shape(
    shape: HandShape, count: int, rng: np.random.Generator, uniform_rotation_fraction: float
) -> LabelledHands:
    proportions = sample_proportions(count, rng)
    low, high = np.radians([FINGER_STATES[state] for state in shape.fingers]).transpose(1, 0, 2)
    # Fingers move together, so most of the variation is shared by the whole hand.
    fractions = 0.65 * rng.random((count, 1, 3)) + 0.35 * rng.random((count, 4, 3))
    flexion = low + (high - low) * np.clip(1.2 * fractions - 0.1, 0, 1)
    curls = np.clip((np.degrees(flexion[..., :2].sum(-1)) - 25) / 125, 0, 1)
    fingers_m = compute_finger_joints(proportions, flexion, _sample_abduction(shape, curls, rng))
    thumb_states = shape.thumbs.split()
    thumbs_m = np.stack([_sample_thumb(state, proportions, fingers_m, rng) for state in thumb_states])
    thumb_m = thumbs_m[rng.integers(len(thumb_states), size=count), np.arange(count)]
    joints_m = np.concatenate([np.zeros((count, 1, 3)), thumb_m, fingers_m.reshape(count, 16, 3)], axis=1)

    rotations = _sample_upright_rotations(count, rng)
    # Other closed hands take the thumb poses' orientations too, so that orientation does not reveal the label.
    thumb_oriented = rng.random(count) < {"thumb_up": 1, "fist": 0.35}.get(shape.label or "", 0.06)
    rotations[thumb_oriented] = _sample_thumb_rotations(thumb_m[:, 3] - thumb_m[:, 1], shape, rng)[thumb_oriented]
    is_flat = shape.fingers == "EEEE"
    is_uniform = rng.random(count) < uniform_rotation_fraction + 0.1 * is_flat
    rotations[is_uniform] = Rotation.random(count, rng).as_matrix()[is_uniform]
    rotations[:, 0] *= rng.choice((-1, 1), (count, 1))
    joints_m = joints_m @ rotations.mT
    class_indices = np.full(count, POSE_LABELS.index(shape.label) if shape.label else NO_POSE_INDEX)
    if shape.label == "thumb_up":
        class_indices = _classify_thumb_direction(joints_m[:, 4] - joints_m[:, 2])
    if is_flat:
        # A flat hand that is edge-on to the camera or hangs down is at rest.
        is_resting = (abs(rotations[:, 2, 2]) < MIN_PALM_NORMAL_Z) | (rotations[:, 1, 1] > MAX_PALM_AXIS_Y)
        class_indices[is_resting] = NO_POSE_INDEX
    return LabelledHands(joints_m, rotations, class_indices, curls)


def _classify_thumb_direction(directions: Doubles) -> NDArray[np.int64]:
    """Return the class of a thumb pose for each of `directions` (N, 3). A thumb along the z axis is no pose."""
    x, y, z = normalize_vectors(directions).T
    class_indices = [NO_POSE_INDEX, POSE_LABELS.index("thumb_side"), POSE_LABELS.index("thumb_up")]
    return np.select(
        [abs(z) > 0.85, abs(x) > MAX_VERTICAL_THUMB_SLOPE * abs(y), y < 0],
        class_indices,
        POSE_LABELS.index("thumb_down"),
    )


def _sample_abduction(shape: HandShape, curls: Doubles, rng: np.random.Generator) -> Doubles:
    """Return each finger's abduction (N, 4) in radians. A third of the hands have their fingers together."""
    spread = np.clip(rng.uniform(-0.4, 1.15, (len(curls), 1)), 0, None)
    if shape.label in ("four", "ok", "three", "victory"):
        spread = np.maximum(spread, rng.uniform(-0.4, 1, spread.shape))
    spread_degrees = (20, -12, -12, -20) if shape.fingers[:3] == "SSL" else (20, 2, -15, -36)
    degrees = np.array([-3, 0, 2, 5]) + spread * spread_degrees * (1 - curls)
    noise_degrees = rng.normal(0, 4, spread.shape) + rng.normal(0, 1 + 2.5 * spread, curls.shape)
    return np.asarray(np.radians(degrees + noise_degrees))


def _sample_thumb(state: str, proportions: HandProportions, fingers_m: Doubles, rng: np.random.Generator) -> Doubles:
    """Return the thumb's joints (N, 4, 3) in `state`, for the finger joints `fingers_m` (N, 4, 4, 3)."""
    count = len(fingers_m)
    bulge = rng.normal((1, -0.2, 0.3), 0.25, (count, 3))
    if state in _EXTENDED_THUMB_STATES:
        azimuth, elevation = np.radians(rng.uniform(*_EXTENDED_THUMB_STATES[state], (count, 2))).T
        direction = np.stack([np.sin(azimuth), np.cos(azimuth), np.tan(elevation)], axis=1)
        bend = np.radians(rng.uniform((-15, -40), (20, 20), (count, 2)))
        bulge = np.stack([np.cos(azimuth), -np.sin(azimuth), rng.normal(0, 0.3, count)], axis=1)
        return compute_thumb_joints(proportions, direction, bend, bulge)

    relation, _, finger_name = state.partition("_")
    finger_m = fingers_m[:, ("index", "middle", "ring", "little").index(finger_name or "index")]
    match relation:
        case "beside":
            tip_m = finger_m[:, 0] + rng.uniform((0.016, 0.008, -0.003), (0.034, 0.03, 0.022), (count, 3))
        case "across":
            tip_m = rng.uniform((-0.032, 0.055, 0.014), (0.008, 0.09, 0.042), (count, 3))
        case "pinch":
            tip_m = finger_m[:, 3] + rng.normal((0.002, -0.005, 0), 0.005, (count, 3))
        case "against":
            tip_m = finger_m[:, 1] + rng.uniform((0.012, -0.018, -0.015), (0.024, 0.006, 0.008), (count, 3))
        case _:  # On the back of the folded finger's outer bones.
            fraction = rng.uniform(0.2, 1.3, (count, 1))
            tip_m = finger_m[:, 1] + fraction * (finger_m[:, 2] - finger_m[:, 1])
            tip_m += rng.normal((0.003, -0.003, 0.012), 0.005, (count, 3))
    bend_ratios = 1 + rng.uniform(-0.6, 0.6, (count, 1)) * (1, -1)
    bend = solve_thumb_bend(proportions, tip_m, bend_ratios)
    return compute_thumb_joints(proportions, tip_m - proportions.thumb_base_m, bend, bulge)


def _sample_upright_rotations(count: int, rng: np.random.Generator) -> Doubles:
    """Return rotations (N, 3, 3) of which most have the fingers up and the palm toward the camera."""
    deviation_scale = rng.choice((0.7, 1.2, 2), (count, 1), p=(0.52, 0.38, 0.1))
    yaw, pitch, roll = (rng.normal(0, (24, 18, 20), (count, 3)) * deviation_scale).T
    yaw += 180 * (rng.random(count) < 0.12)
    pitch += rng.uniform(20, 85, count) * (rng.random(count) < 0.1)
    roll += rng.uniform(-100, 100, count) * (rng.random(count) < 0.08)
    return Rotation.from_euler("yxz", np.stack([yaw, 188 + pitch, roll], axis=1), degrees=True).as_matrix()


def _sample_thumb_rotations(thumb_directions: Doubles, shape: HandShape, rng: np.random.Generator) -> Doubles:
    """Return rotations (N, 3, 3) that turn the thumb's side of the hand up, down or sideways in the image."""
    count = len(thumb_directions)
    angles = np.stack([rng.uniform(150, 390, count), rng.normal(0, 22, count)], axis=1)
    angles[:, 0] = np.where(rng.random(count) < 0.35, rng.normal(190, 20, count), angles[:, 0])
    rotation = Rotation.from_euler("xy", angles, degrees=True)
    x, y, _ = rotation.apply(thumb_directions if shape.label == "thumb_up" else np.array([1.0, 0, 0])).T
    image_angle = np.radians(
        rng.choice((-90, 90, 0, 180), count, p=(0.36, 0.28, 0.18, 0.18)) + rng.normal(0, 20, count)
    )
    return (Rotation.from_euler("z", (image_angle - np.arctan2(y, x))[:, None]) * rotation).as_matrix()
