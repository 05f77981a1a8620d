"""Renders capsules as a depth image with a stereo camera's errors.

A capsule is a row of eight numbers in metres: x, y, z and radius at each end.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from handcue.streaming.core.frames import Camera, Depth, Floats

Capsules = NDArray[np.float64]


class DepthRenderer:
    """`noise_m` is the depth error's deviation at one metre. It grows with the square of distance, as in stereo."""

    def __init__(
        self, camera: Camera, scenery: Capsules, wall_m: float, noise_m: float, rng: np.random.Generator
    ) -> None:
        self.camera, self._rng = camera, rng
        self._scenery = np.full((camera.height, camera.width), wall_m, np.float32)
        _draw_capsules(self._scenery, scenery, *camera.intrinsics)
        # Stereo errors are spatially correlated. Each frame takes a new window of one larger field.
        correlated_noise = np.kron(rng.standard_normal((camera.height // 2, camera.width // 2)), np.ones((4, 4)))
        self._noise = (0.8 * correlated_noise + 0.6 * rng.standard_normal(correlated_noise.shape)).astype(np.float32)
        self._noise_m = noise_m

    def capture(self, capsules: Capsules) -> Depth:
        depth_m = self._scenery.copy()
        _draw_capsules(depth_m, capsules, *self.camera.intrinsics)
        top, left = (int(self._rng.integers(side - 4)) for side in depth_m.shape)
        return _add_sensor_noise(depth_m, self._noise, top, left, self._noise_m, self.camera.depth_scale)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _draw_capsules(depth_m: Floats, capsules: Capsules, fx: float, fy: float, cx: float, cy: float) -> None:
    height, width = depth_m.shape
    for index in range(len(capsules)):
        ax, ay, az, ar = capsules[index, 0], capsules[index, 1], capsules[index, 2], capsules[index, 3]
        bx, by, bz, br = capsules[index, 4], capsules[index, 5], capsules[index, 6], capsules[index, 7]
        if min(az - ar, bz - br) < 0.02:
            continue
        margin = 1.6 * max(ar / (az - ar), br / (bz - br))
        left, right = (min(ax / az, bx / bz) - margin) * fx + cx, (max(ax / az, bx / bz) + margin) * fx + cx
        top, bottom = (min(ay / az, by / bz) - margin) * fy + cy, (max(ay / az, by / bz) + margin) * fy + cy
        dx, dy, dz = bx - ax, by - ay, bz - az
        length2, along = dx * dx + dy * dy + dz * dz, ax * dx + ay * dy + az * dz
        first = max(int(left), 0)
        for row in range(max(int(top), 0), min(int(bottom) + 2, height)):
            span_m = depth_m[row, first : max(min(int(right) + 2, width), 0)]
            for offset in range(len(span_m)):
                u, v = (first + offset - cx) / fx, (row - cy) / fy
                ray2, ray_a, ray_d = u * u + v * v + 1, u * ax + v * ay + az, u * dx + v * dy + dz
                # The ray meets the sphere at the axis's closest point to it.
                t = min(max((ray_a * ray_d - along * ray2) / (length2 * ray2 - ray_d * ray_d + 1e-12), 0.0), 1.0)
                x, y, z, radius = ax + t * dx, ay + t * dy, az + t * dz, ar + t * (br - ar)
                middle = (ray_a + t * ray_d) / ray2
                inside = middle * middle - (x * x + y * y + z * z - radius * radius) / ray2
                span_m[offset] = min(span_m[offset], middle - math.sqrt(abs(inside))) if inside > 0 else span_m[offset]


@njit(cache=True, nogil=True)
def _add_sensor_noise(depth_m: Floats, noise: Floats, top: int, left: int, noise_m: float, depth_scale: float) -> Depth:
    height, width = depth_m.shape
    depth = np.empty((height, width), np.uint16)
    # All in float32 and without branches, so that the loop is vectorised.
    deviation, scale, zero, half = np.float32(noise_m), np.float32(1 / depth_scale), np.float32(0), np.float32(0.5)
    for row in range(height):
        depth[row, 0] = depth[row, 1] = 0
        row_m, left_row_m, samples, output_row = depth_m[row, 2:], depth_m[row], noise[top + row, left:], depth[row, 2:]
        for column in range(width - 2):
            z, sample, step = row_m[column], samples[column], left_row_m[column] - row_m[column]
            # An edge gives a flying pixel between its two sides, or no reading.
            flying = z + step * sample * half if (sample > 0) & (sample < 2) else zero
            z = flying if abs(step) > np.float32(0.04) else z
            units = (z + sample * deviation * z * z) * scale
            output_row[column] = np.int32(
                units if (sample > np.float32(-2.6)) & (units > 0) & (units < 65535) else zero
            )
    return depth
