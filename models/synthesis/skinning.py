"""A simulated skin around a hand's joints, and the points that a depth camera would measure on it."""

import math

import numpy as np
from numba import njit

from handcue.streaming.core.frames import Floats
from handcue.streaming.core.layouts import LAYOUTS

SKIN_LAYOUT = LAYOUTS["shrec22"]
CELL_SIZE_M = 0.004
GRID_SIZE = 80
# Each capsule's two joints in SKIN_LAYOUT, and its radius at each in millimetres.
_CAPSULES = np.array(
    [
        *((0, knuckle, 19, 12) for knuckle in (6, 10, 14, 18)),
        (2, 6, 15, 11),
        (6, 18, 11, 11),
        (2, 3, 18, 13),
        (3, 4, 12, 10),
        (4, 5, 10, 8.5),
        *(
            (knuckle + bone, knuckle + bone + 1, 10 - bone, 9 - 0.7 * bone)
            for knuckle in (6, 10, 14, 18)
            for bone in range(3)
        ),
    ]
)
_END_JOINTS = _CAPSULES[:, :2].astype(np.intp)
_RADII_M = (_CAPSULES[:, 2:] / 1000).astype(np.float32)


def build_skin(joints_m: Floats, rng: np.random.Generator) -> Floats:
    """Return capsules (T, C, 8) around `joints_m` (T, 22, 3), with one random thickness for the whole sequence.

    A capsule is x, y, z and radius at each of its two ends.
    """
    radii_m = _RADII_M * rng.uniform(0.75, 1.3) * rng.uniform(0.88, 1.12, _RADII_M.shape)
    ends = np.empty((len(joints_m), len(_END_JOINTS), 2, 4), np.float32)
    ends[..., :3], ends[..., 3] = joints_m[:, _END_JOINTS], radii_m
    return ends.reshape(len(joints_m), -1, 8)


@njit(cache=True, nogil=True, fastmath=True)
def sample_skin(capsules: Floats, point_count: int, seed: int) -> Floats:
    """Return points (T, point_count, 3) in random order on the visible surface of `capsules` (T, C, 8).

    The view is orthographic along +z, and covers GRID_SIZE cells around x = y = 0. Center the capsules first.
    """
    np.random.seed(seed)
    points_m = np.zeros((len(capsules), point_count, 3), np.float32)
    depth_m = np.empty((GRID_SIZE, GRID_SIZE), np.float32)
    cells = np.empty(GRID_SIZE * GRID_SIZE, np.int32)
    for frame in range(len(capsules)):
        depth_m[:] = 1e3
        for index in range(capsules.shape[1]):
            draw_capsule(depth_m, capsules[frame, index])
        cell_count = 0
        for row in range(GRID_SIZE):
            for column in range(GRID_SIZE):
                cells[cell_count] = row * GRID_SIZE + column
                cell_count += depth_m[row, column] < 1e2 and cell_count < len(cells) - 1
        for index in range(point_count if cell_count else 0):
            # A partial Fisher-Yates shuffle, which starts again if the surface has too few cells.
            slot = index % cell_count
            chosen = slot + int(np.random.random() * (cell_count - slot))
            cells[slot], cells[chosen] = cells[chosen], cells[slot]
            row, column = divmod(cells[slot], GRID_SIZE)
            points_m[frame, index, 0] = (column - GRID_SIZE / 2) * CELL_SIZE_M
            points_m[frame, index, 1] = (row - GRID_SIZE / 2) * CELL_SIZE_M
            points_m[frame, index, 2] = depth_m[row, column]
    return points_m


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def draw_capsule(depth_m: Floats, capsule: Floats) -> None:
    ax, ay, az, start_radius, bx, by, bz, end_radius = capsule
    dx, dy, margin = bx - ax, by - ay, max(start_radius, end_radius)
    inverse_length2 = 1 / (dx * dx + dy * dy + 1e-9)
    first_row = max(int((min(ay, by) - margin) / CELL_SIZE_M + GRID_SIZE / 2), 0)
    last_row = min(int((max(ay, by) + margin) / CELL_SIZE_M + GRID_SIZE / 2), GRID_SIZE - 1)
    first_column = max(int((min(ax, bx) - margin) / CELL_SIZE_M + GRID_SIZE / 2), 0)
    last_column = min(int((max(ax, bx) + margin) / CELL_SIZE_M + GRID_SIZE / 2), GRID_SIZE - 1)
    for row in range(first_row, last_row + 1):
        y = (row - GRID_SIZE / 2) * CELL_SIZE_M - ay
        for column in range(first_column, last_column + 1):
            x = (column - GRID_SIZE / 2) * CELL_SIZE_M - ax
            fraction = min(max((x * dx + y * dy) * inverse_length2, 0.0), 1.0)
            radius = start_radius + fraction * (end_radius - start_radius)
            height2 = radius * radius - (x - fraction * dx) ** 2 - (y - fraction * dy) ** 2
            if height2 > 0:
                depth_m[row, column] = min(depth_m[row, column], az + fraction * (bz - az) - math.sqrt(height2))
