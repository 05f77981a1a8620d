"""The transform from a camera's own coordinates to levelled coordinates: mirror, then rotate, then tilt.

Levelled coordinates have y along gravity and z horizontal. Points and joints are unmirrored when their frame is
created, and the points of a depth image by `Camera.correct_points`.
"""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import Camera, Depth, DepthFrame, Floats, mirror_points
from handcue.streaming.core.zone import HandState, Zone

_QUARTER_TURN = np.array([(0, -1, 0), (1, 0, 0), (0, 0, 1)], np.float32)


class CameraTransform:
    def __init__(self, zone: Zone) -> None:
        self.zone = zone
        sine, cosine = math.sin(math.radians(zone.tilt)), math.cos(math.radians(zone.tilt))
        self.tilt_matrix = np.array([(1, 0, 0), (0, cosine, sine), (0, -sine, cosine)], np.float32)
        """Its rows are the levelled axes in the coordinates of the upright image. Row 1 is gravity."""
        self._matrix = self.tilt_matrix @ np.linalg.matrix_power(_QUARTER_TURN, zone.rotate // 90)

    def transform_points(self, points_m: Floats) -> Floats:
        """Rotate and level points or joints (..., 3), or rotate 2-D joints (..., 2)."""
        if not (self.zone.rotate or self.zone.tilt):
            return points_m
        dimensions = points_m.shape[-1]
        return points_m @ self._matrix[:dimensions, :dimensions].T

    def level_points(self, points_m: Floats) -> Floats:
        """Level the points (..., 3) of an image that `rotate_frame` has made upright."""
        return points_m @ self.tilt_matrix.T if self.zone.tilt else points_m

    def rotate_frame(self, frame: DepthFrame) -> DepthFrame:
        """Return the upright frame. Raise InputError if the zone's `roi` lies outside it."""
        # A mirror reverses the direction of a rotation.
        angle = -self.zone.rotate % 360 if frame.camera.mirrored else self.zone.rotate
        if angle:
            depth = _rotate_image(frame.depth, angle)
            frame = DepthFrame(depth, _rotate_camera(frame.camera, angle), frame.time_s, frame.sequence)
        roi, camera = self.zone.roi, frame.camera
        if roi and (roi[0] >= camera.width or roi[1] >= camera.height):
            raise InputError(f"roi {roi} lies outside the {camera.width}x{camera.height} image.")
        return frame

    def project_points(self, points_m: Floats, upright_camera: Camera) -> Floats:
        """Return the column and row (..., 2) in the upright image of levelled `points_m` (..., 3)."""
        points_m = points_m @ self.tilt_matrix
        points_m = mirror_points(points_m) if upright_camera.mirrored else points_m
        fx, fy, cx, cy = upright_camera.intrinsics
        return np.asarray(points_m[..., :2] / points_m[..., 2:] * (fx, fy) + (cx, cy), np.float32)

    def classify_position(self, position_m: Sequence[float], upright_camera: Camera) -> HandState:
        """Return where `position_m` (3,) lies relative to the zone. It is as deprojected: mirrored if the image is."""
        (x, y, z), (fx, fy, cx, cy) = position_m, upright_camera.intrinsics
        return self.zone.classify_depth(z) if self.zone.contains_pixel(x / z * fx + cx, y / z * fy + cy) else "lost"


def _rotate_camera(camera: Camera, angle: int) -> Camera:
    """Return the camera whose image is that of `camera` rotated clockwise by `angle` degrees."""
    for _ in range(angle // 90):
        fx, fy, cx, cy = camera.intrinsics
        camera = camera.model_copy(
            update={
                "width": camera.height,
                "height": camera.width,
                "intrinsics": (fy, fx, camera.height - 1 - cy, cx),
                "distortion": camera.distortion and camera.distortion.rotate_clockwise(),
            }
        )
    return camera


@njit(cache=True, nogil=True)
def _rotate_image(depth: Depth, angle: int) -> Depth:
    """Rotate clockwise by 90, 180 or 270 degrees, several times faster than a copy of `np.rot90`."""
    height, width = depth.shape
    if angle == 180:
        return depth.ravel()[::-1].copy().reshape(height, width)
    rotated = np.empty((width, height), np.uint16)
    for row in range(width):
        source = depth[::-1, row] if angle == 90 else depth[:, width - 1 - row]
        for column in range(height):
            rotated[row, column] = source[column]
    return rotated
