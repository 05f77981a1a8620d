from types import SimpleNamespace

import pytest

from handcue.streaming.sources import realtime
from handcue.streaming.sources.realtime import limit_duration, replay_in_real_time


class FakeClock:
    now_s = 0.0

    def monotonic(self):
        return self.now_s

    def sleep(self, duration_s):
        self.now_s += duration_s


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(realtime, "time", clock := FakeClock())
    return clock


def create_frames(*times_s):
    return [SimpleNamespace(time_s=time_s) for time_s in times_s]


def test_replay_follows_timestamps_and_limits_jumps(clock):
    yield_times_s = [clock.now_s for _ in replay_in_real_time(create_frames(5, 5.1, 60, 1, 1.2))]
    assert yield_times_s == pytest.approx([0, 0.1, 0.6, 0.6, 0.8])


def test_replay_does_not_make_up_for_a_long_stall(clock):
    frames = replay_in_real_time(create_frames(0, 0.3, 0.6))
    next(frames)
    clock.sleep(10)
    assert [clock.now_s for _ in frames] == pytest.approx([10, 10.2])


def test_duration_is_measured_from_the_first_frame():
    assert [frame.time_s for frame in limit_duration(create_frames(5, 5.5, 6, 6.5), 1)] == [5, 5.5]
