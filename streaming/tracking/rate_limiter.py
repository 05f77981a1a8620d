"""Selection of the frames to step on, by timestamp, so that the step rate does not depend on the frame rate."""

import math
from enum import Enum, auto

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import MAX_GAP_S

MIN_RATE_HZ = 8
MAX_CONSECUTIVE_JUMPS, MAX_CONSECUTIVE_SKIPS = 10, 200


class FrameAction(Enum):
    SKIP = auto()
    STEP = auto()
    RESTART = auto()
    """Step, after discarding all state: this is the first frame, or the timestamp has jumped."""


class FrameRateLimiter:
    """Only selected frames advance the schedule, so a second limiter selects every frame that the first selected."""

    def __init__(self, rate_hz: float) -> None:
        self._period_s = self._mean_interval_s = 1 / rate_hz
        self._last_frame_s = self._last_step_s = self._next_step_s = -math.inf
        self._jump_count = self._skip_count = self._interval_count = 0

    @property
    def frame_rate_hz(self) -> float:
        """A moving average of the rate of all frames, selected or not."""
        return 1 / self._mean_interval_s

    @property
    def too_slow(self) -> bool:
        return self._interval_count >= MIN_RATE_HZ and self.frame_rate_hz < MIN_RATE_HZ

    def finish(self) -> None:
        """Raise InputError if there were several frames, all with one timestamp."""
        if self._skip_count >= 2 and self._jump_count == 1 and not self._interval_count:
            raise InputError(f"Timestamps must be seconds that increase; all frames have {self._last_step_s:g}.")

    def __call__(self, time_s: float) -> FrameAction:
        if not math.isfinite(time_s):
            raise InputError(f"time_s must be a finite number of seconds; got {time_s}.")
        if 0 < (interval_s := time_s - self._last_frame_s) <= MAX_GAP_S:
            self._interval_count += 1
            self._mean_interval_s += (interval_s - self._mean_interval_s) * max(0.05, 1 / self._interval_count)
        self._last_frame_s = time_s
        gap_s = time_s - self._last_step_s
        if not 0 <= gap_s <= MAX_GAP_S:
            self._jump_count, self._skip_count = self._jump_count + 1, 0
            if self._jump_count > MAX_CONSECUTIVE_JUMPS:
                raise InputError(
                    f"Timestamps must be seconds that increase by at most {MAX_GAP_S} per frame; "
                    f"got {self._jump_count} consecutive jumps, the last of {gap_s:g}."
                )
            self._last_step_s, self._next_step_s = time_s, time_s + self._period_s
            return FrameAction.RESTART
        # The tolerance absorbs timestamp jitter, and the schedule preserves the mean rate.
        if gap_s == 0 or time_s < self._next_step_s - 0.2 * self._period_s:
            self._skip_count += 1
            if self._skip_count > MAX_CONSECUTIVE_SKIPS:
                raise InputError(
                    f"Timestamps must be seconds that increase; got {self._skip_count} consecutive frames "
                    f"near {time_s:g}."
                )
            return FrameAction.SKIP
        self._jump_count = self._skip_count = 0
        self._last_step_s = time_s
        self._next_step_s = max(self._next_step_s + self._period_s, time_s + 0.8 * self._period_s)
        return FrameAction.STEP
