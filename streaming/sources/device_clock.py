"""Converts a camera's timestamps to one increasing timeline."""

import math

MAX_CLOCK_LEAD_S = 1.0
"""A device interval that exceeds the host's interval by more than this is a clock step."""
MIN_INTERVAL_S = 0.001


class DeviceClock:
    """Follows the device's clock, and substitutes the host's interval where that clock steps or restarts.

    `period_s` is the time after which the device's counter wraps to zero.
    """

    def __init__(self, period_s: float = math.inf) -> None:
        self._period_s = period_s
        self._time_s: float | None = None
        self._device_time_s = self._host_time_s = math.nan

    def mark_restart(self) -> None:
        """Treat the next device timestamp as unrelated to the previous one."""
        self._device_time_s = math.nan

    def convert_timestamp(self, device_time_s: float, host_time_s: float) -> float:
        """Return the time of a frame that arrived at `host_time_s` on the host's monotonic clock."""
        interval_s = (device_time_s - self._device_time_s) % self._period_s
        host_interval_s = host_time_s - self._host_time_s
        if not 0 < interval_s <= host_interval_s + MAX_CLOCK_LEAD_S:
            interval_s = max(host_interval_s, MIN_INTERVAL_S)
        self._time_s = device_time_s if self._time_s is None else self._time_s + interval_s
        self._device_time_s, self._host_time_s = device_time_s, host_time_s
        return self._time_s
