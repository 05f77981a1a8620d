"""Random variation of point clouds: other viewpoints, sensor errors and the hand detector's crop."""

import numpy as np

from handcue.models.synthesis.augmentation import create_rotation, sample_smooth_noise, sample_viewpoint
from handcue.models.synthesis.keyframes import Doubles, estimate_wrists
from handcue.models.synthesis.skinning import build_skin, sample_skin
from handcue.streaming.core.frames import Floats
from handcue.streaming.core.preprocessing_config import Region
from handcue.streaming.tracking.depth.forearm import WRIST_M, cut_forearm

FOREARM_POINT_COUNT = 160
FOREARM_LENGTH_M = 0.09
# Only the centre's velocity reaches the model, so any distance in front of the camera is equivalent.
CAMERA_OFFSET_M = np.array([0, 0, 10], np.float32)


def augment_points(
    shapes_m: Floats, path_m: Floats, times_s: Doubles, mirror: bool, region: Region, rng: np.random.Generator
) -> list[Floats]:
    """Return each frame's points for recorded clouds (T, N, 3) on a path (T, 3)."""
    transforms, path_m = sample_viewpoint(path_m, times_s, mirror, rng)
    # Each frame takes another subset, so that a held shape flickers as a real one does.
    point_count = shapes_m.shape[1]
    subset_size = rng.integers(point_count * 5 // 8, point_count + 1)
    windows = (rng.integers(point_count, size=(len(times_s), 1)) + np.arange(subset_size)) % point_count
    indices = rng.permutation(point_count)[windows] + point_count * np.arange(len(times_s))[:, None]
    shapes_m, elbow_directions = shapes_m.reshape(-1, 3).take(indices, axis=0), None
    if rng.random() < 0.45 and region == "hand":
        elbow_rotation = _sample_elbow_rotation(rng)
        shapes_m, elbow_directions = _add_forearm(shapes_m, elbow_rotation, rng), transforms @ elbow_rotation[:, 1]
    return _measure_points(shapes_m @ transforms.transpose(0, 2, 1), path_m, elbow_directions, times_s, rng)


def skin_joints(
    shapes_m: Floats, path_m: Floats, times_s: Doubles, mirror: bool, rng: np.random.Generator
) -> list[Floats]:
    """Return each frame's points on a simulated skin around centred joints (T, 22, 3) on a path (T, 3)."""
    transforms, path_m = sample_viewpoint(path_m, times_s, mirror, rng)
    joints_m = shapes_m @ transforms.transpose(0, 2, 1)
    capsules, elbow_directions = build_skin(joints_m, rng), None
    if rng.random() < 0.75:
        # The forearm lies between a hanging arm's direction and the hand's own axis.
        hand_axes = joints_m[:, 0] / (np.linalg.norm(joints_m[:, 0], axis=1, keepdims=True) + 1e-6)
        directions = _sample_elbow_rotation(rng)[:, 1] + np.float32(rng.uniform(0, 1.5)) * hand_axes
        elbow_directions = directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-6)
        radii_m = np.full((len(joints_m), 1), rng.uniform(0.02, 0.03), np.float32)
        ends_m = joints_m[:, 0] + FOREARM_LENGTH_M * elbow_directions
        capsules = np.concatenate([capsules, np.hstack([joints_m[:, 0], radii_m, ends_m, 1.2 * radii_m])[:, None]], 1)
    points_m = sample_skin(capsules, int(rng.integers(180, 300)), int(rng.integers(2**31)))
    return _measure_points(points_m, path_m, elbow_directions, times_s, rng)


def _measure_points(
    shapes_m: Floats, path_m: Floats, elbow_directions: Floats | None, times_s: Doubles, rng: np.random.Generator
) -> list[Floats]:
    """Place `shapes_m` (T, N, 3) on the path, add sensor errors, and cut any forearm as the detector does."""
    noise_m = (rng.random(shapes_m.shape, np.float32) - 0.5) * np.float32(
        rng.uniform(0, 0.0087) * np.array([1, 1, 1.8])
    )
    points_m = shapes_m + noise_m + (path_m + CAMERA_OFFSET_M)[:, None]
    if rng.random() < 0.3:
        points_m[:, :2, 2] += rng.uniform(0, 0.05, (len(points_m), 2))  # Flying pixels.
    clouds = list(points_m)
    if elbow_directions is not None:
        wrist_offsets_m = WRIST_M + rng.normal(0, 0.008) + sample_smooth_noise(times_s, rng)[:, 0] * 0.006
        clouds = list(map(cut_forearm, clouds, elbow_directions, wrist_offsets_m.tolist(), strict=True))
    if rng.random() < 0.35:  # One side of the hand drops out in some frames, as thin fingers and a shadowed wrist do.
        side = rng.normal(0, (0.5, 1, 0.7))
        for index in np.flatnonzero(rng.random(len(clouds)) < rng.uniform(0, 0.4)):
            projections = clouds[index] @ (side + rng.normal(0, 0.3, 3))
            limit = np.sort(projections)[int(len(projections) * rng.uniform(0.8, 1))]
            clouds[index] = clouds[index][projections <= limit]
    return clouds


def _sample_elbow_rotation(rng: np.random.Generator) -> Floats:
    """Return a rotation whose columns are the forearm's side, the direction of the elbow, and the forearm's front."""
    return create_rotation(np.array([rng.uniform(0, 65), 0, rng.normal(0, 18)]))


def _add_forearm(shapes_m: Floats, elbow_rotation: Floats, rng: np.random.Generator) -> Floats:
    """Add the visible half of a cylinder at the end of each shape that faces the elbow."""
    side, elbow_direction, front = elbow_rotation.T
    wrists_m = estimate_wrists(shapes_m, elbow_direction)[:, None]
    # A forearm that points away from the camera is foreshortened.
    point_count = int(FOREARM_POINT_COUNT * rng.uniform(0.5, 1) * max(elbow_direction[1], 0))
    lateral, axial = rng.random((2, len(shapes_m), point_count, 1), np.float32)
    lateral = 2 * lateral - 1
    cross_section = lateral * side + 0.7 * (0.8 - np.sqrt(1 - lateral * lateral)) * front
    forearm_m = wrists_m + axial * FOREARM_LENGTH_M * elbow_direction + rng.uniform(0.024, 0.036) * cross_section
    return np.concatenate([shapes_m, forearm_m], axis=1)
