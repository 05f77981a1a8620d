"""Random segments of continuous recordings, which hold real motion between gestures."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from handcue.models.data.samples import UNSCORED, AnnotatedSequence, GestureAnnotation
from handcue.models.synthesis.keyframes import Keyframes
from handcue.streaming.core.landmarks import LANDMARK_LAYOUT
from handcue.streaming.core.layout_conversion import convert_joints
from handcue.streaming.core.layouts import Layout
from handcue.streaming.tracking.association import MISSING_TIMEOUT_S

MIN_TRACK_DURATION_S = 0.7


@dataclass(frozen=True, eq=False)
class Segment:
    """Keyframes, and the annotations that overlap them, on one clock."""

    keyframes: Keyframes
    annotations: tuple[GestureAnnotation, ...]

    def cut(self, start_s: float, end_s: float) -> Segment:
        """Return the part from `start_s` to `end_s`, with at least two keyframes. A cut gesture becomes UNSCORED."""
        times_s = self.keyframes.times_s
        start = min(int(np.searchsorted(times_s, start_s)), len(times_s) - 2)
        keyframes = self.keyframes[start : max(int(np.searchsorted(times_s, end_s, "right")), start + 2)]
        start_s, end_s = keyframes.times_s[[0, -1]]
        annotations = []
        for annotation in self.annotations:
            if annotation.end_s > start_s and annotation.start_s < end_s:
                inside = replace(
                    annotation, start_s=max(annotation.start_s, start_s), end_s=min(annotation.end_s, end_s)
                )
                # Preparation and return may be out of view, so a loose interval need only be mostly inside.
                min_share = 0.7 if annotation.is_loose else 0.95
                is_whole = inside.end_s - inside.start_s >= min_share * (annotation.end_s - annotation.start_s)
                annotations.append(inside if is_whole else replace(inside, label=UNSCORED))
        return Segment(keyframes, tuple(annotations))


def extract_hand_joints(sequence: AnnotatedSequence, layout: Layout, *, smooth_distance: bool) -> Segment:
    """Return a sequence of one hand's joints in `layout`, without the frames that lack a joint.

    With `smooth_distance`, the distance that webcam landmarks only estimate is filtered, to resemble a 3-D tracker's.
    """
    source_layout = getattr(sequence.frames[0], "layout", None)
    assert source_layout
    joints_m = convert_joints(np.array([frame.array for frame in sequence.frames]), source_layout, layout)
    is_tracked = np.isfinite(joints_m).all((1, 2))
    joints_m, times_s = joints_m[is_tracked], np.array([frame.time_s for frame in sequence.frames])[is_tracked]
    path_m = joints_m[:, layout.centre]
    shapes_m = joints_m - path_m[:, None]
    if smooth_distance and source_layout == LANDMARK_LAYOUT:
        distance_m = gaussian_filter1d(median_filter(path_m[:, 2], 9), 3)
        # The estimate also varies with the hand's pose, so half of its deviation from the slow trend is removed.
        distance_m = np.sqrt(distance_m * median_filter(distance_m, 91))
        path_m = path_m * (distance_m / path_m[:, 2])[:, None]
    return Segment(Keyframes(shapes_m, path_m, times_s, True), sequence.annotations)


class SegmentSampler:
    def __init__(self, recordings: Iterable[Segment]) -> None:
        self._tracks = [track for recording in recordings for track in _split_into_tracks(recording)]
        self._gestures = [
            (track, annotation)
            for track in self._tracks
            for annotation in track.annotations
            if annotation.label != UNSCORED and annotation.end_s > annotation.start_s
        ]
        self._cumulative_durations_s = np.cumsum([0, *(np.ptp(track.keyframes.times_s) for track in self._tracks)])
        self.duration_s, self.gesture_count = float(self._cumulative_durations_s[-1]), len(self._gestures)

    def sample_segment(self, duration_s: float, gesture_share: float, rng: np.random.Generator) -> Segment:
        """Return up to `duration_s` at a random speed and reach, around a gesture with probability `gesture_share`."""
        speed, reach = np.exp(rng.normal((-0.03, -0.08), (0.22, 0.22)).clip(-0.55, 0.45))
        length_s = duration_s * speed
        if self._gestures and rng.random() < gesture_share:
            track, gesture = self._gestures[rng.integers(len(self._gestures))]
            start_s = gesture.start_s - rng.uniform(0.2, max(length_s - (gesture.end_s - gesture.start_s) - 0.8, 0.3))
        else:
            offset_s = rng.uniform(0, self.duration_s)
            track = self._tracks[np.searchsorted(self._cumulative_durations_s, offset_s, "right") - 1]
            first_s, last_s = track.keyframes.times_s[[0, -1]]
            start_s = rng.uniform(first_s - length_s / 4, max(last_s - length_s * 3 / 4, first_s))
        start_s = max(start_s, track.keyframes.times_s[0])
        segment = track.cut(start_s, start_s + length_s)
        keyframes = segment.keyframes
        return Segment(
            replace(keyframes, path_m=keyframes.path_m * np.float32(reach), times_s=keyframes.times_s / speed),
            tuple(replace(one, start_s=one.start_s / speed, end_s=one.end_s / speed) for one in segment.annotations),
        )


def _split_into_tracks(recording: Segment) -> Iterable[Segment]:
    """Split `recording` at each gap after which serving would start a new track."""
    times_s = recording.keyframes.times_s
    boundaries = [0, *(np.flatnonzero(np.diff(times_s) > MISSING_TIMEOUT_S) + 1), len(times_s)]
    for start, stop in pairwise(boundaries):
        if stop > start and times_s[stop - 1] - times_s[start] >= MIN_TRACK_DURATION_S:
            yield recording.cut(times_s[start], times_s[stop - 1])
