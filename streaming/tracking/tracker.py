"""Conversion of a source's frames to tracked hands. It runs in the server, in a client, and for training data."""

import numpy as np

from handcue.streaming.core.frames import Camera, DepthFrame, Frame
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.core.recognition_options import DEFAULT_MAX_HANDS
from handcue.streaming.core.tracked_frame import TrackedFrame as TrackedFrame
from handcue.streaming.core.unit_check import UnitChecker
from handcue.streaming.core.zone import Zone
from handcue.streaming.tracking.association import MultiHandTracker
from handcue.streaming.tracking.input_adapters import InputAdapter, create_input_adapter
from handcue.streaming.tracking.input_adapters import validate_input as validate_input
from handcue.streaming.tracking.rate_limiter import FrameAction, FrameRateLimiter


class Tracker:
    def __init__(
        self, step_rate_hz: float, preprocessing: Preprocessing, zone: Zone, max_hands: int = DEFAULT_MAX_HANDS
    ) -> None:
        self._rate_limiter, self._preprocessing = FrameRateLimiter(step_rate_hz), preprocessing
        self._unit_checker = UnitChecker()
        self._hand_tracker = MultiHandTracker(max_hands, preprocessing.scale)
        self._adapter: InputAdapter | None = None
        self._first_frame: Frame | TrackedFrame | None = None
        self.zone = self._resolve_zone(zone)
        """The zone in effect, with the default range filled in."""

    def configure(self, zone: Zone, max_hands: int) -> None:
        """Apply new settings from the next frame on. Raise InputError, and change nothing, if they do not suit it.

        Tracks continue unless the camera's orientation changes.
        """
        zone = self._resolve_zone(zone)
        if zone != self.zone and self._first_frame:
            self._adapter = create_input_adapter(self._first_frame, self._preprocessing, zone)
        if (zone.rotate, zone.tilt) != (self.zone.rotate, self.zone.tilt):
            self._hand_tracker.tracks.clear()
        self.zone, self._hand_tracker.max_hands = zone, max_hands

    def track_frame(self, frame: Frame | TrackedFrame) -> TrackedFrame | None:
        """Return the hands in the next frame, or None if the model does not step on it."""
        action = self._rate_limiter(frame.time_s)
        if action is FrameAction.SKIP:
            return None
        if not self._adapter or action is FrameAction.RESTART or not _has_same_format(frame, self._first_frame):
            self._adapter, self._first_frame = create_input_adapter(frame, self._preprocessing, self.zone), frame
            self._hand_tracker.tracks.clear()
        self._unit_checker.check_frame(frame)
        self._hand_tracker.remove_expired_tracks(frame.time_s)
        detections, absence_state = self._adapter.detect_hands(frame, self._hand_tracker)
        return self._hand_tracker.update_tracks(detections, absence_state, frame.time_s, frame.sequence)

    def finish(self) -> None:
        """Raise InputError if the frames so far, however few, all had the wrong unit or the same timestamp."""
        self._rate_limiter.finish()
        self._unit_checker.finish()

    def _resolve_zone(self, zone: Zone) -> Zone:
        # The origin of a tracker's joints may lie anywhere, so they have no default range.
        return zone if self._preprocessing.layout else zone.for_region(self._preprocessing.region)


def _has_same_format(frame: Frame | TrackedFrame, other: Frame | TrackedFrame | None) -> bool:
    if isinstance(frame, DepthFrame) and isinstance(other, DepthFrame):
        return frame.depth.shape == other.depth.shape
    return type(frame) is type(other)


def warm_up_kernels() -> None:
    """Load every Numba kernel of the depth path from its cache, or compile it on the first run."""
    depth = np.zeros((160, 120), np.uint16)
    depth[72:88, 50:] = 500
    camera = Camera(width=120, height=160, intrinsics=(120, 120, 60, 80), depth_scale=0.001)
    Tracker(1, Preprocessing(points=8), Zone(rotate=90)).track_frame(DepthFrame(depth, camera, 0.0))
