"""Conversion of a hand's or body's points to the model's input, for training and serving."""

import numpy as np
from numba import njit

from handcue.streaming.core.frames import Floats
from handcue.streaming.core.preprocessing_config import Preprocessing, Region
from handcue.streaming.core.tracked_frame import CenteredPoints as CenteredPoints

MIN_POINTS = 8
# The number of points that cropping keeps, from which the model's points are selected.
CANDIDATES = 256
BODY_CANDIDATES = 2048
HAND_RADIUS_M = 0.14
# Cropping discards the points that lie more than this behind the mean, FOREGROUND_ROUND_COUNT times. It then moves a
# sphere of HAND_RADIUS_M to the mean of the points inside it, SPHERE_ROUND_COUNT times.
FOREGROUND_DEPTH_M, FOREGROUND_ROUND_COUNT, SPHERE_ROUND_COUNT = 0.05, 4, 3
# A point with a larger coordinate is a sensor fault.
MAX_COORDINATE_M = 20.0


def crop_hand(points_m: Floats) -> CenteredPoints | None:
    """Return at most CANDIDATES points of the nearest cluster, without the background that a bounding box includes."""
    cropped_m, centre_m = _crop_nearest_cluster(points_m)
    return CenteredPoints(cropped_m, centre_m) if len(cropped_m) >= MIN_POINTS else None


def crop_points(points_m: Floats, region: Region) -> CenteredPoints | None:
    """Return at most CANDIDATES centred points. Those of a body are spread evenly, or its arms would get too few."""
    if region == "hand":
        return crop_hand(points_m)
    valid_m = points_m[(np.abs(points_m) < MAX_COORDINATE_M).all(1) & (points_m[:, 2] > 0)]
    if len(valid_m) < MIN_POINTS:
        return None
    if len(valid_m) > CANDIDATES:
        valid_m = _sample_farthest_points(_sample_uniformly(valid_m, min(len(valid_m), BODY_CANDIDATES)), CANDIDATES)
    return CenteredPoints(valid_m - valid_m.mean(0), valid_m.mean(0))


def downsample_points(points_m: Floats, preprocessing: Preprocessing) -> Floats:
    """Return `preprocessing.points` of the centred `points_m`. In farthest-point order, each prefix covers the hand."""
    sample = _sample_farthest_points if preprocessing.sampling == "farthest" else _sample_uniformly
    return sample(points_m, preprocessing.points)


def sample_points(points_m: Floats, preprocessing: Preprocessing) -> CenteredPoints | None:
    hand = crop_points(points_m, preprocessing.region)
    return hand and CenteredPoints(downsample_points(hand.points_m, preprocessing), hand.centre_m)


def compute_motion_features(displacement_m: Floats, elapsed_s: Floats) -> Floats:
    """Return the model's second input (..., 4): the centre's velocity, and `elapsed_s` (..., 1) since the last step."""
    return np.concatenate([displacement_m / elapsed_s, elapsed_s], axis=-1)


def _sample_uniformly(points_m: Floats, count: int) -> Floats:
    return points_m[np.arange(count) * len(points_m) // count]


@njit(cache=True, nogil=True, error_model="numpy")
def _crop_nearest_cluster(points_m: Floats) -> tuple[Floats, Floats]:
    """Return the cluster's points relative to its centre, and that centre."""
    centre_m, kept_indices = np.zeros(3, np.float32), np.empty(len(points_m), np.uint32)
    count, max_z, round_index = 0, MAX_COORDINATE_M, 0
    while round_index < FOREGROUND_ROUND_COUNT + SPHERE_ROUND_COUNT:
        is_sphere_round, previous_count = round_index >= FOREGROUND_ROUND_COUNT, count
        centre_x, centre_y, centre_z = centre_m[0], centre_m[1], centre_m[2]
        count, sum_x, sum_y, sum_z = 0, 0.0, 0.0, 0.0
        for index in range(len(points_m)):
            x, y, z = points_m[index, 0], points_m[index, 1], points_m[index, 2]
            if is_sphere_round:
                is_kept = (x - centre_x) ** 2 + (y - centre_y) ** 2 + (z - centre_z) ** 2 < HAND_RADIUS_M**2
            else:
                is_kept = z < max_z and abs(x) < MAX_COORDINATE_M and abs(y) < MAX_COORDINATE_M
            if is_kept and z > 0:
                kept_indices[count] = index
                count, sum_x, sum_y, sum_z = count + 1, sum_x + x, sum_y + y, sum_z + z
        if count == 0:
            break
        centre_m[0], centre_m[1], centre_m[2] = sum_x / count, sum_y / count, sum_z / count
        max_z, round_index = centre_m[2] + FOREGROUND_DEPTH_M, round_index + 1
        # A round that leaves the centre unchanged would be repeated exactly by the later rounds of its kind.
        if count == previous_count and (centre_m[0], centre_m[1], centre_m[2]) == (centre_x, centre_y, centre_z):
            round_index = FOREGROUND_ROUND_COUNT + SPHERE_ROUND_COUNT * is_sphere_round
    cropped_m = np.empty((min(count, CANDIDATES), 3), np.float32)
    for index in range(len(cropped_m)):
        source_index = kept_indices[index * count // CANDIDATES if count > CANDIDATES else index]
        for axis in range(3):
            cropped_m[index, axis] = points_m[source_index, axis] - centre_m[axis]
    return cropped_m, centre_m


@njit(cache=True, nogil=True)
def _sample_farthest_points(points_m: Floats, count: int) -> Floats:
    """Start with the point farthest from the origin, and repeatedly add the one farthest from all selected points."""
    xs, ys, zs, distances2 = np.empty((4, len(points_m)), np.float32)
    # Non-negative floats sort as their bits do, and LLVM vectorizes a maximum of integers, but not one of floats.
    distance_bits = distances2.view(np.int32)
    for index in range(len(xs)):
        xs[index], ys[index], zs[index] = points_m[index, 0], points_m[index, 1], points_m[index, 2]
        distances2[index] = xs[index] * xs[index] + ys[index] * ys[index] + zs[index] * zs[index]
    sampled_m = np.empty((count, 3), np.float32)
    for sample_index in range(count):
        max_bits, farthest = np.int32(0), np.int32(len(xs) - 1)
        for index in range(len(xs)):
            max_bits = max(max_bits, distance_bits[index])
        for index in range(len(xs)):
            farthest = min(farthest, np.int32(index if distance_bits[index] == max_bits else len(xs)))
        x, y, z = xs[farthest], ys[farthest], zs[farthest]
        sampled_m[sample_index, 0], sampled_m[sample_index, 1], sampled_m[sample_index, 2] = x, y, z
        if sample_index == 0:
            distances2[:] = np.inf
        for index in range(len(xs)):
            dx, dy, dz = xs[index] - x, ys[index] - y, zs[index] - z
            distances2[index] = min(distances2[index], dx * dx + dy * dy + dz * dz)
    return sampled_m
