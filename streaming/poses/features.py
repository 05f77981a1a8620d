"""The inputs of the pose networks. Training and serving both compute them here."""

import math

import numpy as np
from numba import njit

from handcue.streaming.core.frames import Floats
from handcue.streaming.core.layouts import LAYOUTS

# The joints that every hand layout has: the wrist, three of the thumb, and four of each other finger.
FEATURE_LAYOUT = LAYOUTS["leap20"]
_PARENTS = FEATURE_LAYOUT.parents
_WRIST, _THUMB_BASE, _THUMB_TIP, _INDEX_KNUCKLE, _MIDDLE_KNUCKLE, _LITTLE_KNUCKLE = 0, 1, 3, 4, 8, 16
JOINT_FEATURE_COUNT = math.comb(len(_PARENTS), 2) + 6

IMAGE_SIZE = 32
PIXEL_SIZE_M = 0.0075
MAX_DEPTH_OFFSET_M = 0.08


@njit(cache=True, nogil=True, error_model="numpy")
def compute_joint_features(joints_m: Floats, is_shrec22: bool) -> Floats:
    """Return the features (JOINT_FEATURE_COUNT,) of `joints_m` (20, 3) in FEATURE_LAYOUT.

    They are the distances between all joint pairs, in mean bone lengths, then five orientation features: |x|, y and
    |z| of the thumb's direction, y of the palm's axis, and |z| of its normal. None depends on size or handedness.
    The last is `is_shrec22`, the joints' original layout, because that layout's tracker curls fingers too little.
    """
    features = np.empty(JOINT_FEATURE_COUNT, np.float32)
    pair_count, bone_length_sum_m = 0, 1e-9
    for joint in range(len(_PARENTS)):
        for other in range(joint):
            squared_distance = 0.0
            for axis in range(3):
                squared_distance += (joints_m[joint, axis] - joints_m[other, axis]) ** 2
            features[pair_count] = math.sqrt(squared_distance)
            if other == _PARENTS[joint]:
                bone_length_sum_m += features[pair_count]
            pair_count += 1
    features[:pair_count] *= (len(_PARENTS) - 1) / bone_length_sum_m
    thumb = _normalize_vector(joints_m[_THUMB_TIP] - joints_m[_THUMB_BASE])
    palm_axis = _normalize_vector(joints_m[_MIDDLE_KNUCKLE] - joints_m[_WRIST])
    palm_normal = _normalize_vector(np.cross(palm_axis, joints_m[_INDEX_KNUCKLE] - joints_m[_LITTLE_KNUCKLE]))
    features[pair_count:-1] = abs(thumb[0]), thumb[1], abs(thumb[2]), palm_axis[1], abs(palm_normal[2])
    features[-1] = is_shrec22
    return features


@njit(cache=True, nogil=True)
def _normalize_vector(vector: Floats) -> Floats:
    return vector / np.float32(math.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2) + 1e-9)


@njit(cache=True, nogil=True, error_model="numpy")
def rasterize_points(points_m: Floats, centre_m: Floats) -> Floats:
    """Return an image (2, IMAGE_SIZE, IMAGE_SIZE) of `points_m` (N, 3), which are relative to `centre_m` (3,).

    The view is orthographic along the ray from the camera to `centre_m`, so a hand looks the same anywhere in the field
    of view. Channel 0 is the coverage from 0 to 1, and channel 1 is the coverage times the scaled depth offset.
    """
    x, y, z = centre_m
    yaw, pitch = math.atan2(x, z), math.atan2(y, math.hypot(x, z))
    cos_yaw, sin_yaw, cos_pitch, sin_pitch = math.cos(yaw), math.sin(yaw), math.cos(pitch), math.sin(pitch)
    image = np.zeros((2, IMAGE_SIZE, IMAGE_SIZE), np.float32)
    for index in range(len(points_m)):
        x, y, z = points_m[index, 0], points_m[index, 1], points_m[index, 2]
        forward_m = x * sin_yaw + z * cos_yaw
        column = (x * cos_yaw - z * sin_yaw) / PIXEL_SIZE_M + (IMAGE_SIZE - 1) / 2
        row = (y * cos_pitch - forward_m * sin_pitch) / PIXEL_SIZE_M + (IMAGE_SIZE - 1) / 2
        if not (0 <= column < IMAGE_SIZE - 1 and 0 <= row < IMAGE_SIZE - 1):
            continue
        offset_m = min(max(y * sin_pitch + forward_m * cos_pitch, -MAX_DEPTH_OFFSET_M), MAX_DEPTH_OFFSET_M)
        for pixel_row in (int(row), int(row) + 1):
            for pixel_column in (int(column), int(column) + 1):
                weight = (1 - abs(row - pixel_row)) * (1 - abs(column - pixel_column))
                image[0, pixel_row, pixel_column] += weight
                image[1, pixel_row, pixel_column] += weight * offset_m
    # Coverage saturates at a fraction of the mean weight around a point, which hides the sampling density.
    saturation_weight = 0.75 * np.square(image[0]).sum() / image[0].sum()
    for pixel_row in range(IMAGE_SIZE):
        for pixel_column in range(IMAGE_SIZE):
            weight_sum = image[0, pixel_row, pixel_column]
            if weight_sum > 0:
                coverage = min(weight_sum / saturation_weight, 1.0)
                image[0, pixel_row, pixel_column] = coverage
                image[1, pixel_row, pixel_column] *= 3 * coverage / (weight_sum * MAX_DEPTH_OFFSET_M)
    return image
