"""Association of detections with tracks: hand ids, the `max_hands` limit and track expiry."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from handcue.streaming.core.frames import Floats
from handcue.streaming.core.recognition_options import MAX_HANDS
from handcue.streaming.core.tracked_frame import TrackedFrame, TrackedHand
from handcue.streaming.core.zone import HandState

Vector = tuple[float, float, float]

# A track expires when its hand has been missing, or its detections invalid, for this long.
MISSING_TIMEOUT_S, INVALID_TIMEOUT_S = 0.35, 1.0
# A detection may continue a track if it lies within this distance of the predicted position. The distance grows
# with the time since the track's last detection.
MATCH_RADIUS_M, MATCH_RADIUS_GROWTH_M_S = 0.25, 1.0
# The share of the last velocity, and the longest time, by which a position is extrapolated.
VELOCITY_DAMPING, MAX_EXTRAPOLATION_S = 0.7, 0.1


@dataclass(slots=True, eq=False)
class Detection:
    """One hand in one frame. The arrays are those of TrackedHand."""

    points_m: Floats
    centre_m: Floats
    dense_points_m: Floats
    position_m: Vector
    """The position to associate by, in coordinates of the input adapter's choice."""
    track: HandTrack | None = None
    """The track that this detection continues, if the input adapter knows it."""
    may_match: bool = True
    """Whether a detection with no `track` may continue a track that lies near it."""
    replaces: HandTrack | None = None
    """A track that ends because of this detection."""
    is_valid: bool = True
    """False for a tracked hand that is outside the zone or no longer resembles a hand."""
    context: Any = None
    """What the input adapter needs to detect this hand in the next frame."""


class HandTrack:
    def __init__(self, detection: Detection, time_s: float) -> None:
        self.hand_id: int | None = None
        """None while `max_hands` older tracks exist. Such a track keeps its hand from being matched to another."""
        self.detection = detection
        self.start_s = self.last_seen_s = self.last_valid_s = time_s
        self.start_position_m = detection.position_m
        self.max_displacement_m = 0.0
        self._velocity_m_s: Vector = (0.0, 0.0, 0.0)

    def predict_position(self, time_s: float) -> Vector:
        duration_s = VELOCITY_DAMPING * min(time_s - self.last_seen_s, MAX_EXTRAPOLATION_S)
        (x, y, z), (vx, vy, vz) = self.detection.position_m, self._velocity_m_s
        return x + vx * duration_s, y + vy * duration_s, z + vz * duration_s

    def add_detection(self, detection: Detection, time_s: float) -> None:
        elapsed_s = max(time_s - self.last_seen_s, 0.01)
        (x, y, z), (last_x, last_y, last_z) = detection.position_m, self.detection.position_m
        self._velocity_m_s = (x - last_x) / elapsed_s, (y - last_y) / elapsed_s, (z - last_z) / elapsed_s
        self.max_displacement_m = max(self.max_displacement_m, math.dist(detection.position_m, self.start_position_m))
        self.detection, self.last_seen_s = detection, time_s
        if detection.is_valid:
            self.last_valid_s = time_s


class MultiHandTracker:
    """The tracks of one stream, oldest first. `scale` is the size of the tracked objects relative to a hand."""

    def __init__(self, max_hands: int, scale: float) -> None:
        self.max_hands, self._scale = max_hands, scale
        self.tracks: list[HandTrack] = []
        self._last_hand_id = 0

    def remove_expired_tracks(self, time_s: float) -> None:
        self.tracks = [
            track
            for track in self.tracks
            if time_s - track.last_seen_s <= MISSING_TIMEOUT_S and time_s - track.last_valid_s <= INVALID_TIMEOUT_S
        ]

    def update_tracks(
        self, detections: Sequence[Detection], absence_state: HandState, time_s: float, sequence: int
    ) -> TrackedFrame:
        """Continue or start a track for each detection. `absence_state` is the frame's state if it has no hand."""
        self._match_by_distance(detections, time_s)
        for detection in detections:
            if detection.replaces in self.tracks:
                self.tracks.remove(detection.replaces)
            if detection.track:
                detection.track.add_detection(detection, time_s)
            elif len(self.tracks) < 2 * MAX_HANDS:
                self.tracks.append(HandTrack(detection, time_s))
            # A reference cycle would keep the arrays of ended tracks until the next garbage collection.
            detection.track = detection.replaces = None
        hands, missing_hand_ids = [], []
        for track in self.tracks[self.max_hands :]:
            track.hand_id = None
        for track in self.tracks[: self.max_hands]:
            if track.hand_id is None:
                track.hand_id = self._last_hand_id = self._last_hand_id + 1
            if track.last_seen_s == time_s:
                detection = track.detection
                hands.append(
                    TrackedHand(track.hand_id, detection.points_m, detection.centre_m, detection.dense_points_m)
                )
            else:
                missing_hand_ids.append(track.hand_id)
        state = "found" if hands else absence_state
        return TrackedFrame(tuple(hands), state, time_s, sequence, tuple(missing_hand_ids))

    def _match_by_distance(self, detections: Sequence[Detection], time_s: float) -> None:
        """Set `track` on the detections that lack one, nearest pair first."""
        unmatched = [detection for detection in detections if detection.may_match and not detection.track]
        if not unmatched:
            return
        matched_tracks = {detection.track for detection in detections}
        pairs = [
            (math.dist(detection.position_m, track.predict_position(time_s)) / self._scale, detection, track)
            for detection in unmatched
            for track in self.tracks
        ]
        for distance_m, detection, track in sorted(pairs, key=lambda pair: pair[0]):
            radius_m = MATCH_RADIUS_M + MATCH_RADIUS_GROWTH_M_S * (time_s - track.last_seen_s)
            if distance_m < radius_m and not detection.track and track not in matched_tracks:
                detection.track = track
                matched_tracks.add(track)
