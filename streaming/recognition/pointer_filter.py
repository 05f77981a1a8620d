"""Conversion of one hand's positions to a screen position.

A position is a complex number: metres to the performer's right, plus j times metres down.
"""

import math
from collections import deque

import numpy as np

from handcue.streaming.core.frames import Floats
from handcue.streaming.protocol.messages import ScreenPosition

DEFAULT_REGION_SIZE_M = (0.4, 0.3)
# A region without a fixed centre follows a hand that goes this far past its edge, as a share of its size.
REGION_MARGIN = 0.1

# The 1 euro filter's cutoff at rest, its increase with speed, and the cutoff of the speed estimate.
MIN_CUTOFF_HZ, CUTOFF_SLOPE_HZ_S_M, VELOCITY_CUTOFF_HZ = 0.15, 50.0, 2.0
# A lower speed is sensor noise or tremor, and does not raise the cutoff.
NOISE_SPEED_M_S = 0.012

# The fingers are moving while the hand's size varies by more than MIN_SIZE_CHANGE_M within SIZE_WINDOW_LENGTH steps.
SIZE_WINDOW_LENGTH, MIN_SIZE_CHANGE_M = 6, 0.002
# The largest shift of the centre, sideways and vertically, that is attributed to one metre of change in size.
MAX_SHIFT_RATIOS = (2.0, 6.0)
MAX_SHIFT_M = 0.055
# A hand that moved further than this in the steps before is travelling, and its change in size is ignored.
MAX_PRIOR_TRAVEL_M = 0.03
# The compensation decays over this much travel, so that a fixed region does not drift.
COMPENSATION_DECAY_M = 0.5


class OneEuroFilter:
    """The low-pass filter of Casiez, Roussel and Vogel (CHI 2012), whose cutoff rises with speed."""

    def __init__(self, position_m: complex) -> None:
        self._position_m = self._last_input_m = position_m
        self._velocity_m_s, self._sample_count = 0j, 1

    def filter_position(self, position_m: complex, elapsed_s: float) -> complex:
        velocity_m_s, self._last_input_m = (position_m - self._last_input_m) / elapsed_s, position_m
        self._velocity_m_s += _compute_gain(VELOCITY_CUTOFF_HZ, elapsed_s) * (velocity_m_s - self._velocity_m_s)
        cutoff_hz = MIN_CUTOFF_HZ + CUTOFF_SLOPE_HZ_S_M * max(abs(self._velocity_m_s) - NOISE_SPEED_M_S, 0)
        self._sample_count += 1
        self._position_m += max(_compute_gain(cutoff_hz, elapsed_s), 1 / self._sample_count) * (
            position_m - self._position_m
        )
        return self._position_m


class ShapeCompensator:
    """Removes the shift of a hand's centre that closing or opening the fingers causes, which is about 4 cm."""

    def __init__(self) -> None:
        self._history: deque[tuple[complex, float]] = deque(maxlen=2 * SIZE_WINDOW_LENGTH)
        self._offset_m = 0j
        self._origin: tuple[complex, float, complex] | None = None
        """The position, size and offset from before the fingers began to move, while they move."""
        self._max_size_change_m = 0.0

    def compensate_position(self, position_m: complex, size_m: float) -> complex:
        self._history.append((position_m, size_m))
        positions_m, sizes_m = zip(*self._history, strict=True)
        window_start = max(len(sizes_m) - SIZE_WINDOW_LENGTH, 0)
        if max(sizes_m[window_start:]) - min(sizes_m[window_start:]) <= MIN_SIZE_CHANGE_M:
            self._origin = None
        elif not self._origin and abs(positions_m[window_start] - positions_m[0]) < MAX_PRIOR_TRAVEL_M:
            self._origin, self._max_size_change_m = (*self._history[window_start], self._offset_m), 0.0
        if self._origin:
            origin_m, origin_size_m, origin_offset_m = self._origin
            self._max_size_change_m = max(self._max_size_change_m, abs(size_m - origin_size_m))
            shift_m = position_m - origin_m
            x_limit_m, y_limit_m = (min(ratio * self._max_size_change_m, MAX_SHIFT_M) for ratio in MAX_SHIFT_RATIOS)
            self._offset_m = origin_offset_m + complex(_taper(shift_m.real, x_limit_m), _taper(shift_m.imag, y_limit_m))
        elif len(positions_m) > 1 and (travel_m := abs(position_m - positions_m[-2])) > 0.005:
            self._offset_m *= math.exp(-travel_m / COMPENSATION_DECAY_M)
        return position_m - self._offset_m


class PointerFilter:
    """`region_m` is `RecognitionOptions.pointer_region`, and `scale` is the object's size relative to a hand."""

    def __init__(self, region_m: tuple[float, ...] | None, scale: float) -> None:
        region_m = tuple(length_m / scale for length_m in region_m) if region_m else DEFAULT_REGION_SIZE_M
        self._size_m, self._has_fixed_centre = region_m[-2:], len(region_m) == 4
        self._centre_m = complex(-region_m[0], region_m[1])
        self._scale, self._time_s = scale, 0.0
        self._compensator = ShapeCompensator()
        self._filter: OneEuroFilter | None = None

    def update_position(self, centre_m: Floats, points_m: Floats, time_s: float) -> ScreenPosition:
        """Return the screen position of a hand at `centre_m` (3,), whose `points_m` (N, 3) are relative to it."""
        size_m = math.sqrt(np.vdot(points_m, points_m) / len(points_m)) / self._scale
        position_m = self._compensator.compensate_position(complex(-centre_m[0], centre_m[1]) / self._scale, size_m)
        if self._filter:
            position_m = self._filter.filter_position(position_m, time_s - self._time_s)
        else:
            self._filter = OneEuroFilter(position_m)
            self._centre_m = self._centre_m if self._has_fixed_centre else position_m
        self._time_s = time_s
        return self._map_to_screen(position_m)

    def _map_to_screen(self, position_m: complex) -> ScreenPosition:
        offset_m, (width_m, height_m) = position_m - self._centre_m, self._size_m
        x, y = offset_m.real / width_m, offset_m.imag / height_m
        if not self._has_fixed_centre:
            limit = 0.5 + REGION_MARGIN
            self._centre_m += complex((x - _clamp(x, limit)) * width_m, (y - _clamp(y, limit)) * height_m)
        return 0.5 + _clamp(x, 0.5), 0.5 + _clamp(y, 0.5)


def _compute_gain(cutoff_hz: float, elapsed_s: float) -> float:
    return 1 / (1 + 1 / (math.tau * cutoff_hz * elapsed_s))


def _taper(shift_m: float, limit_m: float) -> float:
    """Return `shift_m` up to `limit_m`. A larger shift is a real movement, so the result falls to 0 at twice that."""
    return math.copysign(max(min(abs(shift_m), 2 * limit_m - abs(shift_m)), 0), shift_m)


def _clamp(value: float, limit: float) -> float:
    return max(-limit, min(value, limit))
