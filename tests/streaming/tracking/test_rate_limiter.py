import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from handcue.streaming import InputError
from handcue.streaming.tracking.rate_limiter import FrameAction, FrameRateLimiter


def select_frames(times_s, limiter=None):
    limiter = limiter or FrameRateLimiter(15)
    return [(time_s, action) for time_s in times_s if (action := limiter(time_s)) is not FrameAction.SKIP]


@pytest.mark.parametrize("fps", [15, 29.97, 30, 60, 90, 300])
def test_step_rate_is_independent_of_frame_rate(fps):
    times_s = np.arange(int(20 * fps)) / fps
    jitter_s = np.random.default_rng(0).uniform(-0.001, 0.001, len(times_s))
    assert len(select_frames(1.7e9 + times_s + jitter_s)) == pytest.approx(300, abs=2)


@given(st.lists(st.floats(-0.1, 0.7), max_size=10))
def test_second_limiter_selects_every_frame_of_the_first(intervals_s):
    selected = select_frames(np.cumsum(intervals_s))
    assert select_frames(time_s for time_s, _ in selected) == selected


def test_repeated_timestamps_are_skipped_and_jumps_restart():
    assert select_frames([1, 1, 1.1, 1.1, 1.7, 0.2]) == [
        (1, FrameAction.RESTART),
        (1.1, FrameAction.STEP),
        (1.7, FrameAction.RESTART),
        (0.2, FrameAction.RESTART),
    ]


@pytest.mark.parametrize("times", [np.arange(50) * 33.0, np.zeros(300), [np.nan]], ids=["ms", "constant", "nan"])
def test_timestamps_must_be_increasing_seconds(times):
    with pytest.raises(InputError, match="seconds"):
        select_frames(times)


def test_finish_refuses_a_short_stream_with_one_timestamp():
    select_frames([2, 2, 2], limiter := FrameRateLimiter(15))
    with pytest.raises(InputError, match="all frames have 2"):
        limiter.finish()


@pytest.mark.parametrize(("fps", "too_slow"), [(6, True), (15, False), (60, False)])
def test_frame_rate_counts_skipped_frames_too(fps, too_slow):
    select_frames(np.arange(2 * fps) / fps, limiter := FrameRateLimiter(15))
    assert (limiter.frame_rate_hz, limiter.too_slow) == (pytest.approx(fps), too_slow)
