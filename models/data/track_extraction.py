"""Conversion of a recording to training data, by the tracker that serving uses."""

from collections import defaultdict
from collections.abc import Iterable

from handcue.streaming.core.frames import Frame, JointsFrame, PointsFrame
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.core.tracked_frame import TrackedHand
from handcue.streaming.core.zone import DEFAULT_ZONE, Zone
from handcue.streaming.tracking.camera_transform import CameraTransform
from handcue.streaming.tracking.tracker import Tracker

# Part of every cache key of extracted tracks. Increment it when the tracker's output changes.
TRACKING_VERSION = 4
# Above any camera's frame rate, so that the tracker skips no frame.
_STEP_RATE_HZ = 1000

Track = tuple[PointsFrame | JointsFrame, ...]


def extract_tracks(
    frames: Iterable[Frame], preprocessing: Preprocessing, zone: Zone = DEFAULT_ZONE, max_hands: int = 1
) -> list[Track]:
    """Return the frames of each hand id, oldest track first, in levelled coordinates.

    A track ends wherever serving would reset the model's state. Points are cropped, and not yet downsampled.
    """
    tracker = Tracker(_STEP_RATE_HZ, preprocessing, zone, max_hands)
    tracks: dict[int, list[PointsFrame | JointsFrame]] = defaultdict(list)
    for frame in frames:
        if tracked := tracker.track_frame(frame):
            for hand in tracked.hands:
                tracks[hand.hand_id].append(_create_frame(hand, frame, preprocessing, zone))
    return [tuple(track) for track in tracks.values()]


def _create_frame(
    hand: TrackedHand, frame: Frame, preprocessing: Preprocessing, zone: Zone
) -> PointsFrame | JointsFrame:
    if frame.kind != "joints":
        return PointsFrame(hand.dense_points_m + hand.centre_m, frame.time_s, frame.sequence)
    assert preprocessing.layout
    # The model's input for two people is their difference, from which their joints cannot be restored.
    is_pair = preprocessing.layout.people == 2
    joints_m = CameraTransform(zone).transform_points(frame.joints_m) if is_pair else hand.points_m + hand.centre_m
    return JointsFrame(joints_m[:, : preprocessing.dimensions], frame.time_s, frame.sequence, preprocessing.layout)
