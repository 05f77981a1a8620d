"""Detection of hands in depth images: a local search for each track, and a periodic search of the whole image."""

import math
from collections.abc import Sequence

import numpy as np

from handcue.streaming.core.frames import DepthFrame
from handcue.streaming.core.zone import HandState
from handcue.streaming.tracking.association import HandTrack
from handcue.streaming.tracking.camera_transform import CameraTransform
from handcue.streaming.tracking.depth.hand_candidates import (
    TRACKING_CELL_SIZE_M,
    is_isolated,
    is_possible_hand,
    refine_candidate,
)
from handcue.streaming.tracking.depth.hand_search import HandSearch
from handcue.streaming.tracking.depth.near_plane import NearPlaneEstimator
from handcue.streaming.tracking.depth.projection import ProjectionParameters, get_projection_parameters
from handcue.streaming.tracking.depth.seed_search import downsample_depth, find_seed_points
from handcue.streaming.tracking.depth.surface import DetectedSurface

# The intervals between searches for hands that have moved, and for all hands.
IDLE_SEARCH_INTERVALS_S, TRACKING_SEARCH_INTERVALS_S = (0.1, 0.5), (0.3, 2.0)
# A hand up to this distance is reported as too far.
MAX_REPORTED_DEPTH_M = 3.5
# An object nearer than the zone that covers this share of the image is reported as too near, whatever its shape.
TOO_NEAR_COVERAGE = 0.15
# Two tracks whose candidates are closer than this have found the same hand.
DUPLICATE_DISTANCE_M = 0.07

_NO_OVERVIEW = np.empty((0, 0), np.uint16)


class HandDetector:
    """Needs no annotation and no background image."""

    def __init__(self, transform: CameraTransform) -> None:
        self._transform, self._near_plane = transform, NearPlaneEstimator()
        self._overview = _NO_OVERVIEW
        self._last_search_s = self._last_full_search_s = -math.inf
        self.absence_state: HandState = "lost"
        """Why there is no hand, whenever there is none."""

    def detect_surfaces(self, frame: DepthFrame, tracks: Sequence[HandTrack], max_hands: int) -> list[DetectedSurface]:
        """Return the hands in the upright `frame`: those of `tracks`, then new ones up to `max_hands` in all."""
        projection = get_projection_parameters(frame.camera, self._transform.zone.tilt)
        surfaces = self._follow_tracks(frame, projection, tracks)
        interval_s, full_interval_s = TRACKING_SEARCH_INTERVALS_S if tracks else IDLE_SEARCH_INTERVALS_S
        if frame.time_s - self._last_search_s < interval_s:
            return surfaces
        tracked_hands = {track: track.detection.context for track in tracks}
        tracked_hands |= {surface.track: surface.context for surface in surfaces if surface.track}
        is_full = len(tracks) < max_hands and frame.time_s - self._last_full_search_s >= full_interval_s
        search = HandSearch(
            frame,
            projection,
            self._transform,
            downsample_depth(frame.depth, projection),
            self._overview,
            tracked_hands,
            max_hands - len(tracks),
            is_full,
        )
        new_surfaces = self._search_image(search)
        replaced_tracks = {surface.replaces for surface in new_surfaces}
        return [surface for surface in surfaces if surface.track not in replaced_tracks] + new_surfaces

    def _follow_tracks(
        self, frame: DepthFrame, projection: ProjectionParameters, tracks: Sequence[HandTrack]
    ) -> list[DetectedSurface]:
        matches = []
        for track in tracks:
            predicted_m, elbow_direction = track.predict_position(frame.time_s), track.detection.context.elbow_direction
            candidate = refine_candidate(frame.depth, projection, predicted_m, elbow_direction, TRACKING_CELL_SIZE_M)
            candidate = self._near_plane.complete_candidate(
                candidate, frame.depth, projection, predicted_m, elbow_direction
            )
            if candidate and is_possible_hand(candidate):
                matches.append((math.dist(predicted_m, candidate.centre_m), candidate, track))
        surfaces: list[DetectedSurface] = []
        for _, candidate, track in sorted(matches, key=lambda match: match[0]):
            if all(math.dist(candidate.centre_m, other.centre_m) > DUPLICATE_DISTANCE_M for other in surfaces):
                state = self._transform.classify_position(candidate.centre_m, frame.camera)
                self.absence_state = "lost" if state == "found" else state
                is_valid = state == "found" and is_isolated(candidate)
                surfaces.append(DetectedSurface(candidate.points_m, candidate.centre_m, candidate, track, is_valid))
        return surfaces

    def _search_image(self, search: HandSearch) -> list[DetectedSurface]:
        frame, projection, overview = search.frame, search.projection, search.overview
        self._overview, self._last_search_s = overview, frame.time_s
        min_depth_m, max_depth_m = self._transform.zone.get_range_m("hand")
        previous_overview = search.previous_overview
        if search.includes_still_hands:
            self._last_full_search_s, previous_overview = frame.time_s, _NO_OVERVIEW
        if search.includes_still_hands and not search.tracked_hands:
            is_too_near = (overview > 0) & (overview < min_depth_m / projection.depth_scale)
            self.absence_state = "too_near" if is_too_near.mean() > TOO_NEAR_COVERAGE else "lost"
            max_depth_m = max(max_depth_m, MAX_REPORTED_DEPTH_M)
        seeds_m = find_seed_points(frame.depth, overview, previous_overview, projection, max_depth_m)
        if not len(seeds_m):
            return []
        surfaces = [
            DetectedSurface(hand.points_m, hand.centre_m, hand, replaces=replaced_track)
            for hand, replaced_track in search.find_new_hands(seeds_m)
        ]
        if search.outside_state and self.absence_state == "lost":
            self.absence_state = search.outside_state
        return surfaces
