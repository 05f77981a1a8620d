"""Segmentation of the end of a limb by flood fill, on a grid whose cells have a fixed size in metres.

The kernels that call each other share this file, because Numba's cache does not notice changes in another file.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from handcue.streaming.core.frames import Depth, Floats
from handcue.streaming.tracking.association import Vector
from handcue.streaming.tracking.depth.forearm import WRIST_M, cut_forearm
from handcue.streaming.tracking.depth.projection import ProjectionParameters
from handcue.streaming.tracking.point_sampling import HAND_RADIUS_M, MIN_POINTS

# Distances from a hand's centre: a disc wider than a palm, the fingertips, and the limit of the flood fill.
PALM_RADIUS_M, FINGER_RADIUS_M, FILL_RADIUS_M = 0.075, 0.125, 0.2
SQUARE_CM = 1e-4
NO_DIRECTION: Vector = (0.0, 0.0, 0.0)
MIN_DEPTH_M = 0.05
# The longest step of the flood fill, which crosses holes and the shadows of fingers, and so the window's padding.
_LONG_STEP = 3
_AVAILABLE, _FILLED = 1, 2

# The row and column (K, 2) of cells in a window, row by row.
_Cells = NDArray[np.int32]


class FillSettings(NamedTuple):
    cell_size_m: float
    max_step_m: float
    """A larger difference in depth between two cells is an edge."""
    max_behind_m: float
    """Cells this far behind the centre are left out."""
    hole_depth_m: float = 0.0
    """The depth given to cells that have no reading."""


class HandCandidate(NamedTuple):
    """The end of a limb, without its forearm."""

    points_m: Floats
    centre_m: Vector
    elbow_direction: Vector
    """A unit vector, or NO_DIRECTION if no forearm is visible."""
    area_m2: float
    limb_area_m2: float
    """The connected area beyond FINGER_RADIUS_M: small for a forearm, and large for a chest or a desk."""
    palm_coverage: float
    """The covered share of a disc of PALM_RADIUS_M. A face covers all of it."""
    occluded_share: float
    """The share of the outline that borders on something at least as near, so that it is no true edge."""
    min_depth_m: float
    cut_length_m: float
    """The length of the outline that lies at `min_depth_m` and borders on a hole."""
    is_open_ended: bool
    """The surface continues past the image's border, or on both sides like the edge of a desk."""


class _Window(NamedTuple):
    """The part of the grid that the flood fill can reach, padded by _LONG_STEP cells."""

    depths_m: Floats
    ray_xs: Floats
    ray_ys: Floats
    top: int
    left: int
    stride: int


@njit(cache=True, nogil=True, error_model="numpy")
def segment_limb_end(
    depth: Depth, projection: ProjectionParameters, start_m: Vector, elbow_direction: Vector, settings: FillSettings
) -> HandCandidate | None:
    """Move from `start_m`, near a limb, to the limb's end. Return None if there is no surface near `start_m`."""
    centre_m = start_m
    for iteration in range(5):
        if centre_m[2] < MIN_DEPTH_M:
            break
        window = _sample_window(depth, projection, centre_m, settings)
        labels = _label_available_cells(window, centre_m, settings.max_behind_m)
        cells = _flood_fill_surface(window, labels, centre_m, settings.max_step_m)
        candidate = _measure_surface(depth, projection, window, labels, cells, centre_m, elbow_direction)
        if len(candidate.points_m) == 0:
            break
        if iteration == 4 or _compute_length(_subtract(candidate.centre_m, centre_m)) < 0.012:
            return candidate
        centre_m, elbow_direction = candidate.centre_m, candidate.elbow_direction
    return None


@njit(error_model="numpy")
def _sample_window(depth: Depth, projection: ProjectionParameters, centre_m: Vector, settings: FillSettings) -> _Window:
    stride = max(1, round(settings.cell_size_m * projection.fx / centre_m[2]))
    height, width = (depth.shape[0] - 1) // stride + 1, (depth.shape[1] - 1) // stride + 1
    left, ray_xs = _select_rays(width, stride, projection.cx, projection.fx, centre_m[0], centre_m[2])
    top, ray_ys = _select_rays(height, stride, projection.cy, projection.fy, centre_m[1], centre_m[2])
    depths_m, depth_scale = np.zeros((len(ray_ys), len(ray_xs)), np.float32), np.float32(projection.depth_scale)
    first_column, end_column = max(left, 0), min(left + len(ray_xs), width)
    for row in range(max(top, 0), min(top + len(ray_ys), height)):
        source, target = depth[row * stride, first_column * stride :], depths_m[row - top, first_column - left :]
        for index in range(end_column - first_column):
            reading = source[np.uint64(index * stride)]
            target[index] = reading * depth_scale if reading else np.float32(settings.hole_depth_m)
    return _Window(depths_m, ray_xs, ray_ys, top, left, stride)


@njit(error_model="numpy")
def _select_rays(
    cell_count: int, stride: int, principal_px: float, focal_px: float, offset_m: float, depth_m: float
) -> tuple[int, Floats]:
    """Return the first index and the slopes of the rays, along one axis, that meet the fill's sphere, with padding."""
    first, end = cell_count, 0
    for index in range(cell_count):
        slope = (index * stride - principal_px) / focal_px
        if (slope * depth_m - offset_m) ** 2 < FILL_RADIUS_M**2 * (1 + slope**2):
            first, end = min(first, index), index + 1
    slopes = np.empty(max(end - first, 0) + 2 * _LONG_STEP, np.float32)
    for index in range(len(slopes)):
        slopes[index] = ((first - _LONG_STEP + index) * stride - principal_px) / focal_px
    return first - _LONG_STEP, slopes


@njit(error_model="numpy")
def _label_available_cells(window: _Window, centre_m: Vector, max_behind_m: float) -> NDArray[np.uint8]:
    """Label the cells in the fill's sphere that have three neighbours at their depth, unlike a flying pixel.

    The inner loop is in float32 and has no branches, so that it is vectorized.
    """
    depths_m = window.depths_m
    labels = np.zeros(depths_m.shape, np.uint8)
    x0, y0, z0 = np.float32(centre_m[0]), np.float32(centre_m[1]), np.float32(centre_m[2])
    max_z, max_distance2 = np.float32(z0 + max_behind_m), np.float32(FILL_RADIUS_M**2)
    ray_xs = window.ray_xs[_LONG_STEP:]
    for row in range(_LONG_STEP, len(depths_m) - _LONG_STEP):
        above, middle = depths_m[row - 1, _LONG_STEP - 1 :], depths_m[row, _LONG_STEP - 1 :]
        below, row_labels, ray_y = depths_m[row + 1, _LONG_STEP - 1 :], labels[row, _LONG_STEP:], window.ray_ys[row]
        for index in range(len(ray_xs) - _LONG_STEP):
            z = middle[index + 1]
            tolerance_m, match_count = np.float32(0.012) + np.float32(0.008) * z * z, np.int32(0)
            for offset in range(3):
                match_count = np.int32(match_count + (abs(above[index + offset] - z) < tolerance_m))
                match_count = np.int32(match_count + (abs(middle[index + offset] - z) < tolerance_m))
                match_count = np.int32(match_count + (abs(below[index + offset] - z) < tolerance_m))
            dx, dy, dz = ray_xs[index] * z - x0, ray_y * z - y0, z - z0
            is_in_sphere = dx * dx + dy * dy + dz * dz < max_distance2
            row_labels[index] = (match_count > 3) & (z > 0) & (z < max_z) & is_in_sphere
    return labels


@njit(error_model="numpy")
def _flood_fill_surface(window: _Window, labels: NDArray[np.uint8], centre_m: Vector, max_step_m: float) -> _Cells:
    """Label the surface nearest to `centre_m` as _FILLED, and return its cells."""
    (height, width), (x0, y0, z0) = labels.shape, centre_m
    seed, min_distance2 = -1, HAND_RADIUS_M**2
    for row in range(_LONG_STEP, height - _LONG_STEP, 2):
        for column in range(_LONG_STEP, width - _LONG_STEP, 2):
            if labels[row, column]:
                z = window.depths_m[row, column]
                # Distance behind counts double, because a face or chest is there when the hand has moved aside.
                distance2 = (window.ray_xs[column] * z - x0) ** 2 + (window.ray_ys[row] * z - y0) ** 2
                distance2 += (z - z0) ** 2 * (2 if z > z0 else 1)
                if distance2 < min_distance2:
                    seed, min_distance2 = row * width + column, distance2
    if seed < 0:
        return np.empty((0, 2), np.int32)
    flat_labels, flat_depths_m = labels.reshape(-1), window.depths_m.reshape(-1)
    queue, queue_length, next_index = np.empty(labels.size, np.int32), 1, 0
    queue[0], flat_labels[seed] = seed, _FILLED
    while next_index < queue_length:
        cell, next_index = queue[next_index], next_index + 1
        cell_z = flat_depths_m[np.uint64(cell)]
        for step in (1, -1, width, -width, _LONG_STEP, -_LONG_STEP, _LONG_STEP * width, -_LONG_STEP * width):
            neighbour = np.uint64(cell + step)
            if flat_labels[neighbour] != _AVAILABLE:
                continue
            z = flat_depths_m[neighbour]
            if abs(z - cell_z) >= max_step_m:
                # Fingers that point at the camera have an edge all round, yet belong to the palm behind them.
                row, column = divmod(cell + step, width)
                distance2 = (window.ray_xs[column] * z - x0) ** 2 + (window.ray_ys[row] * z - y0) ** 2 + (z - z0) ** 2
                if distance2 >= 0.1**2 or z >= z0 + 1.5 * max_step_m:
                    continue
            flat_labels[neighbour], queue[queue_length] = _FILLED, neighbour
            queue_length += 1
    cells, cell_count = np.empty((queue_length + 1, 2), np.int32), 0
    for row in range(queue[:queue_length].min() // width, queue[:queue_length].max() // width + 1):
        for column in range(width):
            cells[np.uint64(cell_count), 0], cells[np.uint64(cell_count), 1] = row, column
            cell_count += labels[row, column] == _FILLED
    return cells[:cell_count]


@njit(error_model="numpy")
def _measure_surface(
    depth: Depth,
    projection: ProjectionParameters,
    window: _Window,
    labels: NDArray[np.uint8],
    cells: _Cells,
    centre_m: Vector,
    elbow_direction: Vector,
) -> HandCandidate:
    """Describe the filled surface. The candidate has no points if fewer than MIN_POINTS lie near `centre_m`."""
    x0, y0, z0 = centre_m
    points_m, point_count = np.empty((len(cells), 3), np.float32), 0
    limb_sum_m = border_sum_m = NO_DIRECTION
    limb_count = border_count = palm_count = 0
    min_depth_m, (depths_m, ray_xs, ray_ys, top, left, stride) = math.inf, window
    for index in range(len(cells)):
        row, column = np.uint32(cells[index, 0]), np.uint32(cells[index, 1])
        z = np.float64(depths_m[row, column])
        x, y = ray_xs[column] * z, ray_ys[row] * z
        distance2 = (x - x0) ** 2 + (y - y0) ** 2 + (z - z0) ** 2
        if distance2 > FINGER_RADIUS_M**2:
            limb_sum_m, limb_count = _add(limb_sum_m, (x, y, z)), limb_count + 1
        if distance2 < HAND_RADIUS_M**2:
            points_m[point_count, 0], points_m[point_count, 1], points_m[point_count, 2] = x, y, z
            point_count, min_depth_m = point_count + 1, min(min_depth_m, z)
            palm_count += (x * z0 - x0 * z) ** 2 + (y * z0 - y0 * z) ** 2 < (PALM_RADIUS_M * z0) ** 2
            if _is_on_border(depth, int(top + row) * stride, int(left + column) * stride, stride):
                border_sum_m, border_count = _add(border_sum_m, (x, y, z)), border_count + 1
    points_m = points_m[: point_count if point_count >= MIN_POINTS else 0]
    cell_area_m2 = (window.stride * z0) ** 2 / (projection.fx * projection.fy)
    limb_area_m2 = limb_count * cell_area_m2
    limb_offset_m = _subtract(_scale(limb_sum_m, 1 / max(limb_count, 1)), centre_m)
    limb_distance_m = _compute_length(limb_offset_m)
    # A sphere on the forearm has limb on both sides, which gives no direction.
    is_one_sided = limb_distance_m > 0.08 and _dot(limb_offset_m, elbow_direction) > -0.3 * limb_distance_m
    if limb_area_m2 > 10 * SQUARE_CM and is_one_sided:
        elbow_direction = _scale(limb_offset_m, 1 / limb_distance_m)
    if elbow_direction != NO_DIRECTION:
        points_m = cut_forearm(points_m, elbow_direction, WRIST_M)
    mean_m = NO_DIRECTION
    for index in range(len(points_m)):
        mean_m = _add(mean_m, (points_m[index, 0], points_m[index, 1], points_m[index, 2]))
    mean_m = _scale(mean_m, 1 / max(len(points_m), 1))
    is_border_at_wrist = _dot(_subtract(_scale(border_sum_m, 1 / max(border_count, 1)), mean_m), elbow_direction) > 0.03
    occluded_share, cut_count = _measure_outline(window, labels, cells, centre_m, min_depth_m)
    return HandCandidate(
        points_m,
        mean_m,
        elbow_direction,
        len(points_m) * cell_area_m2,
        limb_area_m2,
        palm_count * cell_area_m2 / (math.pi * PALM_RADIUS_M**2),
        occluded_share,
        min_depth_m,
        cut_count * math.sqrt(cell_area_m2),
        (border_count > 0 and not is_border_at_wrist) or (limb_area_m2 > 25 * SQUARE_CM and not is_one_sided),
    )


@njit(error_model="numpy")
def _measure_outline(
    window: _Window, labels: NDArray[np.uint8], cells: _Cells, centre_m: Vector, min_depth_m: float
) -> tuple[float, int]:
    """Return the hand's `occluded_share`, and its `cut_length_m` in cells."""
    (x0, y0, z0), width = centre_m, labels.shape[1]
    flat_labels, flat_depths_m = labels.reshape(-1), window.depths_m.reshape(-1)
    outline_count = occluded_count = cut_count = 0
    for index in range(len(cells)):
        row, column = cells[index, 0], cells[index, 1]
        cell = row * width + column
        for step in (1, -1, width, -width):
            far_cell = np.uint64(cell + _LONG_STEP * step)
            if flat_labels[np.uint64(cell + step)] == _FILLED or flat_labels[far_cell] == _FILLED:
                continue
            z, far_z = flat_depths_m[cell], flat_depths_m[far_cell]
            x, y = window.ray_xs[column] * z, window.ray_ys[row] * z
            if (x - x0) ** 2 + (y - y0) ** 2 + (z - z0) ** 2 < HAND_RADIUS_M**2:
                outline_count, occluded_count = outline_count + 1, occluded_count + (0 < far_z < z + 0.01)
                cut_count += far_z == 0 and z < min_depth_m + 0.005
    return occluded_count / max(outline_count, 1), cut_count


@njit(error_model="numpy")
def _is_on_border(depth: Depth, row: int, column: int, stride: int) -> bool:
    """A stereo camera has no readings in a band along one side of its image, so the edge of that band counts too."""
    height, width = depth.shape
    side, outward = (0, column - stride) if 2 * column < width else (width - 1, column + stride)
    if row == 0 or row + stride >= height or not 0 <= outward < width:
        return True
    return bool(abs(column - side) < 0.1 * width and depth[row, outward] == 0 and depth[row, side] == 0)


@njit(inline="always")
def _add(first: Vector, second: Vector) -> Vector:
    return first[0] + second[0], first[1] + second[1], first[2] + second[2]


@njit(inline="always")
def _subtract(first: Vector, second: Vector) -> Vector:
    return first[0] - second[0], first[1] - second[1], first[2] - second[2]


@njit(inline="always")
def _scale(vector: Vector, factor: float) -> Vector:
    return vector[0] * factor, vector[1] * factor, vector[2] * factor


@njit(inline="always")
def _dot(first: Vector, second: Vector) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@njit(inline="always")
def _compute_length(vector: Vector) -> float:
    return math.sqrt(_dot(vector, vector))
