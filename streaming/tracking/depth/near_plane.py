"""Completion of a hand that is partly nearer than the camera's minimum range, where the image has a hole."""

import math

from handcue.streaming.core.frames import Depth
from handcue.streaming.tracking.association import Vector
from handcue.streaming.tracking.depth.hand_candidates import FILL_LIMITS_M, TRACKING_CELL_SIZE_M, is_isolated
from handcue.streaming.tracking.depth.projection import ProjectionParameters
from handcue.streaming.tracking.depth.segmentation import FillSettings, HandCandidate, segment_limb_end

# The minimum range is the least depth at which hands have been seen, once a hand has ended there in a hole along
# MIN_CUT_LENGTH_M, in MIN_CUT_COUNT frames.
PLANE_TOLERANCE_M, MIN_CUT_LENGTH_M, MIN_CUT_COUNT = 0.002, 0.03, 2


class NearPlaneEstimator:
    def __init__(self) -> None:
        self._min_depth_m, self._cut_count = math.inf, 0

    def complete_candidate(
        self,
        candidate: HandCandidate | None,
        depth: Depth,
        projection: ProjectionParameters,
        predicted_m: Vector,
        elbow_direction: Vector,
    ) -> HandCandidate | None:
        """Return `candidate`, or the hand with its hole filled at the minimum range if that range cuts it."""
        if candidate:
            if candidate.min_depth_m < self._min_depth_m - PLANE_TOLERANCE_M:
                self._min_depth_m, self._cut_count = candidate.min_depth_m, 0
            is_at_plane = candidate.min_depth_m < self._min_depth_m + PLANE_TOLERANCE_M
            self._cut_count += is_at_plane and candidate.cut_length_m > MIN_CUT_LENGTH_M
        else:
            is_at_plane = predicted_m[2] < self._min_depth_m + 0.03
        if not is_at_plane or self._cut_count < MIN_CUT_COUNT:
            return candidate
        settings = FillSettings(TRACKING_CELL_SIZE_M, *FILL_LIMITS_M[0], hole_depth_m=self._min_depth_m - 0.01)
        completed = segment_limb_end(depth, projection, predicted_m, elbow_direction, settings)
        return completed if completed and is_isolated(completed) else candidate
