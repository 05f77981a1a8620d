"""The frame numbers and timestamps in a table's columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import MAX_GAP_S
from handcue.streaming.formats.delimited_text import parse_number, parse_seconds
from handcue.streaming.formats.timestamps import MIN_INTERVAL_S, compute_typical_interval, validate_timestamps

_SECONDS_PER_UNIT = {
    r"(?<![a-z])(ms|msecs?)(?![a-z])|(time|stamp|elapsed)ms|milli": 1e-3,
    r"(?<![a-z])([uμ]s|usecs?)(?![a-z])|(time|stamp|elapsed)us|micro": 1e-6,
    r"(?<![a-z])(ns|nsecs?)(?![a-z])|(time|stamp|elapsed)ns|nano": 1e-9,
    r"ticks": 1e-7,  # .NET's.
    r"(?<![a-z])(s|secs?|seconds?)(?![a-z])": 1.0,
}
_TIME_NAME = re.compile(
    r"time|stamp|elapsed|zeit|temps|tiempo|date|clock|ticks|millis|micros|nanos|^(t|ts|[mnuμ]?s|[mnu]?secs?|\w*seconds?)(?![a-z])"
)
# The date is ignored, since its order of day and month is ambiguous and only differences matter.
_TIME_OF_DAY = re.compile(r"(?<![\d:+])(\d{1,2}:)?\d{1,2}:\d\d([.,]\d+)?(?![\d:])")
_HALF_DAY_S = 43_200
# Without a stated unit, only one of s, ms, us and ns puts the interval in this range of 8 to 250 fps.
_MIN_INFERRED_INTERVAL_S, _MAX_INFERRED_INTERVAL_S = 0.004, 0.125


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.search(name))


def is_time_of_day(cell: str) -> bool:
    return bool(_TIME_OF_DAY.search(cell))


def get_seconds_per_unit(name: str) -> float | None:
    """Return the time unit that a column's `name` states."""
    return next(
        (seconds for pattern, seconds in _SECONDS_PER_UNIT.items() if re.search(pattern, name.casefold())), None
    )


@dataclass
class TimeParser:
    """Converts the successive cells of one column to seconds."""

    seconds_per_unit: float = 1.0
    _previous_time_s: float | None = None

    def parse_cell(self, cell: str) -> float:
        """Raises ValueError."""
        if not (match := _TIME_OF_DAY.search(cell)):
            return parse_number(cell) * self.seconds_per_unit
        time_s = parse_seconds(match[0])
        if self._previous_time_s is not None:  # Noon on a 12-hour clock, and midnight.
            time_s += _HALF_DAY_S * round((self._previous_time_s - time_s) / _HALF_DAY_S)
        self._previous_time_s = time_s
        return time_s


def infer_seconds_per_unit(name: str, times: Sequence[float], column_description: str) -> float:
    """Return the unit of a time column called `name`, from `times`, its value in each of the first frames."""
    seconds_per_unit = get_seconds_per_unit(name)
    if seconds_per_unit is None and len(times) > 1:
        interval = compute_typical_interval(times)
        if is_time_name(name) and not MIN_INTERVAL_S <= interval <= MAX_GAP_S:
            units = (
                unit
                for unit in (1e-3, 1e-6, 1e-9)
                if _MIN_INFERRED_INTERVAL_S <= interval * unit <= _MAX_INFERRED_INTERVAL_S
            )
            seconds_per_unit = next(units, None)
        elif interval > MAX_GAP_S:
            raise InputError(f"its times in {column_description} are {interval:g} apart, so not seconds. Give --fps.")
    if (
        seconds_per_unit
        and len(times) > 2
        and 0 < (interval_s := compute_typical_interval(times) * seconds_per_unit) < MIN_INTERVAL_S / 2
    ):
        raise InputError(
            f"its times in {column_description} are {interval_s:g} s apart. Remove any thousands separators, "
            "correct the unit in the header, or give --fps."
        )
    validate_timestamps(np.multiply(times, seconds_per_unit or 1.0), f"times in {column_description}")
    return seconds_per_unit or 1.0
