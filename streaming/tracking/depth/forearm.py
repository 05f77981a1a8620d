"""Removal of the forearm from a hand's points."""

import numpy as np
from numba import njit

from handcue.streaming.core.frames import Floats

# The distance from an open hand's centroid to its wrist. A fist keeps a few centimetres of forearm.
WRIST_M = 0.07


@njit(cache=True, nogil=True)
def cut_forearm(points_m: Floats, elbow_direction: Floats | tuple[float, float, float], wrist_m: float) -> Floats:
    """Return the `points_m` (N, 3) that lie less than `wrist_m` along `elbow_direction` from their own centroid.

    A centroid barely moves when fingertips flicker, so this cut is steadier than one measured from the tip.
    """
    x, y, z = np.float32(elbow_direction[0]), np.float32(elbow_direction[1]), np.float32(elbow_direction[2])
    offsets_m = np.empty(len(points_m), np.float32)
    for index in range(len(offsets_m)):
        offsets_m[index] = points_m[index, 0] * x + points_m[index, 1] * y + points_m[index, 2] * z
    cut_m = np.inf
    for _ in range(6):
        count, total_m = 0, 0.0
        for offset_m in offsets_m:
            if offset_m < cut_m:
                count, total_m = count + 1, total_m + float(offset_m)
        cut_m = total_m / max(count, 1) + wrist_m
    kept_m, count = np.empty((len(offsets_m), 3), np.float32), 0
    for index in range(len(offsets_m)):
        if offsets_m[index] < cut_m:
            for axis in range(3):
                kept_m[count, axis] = points_m[index, axis]
            count += 1
    return kept_m[:count]
