"""Detection of a whole person in a depth image, for models of the region "body"."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from handcue.streaming.core.frames import DepthFrame, Floats
from handcue.streaming.core.zone import HandState
from handcue.streaming.tracking.association import HandTrack
from handcue.streaming.tracking.camera_transform import CameraTransform
from handcue.streaming.tracking.depth.surface import DetectedSurface

Mask = NDArray[np.bool_]

GRID_ROW_COUNT = 120
MIN_AREA_M2, MAX_WIDTH_M, MIN_HEIGHT_M = 0.1, 2.1, 0.45
# The extent of the limbs from the trunk: sideways, toward the camera, and away from it.
SIDE_REACH_M, FRONT_REACH_M, BACK_REACH_M = 1.05, 1.0, 0.4
# A narrower horizontal surface may be an arm.
MIN_FLOOR_WIDTH_M = 0.9
# A pixel this far from both sides of a depth edge belongs to neither.
FLYING_PIXEL_DISTANCE_M = 0.15
# Walls and furniture deviate less than this from a plane.
MIN_PLANE_DEVIATION_M = 0.008


class BodyDetector:
    """Selects the nearest vertical, non-planar surface of a person's size, and the limbs connected to it."""

    def __init__(self, transform: CameraTransform) -> None:
        self._transform = transform
        self.absence_state: HandState = "lost"

    def detect_surfaces(self, frame: DepthFrame, tracks: Sequence[HandTrack], max_hands: int) -> list[DetectedSurface]:
        """Return at most one body in the upright `frame`. It continues the track in `tracks`, if there is one."""
        camera, stride = frame.camera, max(frame.camera.height // GRID_ROW_COUNT, 1)
        rows, columns = np.mgrid[: camera.height : stride, : camera.width : stride]
        pinhole_camera = camera.model_copy(update={"mirrored": False, "distortion": None})
        points_m = pinhole_camera.deproject(rows, columns, frame.depth[::stride, ::stride])
        levelled_m, depth_m = self._transform.level_points(points_m), points_m[..., 2]
        cell_size_m = depth_m * stride / camera.intrinsics[0]
        is_vertical = (depth_m > 0) & ~_find_floors(levelled_m, depth_m, cell_size_m)
        step_behind_m = ndimage.maximum_filter(depth_m, 3) - depth_m
        step_ahead_m = depth_m - ndimage.minimum_filter(np.where(depth_m > 0, depth_m, np.inf), 3)
        is_vertical &= np.minimum(step_behind_m, step_ahead_m) < FLYING_PIXEL_DISTANCE_M
        components, _ = ndimage.label(is_vertical & (step_behind_m < 0.03 + 3 * cell_size_m))
        areas_m2 = np.bincount(components.ravel(), np.square(cell_size_m).ravel())
        large_components = [components == index for index in np.flatnonzero(areas_m2 > MIN_AREA_M2) if index]
        self.absence_state = "lost"
        for trunk in sorted(large_components, key=lambda component: depth_m[component].mean()):
            centre_m = np.median(points_m[trunk], axis=0)
            if not _has_body_shape(levelled_m[trunk]):
                is_vertical &= ~trunk
            elif (state := self._transform.classify_position(centre_m.tolist(), camera)) != "found":
                self.absence_state = state
            else:
                self.absence_state = "lost"
                body = _attach_limbs(trunk, is_vertical, levelled_m - self._transform.level_points(centre_m))
                return [DetectedSurface(points_m[body], tuple(centre_m.tolist()), track=tracks[0] if tracks else None)]
        return []


def _find_floors(levelled_m: Floats, depth_m: Floats, cell_size_m: Floats) -> Mask:
    """Return the mask of floors, ceilings and tables, which would connect everything that stands on them."""
    rise_m, run_m = (
        np.abs(ndimage.correlate1d(levelled_m[..., axis], (-1, 0, 0, 0, 1), 0, mode="nearest")) for axis in (1, 2)
    )
    components, _ = ndimage.label((rise_m < 0.4 * run_m) & (run_m < 0.3 * depth_m))
    is_floor = np.zeros(depth_m.shape, bool)
    for index, box in enumerate(ndimage.find_objects(components), 1):
        if box and (box[1].stop - box[1].start) * cell_size_m[box].max() > MIN_FLOOR_WIDTH_M:
            is_floor |= ndimage.maximum_filter(components == index, 5)
    return is_floor


def _has_body_shape(levelled_m: Floats) -> bool:
    width_m, height_m, _ = np.ptp(levelled_m, axis=0)
    plane_deviation_m = np.sqrt(max(np.linalg.eigvalsh(np.cov(levelled_m.T))[0], 0))
    return bool(width_m <= MAX_WIDTH_M and height_m >= MIN_HEIGHT_M and plane_deviation_m >= MIN_PLANE_DEVIATION_M)


def _attach_limbs(trunk: Mask, is_vertical: Mask, offsets_m: Floats) -> Mask:
    """Return the mask of the cells connected to `trunk`, given each cell's levelled offset from its centre."""
    x, _, z = np.moveaxis(offsets_m, -1, 0)
    is_in_reach = is_vertical & (np.abs(x) < SIDE_REACH_M) & (z > -FRONT_REACH_M) & (z < BACK_REACH_M)
    # The dilation bridges the gaps in a thin limb.
    components, _ = ndimage.label(ndimage.maximum_filter(is_in_reach, 6))
    return np.asarray(is_in_reach & np.isin(components, components[trunk]))
