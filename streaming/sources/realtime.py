"""Iterators that pace or cut a sequence of frames by their timestamps."""

import time
from collections.abc import Generator, Iterable
from typing import Protocol

from handcue.streaming.core.frames import MAX_GAP_S

MAX_CATCH_UP_S = 0.1


class _Timestamped(Protocol):
    @property
    def time_s(self) -> float: ...


def replay_in_real_time[T: _Timestamped](frames: Iterable[T]) -> Generator[T]:
    """Yield each frame when its timestamp is due.

    A gap between timestamps is limited to `MAX_GAP_S`. After a stall in the consumer, at most `MAX_CATCH_UP_S` of
    frames are yielded without delay.
    """
    due_time_s, previous_frame = time.monotonic(), None
    for frame in frames:
        interval_s = min(max(frame.time_s - previous_frame.time_s, 0), MAX_GAP_S) if previous_frame else 0
        now_s = time.monotonic()
        due_time_s, previous_frame = max(due_time_s + interval_s, now_s - MAX_CATCH_UP_S), frame
        time.sleep(max(due_time_s - now_s, 0))
        yield frame


def limit_duration[T: _Timestamped](frames: Iterable[T], duration_s: float) -> Generator[T]:
    """Yield frames until one is `duration_s` later than the first. That one is consumed and not yielded."""
    start_time_s = None
    for frame in frames:
        start_time_s = frame.time_s if start_time_s is None else start_time_s
        if frame.time_s - start_time_s >= duration_s:
            return
        yield frame
