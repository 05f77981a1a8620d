"""One adapter for each kind of input. It converts a frame to detections in levelled camera coordinates."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import DepthFrame, Floats, Frame, JointsFrame, PointsFrame
from handcue.streaming.core.input_declaration import InputDeclaration
from handcue.streaming.core.landmarks import LANDMARK_LAYOUT
from handcue.streaming.core.layout_conversion import can_convert_joints, convert_joints
from handcue.streaming.core.layouts import Layout
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.core.tracked_frame import TrackedFrame
from handcue.streaming.core.zone import HandState, Zone
from handcue.streaming.tracking.association import Detection, HandTrack, MultiHandTracker
from handcue.streaming.tracking.camera_transform import CameraTransform
from handcue.streaming.tracking.depth.hand_detector import HandDetector
from handcue.streaming.tracking.depth.surface import DetectedSurface
from handcue.streaming.tracking.joint_normalization import JointNormalizer, check_layout
from handcue.streaming.tracking.point_sampling import crop_points, downsample_points

# The weight of depth in the association of landmarks. Their depth is estimated from the hand's size in the image, and
# jumps by 0.25 m between steps when a fast hand turns or blurs.
LANDMARK_DEPTH_WEIGHT = 0.25


class InputAdapter(Protocol):
    def detect_hands(self, frame: Any, tracker: MultiHandTracker) -> tuple[list[Detection], HandState]:
        """Return the detections in `frame`, and the state to report if none of them is tracked."""


class SurfaceDetector(Protocol):
    absence_state: HandState

    def detect_surfaces(
        self, frame: DepthFrame, tracks: Sequence[HandTrack], max_hands: int
    ) -> list[DetectedSurface]: ...


def validate_input(preprocessing: Preprocessing, source: InputDeclaration | TrackedFrame) -> None:
    """Raise InputError if a model with `preprocessing` cannot take the input that a frame holds or a hello declares."""
    if isinstance(source, TrackedFrame) or source.kind != "joints":
        if preprocessing.layout:
            raise InputError(f"The model takes joints in the layout {preprocessing.layout}, not depth or points.")
    elif not preprocessing.layout:
        raise InputError("The model takes depth or points, not joints. For a hand's joints, choose the model skeleton.")
    else:
        joint_count = (
            len(source.joints_m) if isinstance(source, JointsFrame) else source.layout.joints if source.layout else 0
        )
        check_layout(_with_input_layout(preprocessing, source.layout), source.layout, (joint_count, source.dimensions))


def create_input_adapter(frame: Frame | TrackedFrame, preprocessing: Preprocessing, zone: Zone) -> InputAdapter:
    """Return the adapter for frames like `frame`. Raise InputError if the model or `zone` does not suit them."""
    validate_input(preprocessing, frame)
    if isinstance(frame, TrackedFrame):
        return TrackedAdapter()
    transform = CameraTransform(zone)
    if frame.kind == "depth":
        transform.rotate_frame(frame)
        return DepthAdapter(preprocessing, transform)
    if zone.roi:
        raise InputError("roi is in pixels, so it needs depth frames and not points or joints.")
    if frame.kind == "points":
        return PointsAdapter(preprocessing, transform)
    if zone.tilt and frame.dimensions == 2:
        raise InputError("tilt needs 3-D joints, and these have 2 dimensions.")
    return JointsAdapter(preprocessing, transform, frame.layout)


class DepthAdapter:
    def __init__(self, preprocessing: Preprocessing, transform: CameraTransform) -> None:
        self._preprocessing, self._transform = preprocessing, transform
        self._detector: SurfaceDetector
        if preprocessing.region == "hand":
            self._detector = HandDetector(transform)
        else:
            from handcue.streaming.tracking.depth.body_detector import BodyDetector  # SciPy is slow to import.

            self._detector = BodyDetector(transform)

    def detect_hands(self, frame: DepthFrame, tracker: MultiHandTracker) -> tuple[list[Detection], HandState]:
        frame, detections = self._transform.rotate_frame(frame), []
        for surface in self._detector.detect_surfaces(frame, tracker.tracks, tracker.max_hands):
            points_m = frame.camera.correct_points(surface.points_m)
            if detection := _sample_hand(points_m, self._preprocessing, self._transform.level_points):
                detection.position_m, detection.context = surface.centre_m, surface.context
                detection.track, detection.replaces = surface.track, surface.replaces
                detection.is_valid, detection.may_match = surface.is_valid, False
                detections.append(detection)
        return detections, self._detector.absence_state


class PointsAdapter:
    def __init__(self, preprocessing: Preprocessing, transform: CameraTransform) -> None:
        self._preprocessing, self._transform = preprocessing, transform

    def detect_hands(self, frame: PointsFrame, tracker: MultiHandTracker) -> tuple[list[Detection], HandState]:
        hands = [
            _sample_hand(hand_m, self._preprocessing, self._transform.transform_points) for hand_m in frame.hands_m
        ]
        return _select_in_range([detection for detection in hands if detection], self._transform.zone)


class JointsAdapter:
    def __init__(self, preprocessing: Preprocessing, transform: CameraTransform, layout: Layout | None) -> None:
        self._model_preprocessing, self._transform = preprocessing, transform
        self._preprocessing = _with_input_layout(preprocessing, layout)
        self._normalizer = JointNormalizer(self._preprocessing)
        self._zone = transform.zone if preprocessing.dimensions == 3 else Zone()

    def detect_hands(self, frame: JointsFrame, tracker: MultiHandTracker) -> tuple[list[Detection], HandState]:
        check_layout(self._preprocessing, frame.layout, frame.joints_m.shape)
        hands = [self._normalize_hand(joints_m, tracker.tracks, frame.sequence) for joints_m in frame.hands_m]
        detections, absence_state = _select_in_range([detection for detection in hands if detection], self._zone)
        if frame.layout == LANDMARK_LAYOUT:
            for detection in detections:
                x, y, z = detection.position_m
                detection.position_m = x, y, LANDMARK_DEPTH_WEIGHT * z
        return detections, absence_state

    def _normalize_hand(self, joints_m: Floats, tracks: Sequence[HandTrack], sequence: int) -> Detection | None:
        joints_m, previous_m = self._transform.transform_points(joints_m), self._normalizer.last_joints_m
        if len(tracks) > 1 and 0 < (is_known := np.isfinite(joints_m).all(1)).sum() < len(joints_m):
            mean_m = joints_m[is_known].mean(0)[: self._preprocessing.dimensions]
            nearest = min(tracks, key=lambda track: math.dist(track.detection.centre_m[: len(mean_m)], mean_m))
            previous_m = nearest.detection.context
        if not (hand := self._normalizer.normalize_joints(joints_m, previous_m, sequence)):
            return None
        points_m = dense_points_m = hand.points_m
        centre_m, input_layout, layout = hand.centre_m, self._preprocessing.layout, self._model_preprocessing.layout
        if input_layout and layout and input_layout is not layout:
            points_m = convert_joints(dense_points_m, input_layout, layout)
            offset_m = points_m[layout.centre]
            points_m, dense_points_m, centre_m = points_m - offset_m, dense_points_m - offset_m, centre_m + offset_m
        position_m = centre_m @ self._transform.tilt_matrix
        return Detection(
            points_m, centre_m, dense_points_m, tuple(position_m.tolist()), context=self._normalizer.last_joints_m
        )


class TrackedAdapter:
    """Takes the output of another Tracker, whose hand ids decide the association."""

    def detect_hands(self, frame: TrackedFrame, tracker: MultiHandTracker) -> tuple[list[Detection], HandState]:
        tracks_by_id = {track.detection.context: track for track in tracker.tracks}
        hand_ids, detections = {hand.hand_id for hand in frame.hands}, []
        missing_tracks = [track for hand_id, track in tracks_by_id.items() if hand_id not in hand_ids]
        excess_count = len(hand_ids | tracks_by_id.keys()) - tracker.max_hands
        for hand in frame.hands:
            detection = Detection(hand.points_m, hand.centre_m, hand.dense_points_m, tuple(hand.centre_m.tolist()))
            detection.track, detection.context, detection.may_match = (
                tracks_by_id.get(hand.hand_id),
                hand.hand_id,
                False,
            )
            # The other tracker has the same limit, so it has ended a track to start this one.
            if not detection.track and excess_count > 0 and missing_tracks:
                detection.replaces, excess_count = missing_tracks.pop(), excess_count - 1
            detections.append(detection)
        return detections, "lost" if frame.hands else frame.state


def _with_input_layout(preprocessing: Preprocessing, layout: Layout | None) -> Preprocessing:
    """Return `preprocessing` for joints in `layout`, if they can be converted to the model's."""
    if layout and preprocessing.layout not in (None, layout) and can_convert_joints(layout, preprocessing.layout):
        return preprocessing.model_copy(update={"layout": layout})
    return preprocessing


def _sample_hand(
    points_m: Floats, preprocessing: Preprocessing, transform_points: Callable[[Floats], Floats]
) -> Detection | None:
    """Crop, transform and downsample one hand's points. The detection's `position_m` is the untransformed centre."""
    if not (hand := crop_points(points_m, preprocessing.region)):
        return None
    dense_points_m = transform_points(hand.points_m)
    sampled_m = downsample_points(dense_points_m, preprocessing)
    return Detection(sampled_m, transform_points(hand.centre_m), dense_points_m, tuple(hand.centre_m.tolist()))


def _select_in_range(detections: list[Detection], zone: Zone) -> tuple[list[Detection], HandState]:
    """Return the detections within `zone.range_m`, nearest first, and the state of the first one outside it."""
    selected: list[Detection] = []
    absence_state: HandState = "lost"
    for detection in sorted(detections, key=lambda detection: detection.position_m[2]):
        if (state := zone.classify_depth(detection.position_m[2])) == "found":
            selected.append(detection)
        elif absence_state == "lost":
            absence_state = state
    return selected, absence_state
