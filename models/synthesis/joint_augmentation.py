"""Random variation of joints: other hands, hand orientations and trackers."""

from functools import cache

import numpy as np
from scipy.signal import lfilter

from handcue.models.synthesis.augmentation import create_rotation, sample_smooth_noise, sample_viewpoint
from handcue.models.synthesis.keyframes import Doubles
from handcue.streaming.core.frames import Floats
from handcue.streaming.core.landmarks import LANDMARK_LAYOUT, deproject_landmarks, project_joints
from handcue.streaming.core.layout_conversion import convert_joints
from handcue.streaming.core.layouts import Layout
from handcue.streaming.core.preprocessing_config import Preprocessing

WEBCAM_IMAGE_SIZE = (640, 480)


def vary_hand(
    shapes_m: Floats, path_m: Floats, times_s: Doubles, layout: Layout, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return a hand's centred joints (T, J, 3) and path (T, 3) with other bones and another wrist angle."""
    bones_m = shapes_m - shapes_m[:, np.maximum(layout.parents, 0)]
    strength = rng.uniform(0.3, 1.2)
    bones_m *= np.exp(rng.normal(0, 0.13 * strength, (len(layout.parents), 1))).astype(np.float32)
    # Trackers disagree about where in the hand a joint lies, which turns its bone by a constant angle.
    bone_rotations = create_rotation(rng.normal(0, 6 * strength, (len(layout.parents), 3)))
    joints_m = _get_ancestor_matrix(layout) @ (bones_m.transpose(1, 0, 2) @ bone_rotations).transpose(1, 0, 2)
    if rng.random() < 0.55:
        degrees = rng.normal(0, (26, 17, 14)) + sample_smooth_noise(times_s, rng) * rng.uniform(0, 7)
        joints_m = joints_m @ create_rotation(degrees)
    centre_m = joints_m[:, layout.centre]
    return joints_m - centre_m[:, None], path_m + shapes_m[:, 0] + centre_m


def augment_joints(
    shapes_m: Floats,
    path_m: Floats,
    times_s: Doubles,
    mirror: bool,
    preprocessing: Preprocessing,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Return centred joints (T, J, 3) and their path (T, 3) from another viewpoint, with a tracker's errors."""
    layout = preprocessing.layout
    assert layout
    transforms, path_m = sample_viewpoint(path_m, times_s, mirror, rng, is_planar=preprocessing.dimensions == 2)
    joints_m = shapes_m @ transforms.transpose(0, 2, 1) + rng.normal(0, rng.uniform(0, 0.003), shapes_m.shape[1:])
    if rng.random() < 0.2:  # A tracker's low-pass filter.
        decay = rng.uniform(0.1, 0.45)
        joints_m, path_m = (
            rows[0] + lfilter([1 - decay], [1, -decay], rows - rows[0], 0) for rows in (joints_m, path_m)
        )
    joints_m += rng.standard_normal(joints_m.shape, np.float32) * 0.0035 * rng.random() ** 2
    if rng.random() < 0.2:  # A joint is missing for a while, and keeps its offset from its parent.
        joint, start = rng.integers(joints_m.shape[1]), rng.integers(len(joints_m))
        missing, parent = slice(start, start + rng.integers(2, 30)), max(layout.parents[joint], 0)
        joints_m[missing, joint] = joints_m[missing, parent] + (joints_m[start, joint] - joints_m[start, parent])
    if layout.people == 1:
        joints_m -= joints_m[:, layout.centre, None]
    for rows in joints_m, path_m:
        rows[..., preprocessing.dimensions :] = 0
    return joints_m.astype(np.float32), path_m.astype(np.float32)


def simulate_webcam(
    shapes_m: Floats, path_m: Floats, times_s: Doubles, layout: Layout, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return metric joints (T, J, 3) and their path (T, 3) as they would be estimated from a webcam's landmarks."""
    distance_m = rng.uniform(0.35, 0.9)
    path_m = path_m - np.median(path_m, axis=0) + distance_m * np.append(rng.normal(0, 0.15, 2), 1)
    path_m[:, 2] = path_m[:, 2].clip(0.2)
    # The landmarker underestimates or overestimates depth, and its estimate of the hand's size fluctuates.
    size_errors = 1 + rng.uniform(0, 0.02) * (
        sample_smooth_noise(3 * times_s, rng)[:, 0] + rng.normal(size=len(times_s))
    )
    observed_m = shapes_m * np.array([1, 1, rng.uniform(0.6, 1.2)], np.float32) * size_errors[:, None, None]
    placed_m = (observed_m + path_m[:, None]).astype(np.float32)
    landmarks = project_joints(convert_joints(placed_m, layout, LANDMARK_LAYOUT), WEBCAM_IMAGE_SIZE)
    joints_m = convert_joints(deproject_landmarks(landmarks, WEBCAM_IMAGE_SIZE), LANDMARK_LAYOUT, layout)
    return joints_m - joints_m[:, layout.centre, None], joints_m[:, layout.centre]


@cache
def _get_ancestor_matrix(layout: Layout) -> Floats:
    """Return the matrix (J, J) that sums the bones from the root to each joint."""
    matrix = np.eye(len(layout.parents), dtype=np.float32)
    for joint in dict.fromkeys(layout.get_traversal()):
        if layout.parents[joint] >= 0:
            matrix[joint] += matrix[layout.parents[joint]]
    return matrix
