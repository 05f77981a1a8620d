"""Detection of input that is not in metres. JointNormalizer checks the size of a skeleton."""

import numpy as np

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import DepthFrame, Frame, JointsFrame, PointsFrame
from handcue.streaming.core.landmarks import LANDMARK_LAYOUT
from handcue.streaming.core.tracked_frame import TrackedFrame

MIN_DEPTH_M, MAX_DEPTH_M = 0.02, 20
MIN_READING_COUNT = 8
# A camera may start while covered or facing the sky, so a few implausible frames prove nothing.
MAX_IMPLAUSIBLE_FRAME_COUNT = 30
# No depth camera measures this far, so one such cloud proves the unit wrong.
IMPOSSIBLE_DEPTH_M = 100
SATURATED_READING = 65535
# MediaPipe's world landmarks keep their mean this close to the origin.
WORLD_LANDMARK_RADIUS_M, MAX_WORLD_LANDMARK_FRAME_COUNT = 0.035, 10


class UnitChecker:
    """Checks the frames of one stream until one of them confirms the unit."""

    def __init__(self) -> None:
        self._is_confirmed = False
        self._implausible_count = 0
        self._error_message = ""

    def check_frame(self, frame: Frame | TrackedFrame) -> None:
        """Raise InputError once the frames so far show that the unit is wrong."""
        if self._is_confirmed:
            return
        if isinstance(frame, DepthFrame) and not frame.camera.depth_scale_verified:
            readings = frame.depth[::8, ::8]
            depths_m = readings[readings != SATURATED_READING] * frame.camera.depth_scale
            advice = "Check depth_scale (--depth-scale)."
        elif isinstance(frame, PointsFrame):
            depths_m = np.concatenate(frame.hands_m)[:, 2]
            advice = "Points should be metres, with z forward of the camera."
        else:
            self._is_confirmed = True
            return
        depths_m = depths_m[np.isfinite(depths_m) & (depths_m != 0)]
        # A depth image with a single value shows no scene, whatever its unit.
        if len(depths_m) < MIN_READING_COUNT or (isinstance(frame, DepthFrame) and np.ptp(depths_m) == 0):
            return
        self._is_confirmed = bool(np.any((depths_m > MIN_DEPTH_M) & (depths_m < MAX_DEPTH_M)))
        self._implausible_count += 1
        median_m = np.median(depths_m)
        self._error_message = f"Frame {frame.sequence} has a median depth of {median_m:g} m. {advice}"
        is_impossible = isinstance(frame, PointsFrame) and not 0 < median_m < IMPOSSIBLE_DEPTH_M
        if is_impossible or self._implausible_count >= MAX_IMPLAUSIBLE_FRAME_COUNT:
            self.finish()

    def finish(self) -> None:
        """Raise InputError if there were frames with readings and all of them were implausible."""
        if self._implausible_count and not self._is_confirmed:
            raise InputError(self._error_message)


class LandmarkChecker:
    """Refuses MediaPipe's raw landmarks, for a model of joints in metres, until one frame rules them out."""

    def __init__(self) -> None:
        self._is_confirmed, self._centred_count = False, 0

    def check_frame(self, frame: JointsFrame) -> None:
        if self._is_confirmed or frame.joints_m.shape != (LANDMARK_LAYOUT.joints, 3) or frame.image_size:
            return
        joints_m = frame.joints_m
        if not (np.isfinite(joints_m).all() and joints_m.any()):
            return
        remedy = "Give the image landmarks to JointsFrame.from_mediapipe or, for a file, give --image-size."
        if abs(joints_m[0, 2]) < 1e-4 and np.all((joints_m[0, :2] > 0) & (joints_m[0, :2] < 1.2)):
            raise InputError(f"Frame {frame.sequence} holds MediaPipe's image landmarks, not metres. {remedy}")
        self._is_confirmed = bool(np.linalg.norm(joints_m.mean(0)) > WORLD_LANDMARK_RADIUS_M)
        self._centred_count += not self._is_confirmed
        if self._centred_count >= MAX_WORLD_LANDMARK_FRAME_COUNT:
            raise InputError(
                f"The joints stay at the origin, as MediaPipe's world landmarks do, so they contain no swipe. {remedy}"
            )
