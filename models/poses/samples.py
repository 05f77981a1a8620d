"""Training samples of the two pose networks, and their augmentation."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from handcue.models.poses.depth_simulation import build_capsules, simulate_points
from handcue.models.poses.hand_model import HAND_LAYOUT, Doubles
from handcue.models.poses.hand_shapes import sample_hands
from handcue.streaming.core.frames import Floats
from handcue.streaming.core.layout_conversion import convert_joints
from handcue.streaming.poses.features import (
    FEATURE_LAYOUT,
    IMAGE_SIZE,
    JOINT_FEATURE_COUNT,
    compute_joint_features,
    rasterize_points,
)

MAX_POINT_COUNT = 256
_CHUNK_SIZE = 4096


class PoseSamples(NamedTuple):
    points_m: Floats
    """Joints (N, 20, 3) in FEATURE_LAYOUT, or centred points (N, MAX_POINT_COUNT, 3) padded with NaN."""
    class_indices: NDArray[np.int64]
    curls: Floats
    """(N, 4): each finger's flexion, from 0 for extended to 1 for folded."""

    def select_rows(self, indices: NDArray[np.int64] | NDArray[np.bool_]) -> PoseSamples:
        return PoseSamples(self.points_m[indices], self.class_indices[indices], self.curls[indices])


def concatenate_samples(parts: list[PoseSamples]) -> PoseSamples:
    return PoseSamples(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def pad_points(points_m: Floats) -> Floats:
    padded_m = np.full((MAX_POINT_COUNT, 3), np.nan, np.float32)
    padded_m[: len(points_m)] = points_m
    return padded_m


def simulate_joint_samples(count: int, rng: np.random.Generator) -> PoseSamples:
    hands = sample_hands(count, rng, uniform_rotation_fraction=0.3)
    joints_m = convert_joints(hands.joints_m.astype(np.float32), HAND_LAYOUT, FEATURE_LAYOUT)
    # Trackers disagree on where along the forearm the wrist is.
    joints_m[:, 0] += rng.uniform(-0.2, 0.25, (count, 1)) * joints_m[:, 8]
    # They also disagree on the thumb's length.
    joints_m[:, 2:4] += rng.uniform(-0.1, 0.3, (count, 1, 1)) * (joints_m[:, 2:4] - joints_m[:, 1:2])
    return PoseSamples(joints_m, hands.class_indices, hands.curls.astype(np.float32))


def simulate_point_samples(count: int, rng: np.random.Generator) -> PoseSamples:
    chunks = []
    for start in range(0, count, _CHUNK_SIZE):
        hands = sample_hands(min(_CHUNK_SIZE, count - start), rng, uniform_rotation_fraction=0.03)
        capsules, toward_elbows = build_capsules(hands.joints_m, hands.rotations, rng)
        points_m = np.stack(
            [pad_points(simulate_points(*hand, rng)) for hand in zip(capsules, toward_elbows, strict=True)]
        )
        chunks.append(PoseSamples(points_m, hands.class_indices, hands.curls.astype(np.float32)))
    return concatenate_samples(chunks)


def augment_joints(joints_m: Floats, rng: np.random.Generator, shrec22_count: int = 0) -> Floats:
    """Return the features (N, JOINT_FEATURE_COUNT) of `joints_m` (N, 20, 3) with a tracker's errors added.

    The last `shrec22_count` rows come from that layout's tracker. A quarter of the others are marked as such too.
    """
    count = len(joints_m)
    is_shrec22 = (np.arange(count) >= count - shrec22_count) | (rng.random(count) < 0.25)
    noise = rng.standard_normal(joints_m.shape, np.float32) * rng.uniform(0, (0.003, 0.003, 0.005), (count, 1, 3))
    # A tracker of colour images misjudges z, and its caller may have the wrong aspect ratio.
    is_monocular = (rng.random(count) < 0.65) & ~is_shrec22
    log_scales = rng.uniform((-0.4, -0.4, -1.7), (0.4, 0.4, 0.4), (count, 1, 3)) * is_monocular[:, None, None]
    return _compute_joint_feature_batch((joints_m * np.exp(log_scales) + noise).astype(np.float32), is_shrec22)


def augment_points(points_m: Floats, rng: np.random.Generator) -> Floats:
    """Return images (N, 2, IMAGE_SIZE, IMAGE_SIZE) of `points_m` (N, P, 3) after random small transforms."""
    count = len(points_m)
    # The roll is small, because the thumb poses depend on it.
    transforms: Doubles = Rotation.from_rotvec(rng.normal(0, (6, 6, 4), (count, 3)), degrees=True).as_matrix()
    transforms *= rng.uniform(0.94, 1.06, (count, 1, 3))
    transforms[..., 0] *= rng.choice((-1, 1), (count, 1))
    points_m = (points_m @ transforms + rng.normal(0, 0.003, (count, 1, 3))).astype(np.float32)
    keep_probabilities = np.where(rng.random((count, 1)) < 0.12, rng.uniform(0.3, 0.9, (count, 1)), 1)
    points_m[rng.random(points_m.shape[:2]) > keep_probabilities] = np.nan
    return _rasterize_batch(points_m)


@njit(cache=True, nogil=True)
def _compute_joint_feature_batch(joints_m: Floats, is_shrec22: NDArray[np.bool_]) -> Floats:
    features = np.empty((len(joints_m), JOINT_FEATURE_COUNT), np.float32)
    for index in range(len(joints_m)):
        features[index] = compute_joint_features(joints_m[index], is_shrec22[index])
    return features


@njit(cache=True, nogil=True)
def _rasterize_batch(points_m: Floats) -> Floats:
    images = np.empty((len(points_m), 2, IMAGE_SIZE, IMAGE_SIZE), np.float32)
    centre_m = np.array([0, 0, 1], np.float32)
    for index in range(len(points_m)):
        images[index] = rasterize_points(points_m[index], centre_m)
    return images
