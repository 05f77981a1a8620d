"""The search of a whole depth image for hands that have no track yet."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from handcue.streaming.core.frames import Depth, DepthFrame, Floats
from handcue.streaming.core.zone import HandState
from handcue.streaming.tracking.association import HandTrack
from handcue.streaming.tracking.camera_transform import CameraTransform
from handcue.streaming.tracking.depth.hand_candidates import (
    TRACKING_CELL_SIZE_M,
    compute_position_cost,
    compute_selection_cost,
    find_hand_candidates,
    has_forearm,
    is_body_part,
    is_isolated,
    is_off_forearm,
    is_on_same_arm,
    refine_candidate,
)
from handcue.streaming.tracking.depth.projection import ProjectionParameters
from handcue.streaming.tracking.depth.seed_search import measure_moved_area
from handcue.streaming.tracking.depth.segmentation import HandCandidate

# A track that has never moved this far may be a fixed object. It yields to a moving hand: at once if it has no
# forearm, and otherwise after FIXED_OBJECT_TIMEOUT_S.
FIXED_OBJECT_DISPLACEMENT_M, FIXED_OBJECT_TIMEOUT_S = 0.015, 15.0
# More than an arm's area moves around a person who walks, and no track starts there.
MAX_MOVED_AREA_M2 = 0.04


@dataclass(slots=True)
class HandSearch:
    frame: DepthFrame
    projection: ProjectionParameters
    transform: CameraTransform
    overview: Depth
    previous_overview: Depth
    tracked_hands: dict[HandTrack, HandCandidate]
    free_slot_count: int
    includes_still_hands: bool
    outside_state: HandState | None = None
    """Where the best hand outside the zone lies, if there is one."""

    def find_new_hands(self, seeds_m: Floats) -> Iterator[tuple[HandCandidate, HandTrack | None]]:
        """Yield each new hand in the zone, with the track that it replaces."""
        fixed_tracks = [] if self.includes_still_hands else list(filter(self._is_fixed_object, self.tracked_hands))
        untracked_hands: list[HandCandidate] = []
        seeds_m = self._select_seeds(seeds_m, accept_new_hands=self.free_slot_count > 0 or bool(fixed_tracks))
        for candidate in self._find_refined_candidates(seeds_m):
            # This also rejects the elbow of a hand outside the zone, which may well be inside it.
            if any(is_on_same_arm(candidate, hand) for hand in untracked_hands):
                continue
            state = self.transform.classify_position(candidate.centre_m, self.frame.camera)
            if track := next(
                (track for track, hand in self.tracked_hands.items() if is_on_same_arm(candidate, hand)), None
            ):
                if state == "found" and self._is_better_limb_end(candidate, self.tracked_hands[track]):
                    yield candidate, track
                    return
                continue
            if any(is_body_part(candidate, hand) for hand in (*untracked_hands, *self.tracked_hands.values())):
                continue
            untracked_hands.append(candidate)
            if state != "found":
                self.outside_state = self.outside_state or state
            elif self.free_slot_count > 0 or fixed_tracks:
                yield candidate, None if self.free_slot_count > 0 else fixed_tracks.pop()
                self.free_slot_count -= 1
                if self.free_slot_count <= 0:
                    return

    def _find_refined_candidates(self, seeds_m: Floats) -> Iterator[HandCandidate]:
        depth, projection = self.frame.depth, self.projection
        for coarse in find_hand_candidates(depth, projection, seeds_m):
            if (
                measure_moved_area(self.overview, self.previous_overview, projection, coarse.centre_m)
                > MAX_MOVED_AREA_M2
            ):
                continue
            refined = refine_candidate(depth, projection, coarse.centre_m, coarse.elbow_direction, TRACKING_CELL_SIZE_M)
            if refined and is_isolated(refined):
                yield refined

    def _select_seeds(self, seeds_m: Floats, accept_new_hands: bool) -> Floats:
        """Keep the seeds that lie on no tracked arm, and those that may show that an elbow is being tracked."""
        is_apart, is_other_end = np.full(len(seeds_m), accept_new_hands), np.zeros(len(seeds_m), bool)
        for hand in self.tracked_hands.values():
            offsets_m, is_off_arm = seeds_m - hand.centre_m, is_off_forearm(seeds_m, hand)
            is_better = compute_position_cost(offsets_m, self.projection) < 0
            is_other_end |= ~is_off_arm & is_better & ((offsets_m * offsets_m).sum(1) > 0.18**2)
            is_apart &= is_off_arm
        return np.asarray(seeds_m[is_apart | is_other_end])

    def _is_fixed_object(self, track: HandTrack) -> bool:
        has_timed_out = self.frame.time_s - track.start_s > FIXED_OBJECT_TIMEOUT_S
        is_still = track.max_displacement_m < FIXED_OBJECT_DISPLACEMENT_M
        return is_still and (has_timed_out or not has_forearm(self.tracked_hands[track]))

    def _is_better_limb_end(self, candidate: HandCandidate, tracked_hand: HandCandidate) -> bool:
        cost, tracked_cost = (compute_selection_cost(hand, self.projection) for hand in (candidate, tracked_hand))
        return math.dist(candidate.centre_m, tracked_hand.centre_m) > 0.15 and cost < tracked_cost - 0.08
