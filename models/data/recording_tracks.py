"""Reads the hand or body tracks of a user's recording, through the frame cache."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from handcue.models.data.frame_cache import read_cached_frames
from handcue.models.data.track_extraction import Track, extract_tracks
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import Frame, JointsFrame, PointsFrame
from handcue.streaming.core.layout_conversion import can_convert_joints
from handcue.streaming.core.layouts import Layout
from handcue.streaming.core.preprocessing_config import HAND_SIZE_M, Preprocessing, Region
from handcue.streaming.core.recognition_options import DEFAULT_MAX_HANDS
from handcue.streaming.core.zone import MAX_RANGE_M, Zone
from handcue.streaming.sources import open_source
from handcue.streaming.tracking.joint_normalization import compute_skeleton_size
from handcue.streaming.tracking.point_sampling import MIN_POINTS

MIN_TRACK_FRAMES = 4


@dataclass(frozen=True)
class TrackReader:
    region: Region
    source_options: Mapping[str, Any]
    """The keywords of `open_source`."""
    zone: Zone
    model_layout: Layout | None = None
    """Assumed for joints whose file names no layout. Joints that can be converted to it are converted."""

    def read_tracks(self, path: Path) -> list[Track]:
        """Return the tracks in levelled coordinates, with times relative to the recording's first frame."""
        frames = read_cached_frames(path, repr(self), self._extract_frames)
        tracks = [tuple(track) for _, track in groupby(frames, lambda frame: frame.sequence)]
        if not tracks:
            raise InputError(f"{path} shows no {self.region} for {MIN_TRACK_FRAMES} consecutive frames.")
        return tracks

    def _extract_frames(self, path: Path) -> Iterator[PointsFrame | JointsFrame]:
        """Yield the frames of all tracks. The cache stores a flat list, so `sequence` holds the track's index."""
        source: Iterator[Frame] = iter(open_source(path, **self.source_options))
        # The frames up to the first complete skeleton decide the preprocessing.
        leading_frames = []
        for frame in source:
            leading_frames.append(frame)
            if not isinstance(frame, JointsFrame) or _measure_size_m(frame):
                break
        else:
            return
        start_s, preprocessing = leading_frames[0].time_s, self._create_preprocessing(path, leading_frames[-1])

        def iterate_frames() -> Iterator[Frame]:
            previous_time_s = start_s
            for frames in leading_frames, source:
                for frame in frames:
                    if frame.time_s < previous_time_s:
                        raise InputError(
                            f"{path}: time decreases from {previous_time_s} to {frame.time_s}. Give --fps."
                        )
                    previous_time_s = frame.time_s
                    yield frame

        max_hands = DEFAULT_MAX_HANDS if self.region == "hand" else 1
        for index, track in enumerate(extract_tracks(iterate_frames(), preprocessing, self.zone, max_hands)):
            if len(track) >= MIN_TRACK_FRAMES:
                yield from (replace(frame, time_s=frame.time_s - start_s, sequence=index) for frame in track)

    def _create_preprocessing(self, path: Path, frame: Frame) -> Preprocessing:
        """Return a preprocessing under which the tracker keeps the recording's own layout and unit."""
        if not isinstance(frame, JointsFrame):
            return Preprocessing(points=MIN_POINTS, region=self.region)
        if not (layout := frame.layout or self.model_layout):
            raise InputError(f"{path} does not name the layout of its joints. Give --layout.")
        if self.model_layout and frame.dimensions == 3 and can_convert_joints(layout, self.model_layout):
            layout = self.model_layout
        scale = _measure_size_m(frame) / HAND_SIZE_M
        return Preprocessing(
            points=len(layout.parents), region=self.region, layout=layout, dimensions=frame.dimensions, scale=scale
        )


def get_replay_zone(preprocessing: Preprocessing) -> Zone:
    """Return the zone for running a recognizer on tracks, to which the user's zone has been applied already."""
    return Zone() if preprocessing.layout else Zone(range_m=(0, MAX_RANGE_M))


def _measure_size_m(frame: JointsFrame) -> float:
    """Return the size of the first skeleton in `frame`, or 0 if over half of its joints are missing."""
    known_joints_m = frame.joints_m[np.isfinite(frame.joints_m).all(1)]
    return compute_skeleton_size(known_joints_m) if 2 * len(known_joints_m) >= max(len(frame.joints_m), 1) else 0
