"""The camera parameters in the form that the Numba kernels take.

The kernels deproject with a pinhole model, so their coordinates are mirrored if the image is, and are not levelled.
"""

import math
from typing import NamedTuple

from handcue.streaming.core.frames import Camera

# The overview image has about one cell for each degree of view.
OVERVIEW_FOCAL_LENGTH_PX = 50


class ProjectionParameters(NamedTuple):
    fx: float
    fy: float
    cx: float
    cy: float
    depth_scale: float
    overview_stride: int
    gravity_y: float
    gravity_z: float


def get_projection_parameters(camera: Camera, tilt_degrees: float) -> ProjectionParameters:
    stride, tilt = max(1, int(camera.intrinsics[0] / OVERVIEW_FOCAL_LENGTH_PX)), math.radians(tilt_degrees)
    return ProjectionParameters(*camera.intrinsics, camera.depth_scale, stride, math.cos(tilt), math.sin(tilt))
