import numpy as np
import pytest

from handcue.streaming.sources.device_clock import DeviceClock
from handcue.streaming.sources.realsense import RealSenseSource

INTERVAL_S = 1 / 30


def convert_timestamps(clock, device_times_s, host_times_s):
    return [clock.convert_timestamp(*times_s) for times_s in zip(device_times_s, host_times_s, strict=True)]


def test_host_jitter_does_not_change_timestamps():
    device_times_s = 5 + np.arange(5) * INTERVAL_S
    times_s = convert_timestamps(DeviceClock(), device_times_s, [100, 100.3, 100.3, 100.3, 100.31])
    assert times_s == pytest.approx(device_times_s)


def test_32_bit_microsecond_counter_is_unwrapped_exactly():
    unwrapped_us = 2**32 - 50_000 + 33_333 * np.arange(5)
    clock = DeviceClock(RealSenseSource.clock_period_s)
    times_s = convert_timestamps(clock, unwrapped_us % 2**32 / 1e6, [0, 0.01, 0.2, 0.21, 0.22])
    assert times_s == pytest.approx(unwrapped_us / 1e6, abs=1e-6, rel=0)


@pytest.mark.parametrize("period_s", [np.inf, RealSenseSource.clock_period_s])
@pytest.mark.parametrize("step_s", [-5, 10, 1.7e9])
def test_clock_step_is_replaced_by_the_host_interval(period_s, step_s):
    host_times_s = np.arange(6) * INTERVAL_S
    device_times_s = 20 + host_times_s + step_s * (np.arange(6) >= 3)
    times_s = convert_timestamps(DeviceClock(period_s), device_times_s, host_times_s)
    assert times_s == pytest.approx(20 + host_times_s, abs=1e-5)


def test_restart_advances_by_the_host_interval():
    clock = DeviceClock()
    clock.convert_timestamp(7.0, 100.0)
    clock.mark_restart()
    assert clock.convert_timestamp(7.1, 104.0) == pytest.approx(11.0)
