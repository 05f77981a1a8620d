"""Tests of whether the end of a limb in one depth image is a hand."""

import math
from bisect import insort
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from handcue.streaming.core.frames import Depth, Floats
from handcue.streaming.tracking.association import Vector
from handcue.streaming.tracking.depth.projection import ProjectionParameters
from handcue.streaming.tracking.depth.segmentation import (
    MIN_DEPTH_M,
    NO_DIRECTION,
    SQUARE_CM,
    FillSettings,
    HandCandidate,
    segment_limb_end,
)
from handcue.streaming.tracking.point_sampling import HAND_RADIUS_M

TRACKING_CELL_SIZE_M, SEARCH_CELL_SIZE_M = 0.005, 0.009
# The (max_step_m, max_behind_m) to try in turn. The later ones separate a hand from a chest or face just behind it.
FILL_LIMITS_M = ((0.03, math.inf), (0.02, 0.04), (0.015, 0.025))
MAX_SEED_COUNT = 10
FOREARM_LENGTH_M = 0.3


def refine_candidate(
    depth: Depth, projection: ProjectionParameters, start_m: Vector, elbow_direction: Vector, cell_size_m: float
) -> HandCandidate | None:
    """Return the end of the limb near `start_m`, with the first of FILL_LIMITS_M that leaves its background out."""
    first_candidate = None
    for limits_m in FILL_LIMITS_M:
        candidate = segment_limb_end(depth, projection, start_m, elbow_direction, FillSettings(cell_size_m, *limits_m))
        if not candidate:
            break
        if not _includes_background(candidate):
            return candidate if not first_candidate or candidate.occluded_share < 0.3 else first_candidate
        first_candidate = first_candidate or candidate
    return first_candidate


def _includes_background(candidate: HandCandidate) -> bool:
    return (
        candidate.area_m2 > 220 * SQUARE_CM or candidate.limb_area_m2 > 130 * SQUARE_CM or candidate.palm_coverage > 0.9
    )


def is_possible_hand(candidate: HandCandidate) -> bool:
    """The lenient test, for a hand that is already tracked."""
    is_narrow = candidate.palm_coverage < 0.9 or candidate.limb_area_m2 < 150 * SQUARE_CM
    return 10 * SQUARE_CM < candidate.area_m2 < 320 * SQUARE_CM and is_narrow


def is_probable_hand(candidate: HandCandidate) -> bool:
    """The strict test, for starting a track."""
    return (
        30 * SQUARE_CM < candidate.area_m2 < 240 * SQUARE_CM
        and candidate.limb_area_m2 < 130 * SQUARE_CM
        and candidate.palm_coverage < 0.84
        and candidate.occluded_share < 0.23
        and not candidate.is_open_ended
    )


def is_isolated(candidate: HandCandidate) -> bool:
    """Return whether most of the candidate's outline is a true edge, which a part of a larger surface lacks."""
    return candidate.occluded_share < 0.3 and not _includes_background(candidate)


def is_body_part(candidate: HandCandidate, hand: HandCandidate) -> bool:
    """Return whether `candidate` is probably a piece of the body behind `hand`, and not a second hand."""
    x, y, z = np.subtract(candidate.centre_m, hand.centre_m)
    has_thin_forearm = 10 * SQUARE_CM < candidate.limb_area_m2 < 70 * SQUARE_CM and candidate.palm_coverage < 0.75
    return bool(z > 0.12 and math.hypot(x, y) < 0.5 and not has_thin_forearm)


def has_forearm(candidate: HandCandidate) -> bool:
    return candidate.elbow_direction != NO_DIRECTION


def is_on_same_arm(candidate: HandCandidate, hand: HandCandidate) -> bool:
    """Return whether `candidate` lies on the forearm of `hand`, or is the other end of that forearm."""
    offset_m = np.subtract(hand.centre_m, candidate.centre_m)
    distance_m = math.hypot(*offset_m)
    points_at_hand = distance_m < 0.45 and offset_m @ candidate.elbow_direction > 0.8 * distance_m
    return bool(points_at_hand or not is_off_forearm(candidate.centre_m, hand))


def is_off_forearm(points_m: ArrayLike, hand: HandCandidate) -> NDArray[np.bool_]:
    """Return which of `points_m` (..., 3) lie on neither `hand` nor its forearm."""
    offsets_m, direction = np.subtract(points_m, hand.centre_m), np.array(hand.elbow_direction)
    offsets_m -= (offsets_m @ direction).clip(0, FOREARM_LENGTH_M)[..., None] * direction
    return np.asarray((offsets_m * offsets_m).sum(-1) > HAND_RADIUS_M**2)


def compute_position_cost(points_m: ArrayLike, projection: ProjectionParameters) -> NDArray[np.float64]:
    """Return the levelled z + 0.4 * y of `points_m` (..., 3). Nearer and higher points cost less."""
    gravity_y, gravity_z = projection.gravity_y, projection.gravity_z
    return np.asarray(np.dot(points_m, (0, 0.4 * gravity_y - gravity_z, 0.4 * gravity_z + gravity_y)))


def compute_selection_cost(candidate: HandCandidate, projection: ProjectionParameters) -> float:
    """An elbow resembles a fist but has more limb attached, and furniture ends far to one side."""
    side_offset_m = max(abs(candidate.centre_m[0]) - 0.25, 0)
    position_cost = float(compute_position_cost(candidate.centre_m, projection))
    return position_cost + 15 * candidate.limb_area_m2 + 0.6 * side_offset_m


def find_hand_candidates(depth: Depth, projection: ProjectionParameters, seeds_m: Floats) -> Iterator[HandCandidate]:
    """Yield the probable hands near `seeds_m` (N, 3), lowest selection cost first."""
    seeds_m = seeds_m[np.argsort(compute_position_cost(seeds_m, projection))]
    hands: list[HandCandidate] = []
    for _ in range(MAX_SEED_COUNT):
        if not len(seeds_m):
            break
        # No later seed can lead to a hand of lower cost than these.
        while hands and compute_position_cost(seeds_m[0] - hands[0].centre_m, projection) > 0.15:
            yield hands.pop(0)
        candidate = refine_candidate(depth, projection, tuple(seeds_m[0].tolist()), NO_DIRECTION, SEARCH_CELL_SIZE_M)
        seeds_m = seeds_m[((seeds_m - seeds_m[0]) ** 2).sum(1) > 0.1**2]
        if candidate:
            seeds_m = seeds_m[((seeds_m - candidate.centre_m) ** 2).sum(1) > 0.12**2]
            if is_probable_hand(candidate) and not any(
                is_rejected(candidate, depth, projection)
                for is_rejected in (_is_at_image_side, _is_head, _is_against_body)
            ):
                insort(hands, candidate, key=lambda hand: compute_selection_cost(hand, projection))
    yield from hands


def _is_at_image_side(candidate: HandCandidate, depth: Depth, projection: ProjectionParameters) -> bool:
    """Return whether a hand's width does not fit between the candidate's centre and the left or right border."""
    x, _, z = candidate.centre_m
    column, margin_px = x / z * projection.fx + projection.cx, 0.04 / z * projection.fx
    return not margin_px < column < depth.shape[1] - margin_px


def _is_head(candidate: HandCandidate, depth: Depth, projection: ProjectionParameters) -> bool:
    """Some cameras do not see hair, which leaves a face the size of a hand. Unlike a hand, it has shoulders below."""
    if candidate.palm_coverage < 0.72:
        if 12 * SQUARE_CM < candidate.limb_area_m2 < 45 * SQUARE_CM:
            return False
        # A hand in front of a chest has the chest beside it too.
        offsets_m = _sample_depth_offsets(candidate, depth, projection, (-0.12, 0.04), 0.14)
        if candidate.occluded_share < 0.15 and np.mean((offsets_m > 0.05) & (offsets_m < 0.2)) > 0.4:
            return False
    offsets_m = _sample_depth_offsets(candidate, depth, projection, (0.14, 0.3), 0.14)
    return bool(np.mean((offsets_m > -0.3) & (offsets_m < 0.13)) > 0.45)


def _is_against_body(candidate: HandCandidate, depth: Depth, projection: ProjectionParameters) -> bool:
    """Return whether the candidate lies against a body and is a hanging hand, or is as thick as a shoulder."""
    _, y, z = candidate.elbow_direction
    is_hanging = y * projection.gravity_y + z * projection.gravity_z < -0.7 and candidate.limb_area_m2 > 20 * SQUARE_CM
    if not is_hanging and candidate.palm_coverage < 0.72 and candidate.limb_area_m2 < 60 * SQUARE_CM:
        return False
    offsets_m = _sample_depth_offsets(candidate, depth, projection, (-0.3, 0.3), 0.3)
    return bool(np.mean((offsets_m > -0.4) & (offsets_m < 0.25)) > 0.15)


def _sample_depth_offsets(
    candidate: HandCandidate,
    depth: Depth,
    projection: ProjectionParameters,
    drop_range_m: tuple[float, float],
    half_width_m: float,
) -> NDArray[np.float64]:
    """Return how far the image lies behind each point of a vertical 9x9 grid, placed relative to the candidate."""
    drops_m = np.linspace(*drop_range_m, 9)
    x, y, z = candidate.centre_m
    ys = y + drops_m[:, None] * projection.gravity_y
    zs = np.maximum(z + drops_m[:, None] * projection.gravity_z, MIN_DEPTH_M)
    rows = (ys * projection.fy / zs + projection.cy).astype(int).clip(0, depth.shape[0] - 1)
    columns = ((x + np.linspace(-half_width_m, half_width_m, 9)) * projection.fx / zs + projection.cx).astype(int)
    readings = depth[rows, columns.clip(0, depth.shape[1] - 1)]
    return np.where(readings > 0, readings * projection.depth_scale - zs, np.inf)
