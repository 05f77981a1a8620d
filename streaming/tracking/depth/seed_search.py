"""The search of a whole depth image for seed points, from which limbs are segmented."""

import numpy as np
from numba import njit

from handcue.streaming.core.frames import Depth, Floats
from handcue.streaming.tracking.depth.projection import ProjectionParameters

MIN_DEPTH_M = 0.05
# A cell has moved if it is this much nearer than every cell around it was in the previous overview.
MOTION_THRESHOLD_M = 0.03
# The radius of a ring slightly wider than a palm, and how far behind a seed the ring's samples must lie.
RING_RADIUS_M, RING_CLEARANCE_M = 0.085, 0.045
# How far a body extends from its hanging hand, shoulder or head.
BODY_RADIUS_M = 0.5
_RING_AXES = ((1.0, 0.0), (0.0, 1.0), (0.707, 0.707), (0.707, -0.707))


def downsample_depth(depth: Depth, projection: ProjectionParameters) -> Depth:
    """Return the overview image."""
    return depth[:: projection.overview_stride, :: projection.overview_stride].copy()


@njit(cache=True, nogil=True, error_model="numpy")
def find_seed_points(
    depth: Depth, overview: Depth, previous_overview: Depth, projection: ProjectionParameters, max_depth_m: float
) -> Floats:
    """Return points (N, 3) near the ends of narrow objects that stand in front of their background.

    Unless `previous_overview` is empty, only points that have moved since then are returned.
    """
    stride, threshold = projection.overview_stride, MOTION_THRESHOLD_M / projection.depth_scale
    seeds_m, seed_count = np.empty((overview.size, 3), np.float32), 0
    for row in range(overview.shape[0]):
        for column in range(overview.shape[1]):
            z = overview[row, column] * projection.depth_scale
            if (
                MIN_DEPTH_M < z < max_depth_m
                and _has_moved(previous_overview, row, column, overview[row, column] + threshold)
                and _is_near_limb_end(depth, row * stride, column * stride, z, projection)
                and _is_solid(depth, row * stride, column * stride, max(1, stride // 3), projection.depth_scale)
            ):
                seeds_m[seed_count, 0] = (column * stride - projection.cx) * z / projection.fx
                seeds_m[seed_count, 1] = (row * stride - projection.cy) * z / projection.fy
                seeds_m[seed_count, 2] = z
                seed_count += 1
    return seeds_m[:seed_count]


@njit(cache=True, nogil=True, error_model="numpy")
def measure_moved_area(
    overview: Depth, previous_overview: Depth, projection: ProjectionParameters, centre_m: tuple[float, float, float]
) -> float:
    """Return the area in square metres that has moved, within BODY_RADIUS_M of the vertical through `centre_m`."""
    stride, threshold = projection.overview_stride, MOTION_THRESHOLD_M / projection.depth_scale
    area_m2 = 0.0
    for row in range(previous_overview.shape[0]):
        for column in range(previous_overview.shape[1]):
            z = overview[row, column] * projection.depth_scale
            x = (column * stride - projection.cx) * z / projection.fx - centre_m[0]
            y = (row * stride - projection.cy) * z / projection.fy - centre_m[1]
            forward_m = (z - centre_m[2]) * projection.gravity_y - y * projection.gravity_z
            is_near = x * x + forward_m * forward_m < BODY_RADIUS_M**2
            if is_near and _has_moved(previous_overview, row, column, overview[row, column] + threshold):
                area_m2 += (stride * z) ** 2 / (projection.fx * projection.fy)
    return area_m2


@njit(inline="always")
def _has_moved(previous_overview: Depth, row: int, column: int, max_reading: float) -> bool:
    for other_row in range(max(row - 1, 0), min(row + 2, previous_overview.shape[0])):
        for other_column in range(max(column - 1, 0), min(column + 2, previous_overview.shape[1])):
            if 0 < previous_overview[other_row, other_column] < max_reading:
                return False
    return True


@njit(inline="always")
def _is_near_limb_end(depth: Depth, row: int, column: int, z: float, projection: ProjectionParameters) -> bool:
    """Return whether most of a ring around the pixel is clear, and no object crosses the ring from side to side."""
    radius_px, max_reading = RING_RADIUS_M * projection.fx / z, (z + RING_CLEARANCE_M) / projection.depth_scale
    blocked_count = 0
    for axis_x, axis_y in _RING_AXES:
        side_count = 0
        for offset_px in (radius_px, -radius_px):
            ring_row, ring_column = int(row + axis_y * offset_px), int(column + axis_x * offset_px)
            if 0 <= ring_row < depth.shape[0] and 0 <= ring_column < depth.shape[1]:
                side_count += 0 < depth[ring_row, ring_column] < max_reading
        blocked_count += side_count
        if side_count == 2 or blocked_count > 3:
            return False
    return True


@njit(inline="always")
def _is_solid(depth: Depth, row: int, column: int, stride: int, depth_scale: float) -> bool:
    """Return whether three of the eight surrounding cells have the pixel's depth, unlike those of a flying pixel."""
    reading = float(depth[row, column])
    tolerance, match_count = (0.012 + 0.008 * (reading * depth_scale) ** 2) / depth_scale, -1
    for other_row in range(row - stride, row + stride + 1, stride):
        for other_column in range(column - stride, column + stride + 1, stride):
            if 0 <= other_row < depth.shape[0] and 0 <= other_column < depth.shape[1]:
                match_count += abs(depth[other_row, other_column] - reading) < tolerance
    return match_count >= 3
