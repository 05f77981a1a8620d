"""Checks that a recording's timestamps are the seconds of a video."""

import numpy as np
from numpy.typing import ArrayLike

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import MAX_GAP_S

MIN_INTERVAL_S = 0.001


def compute_typical_interval(times: ArrayLike) -> float:
    """Return a quantile of the differences of `times` that is 0 only if most of them are repeats."""
    return float(np.quantile(np.diff(np.asarray(times, np.float64)), 0.6))


def compute_duration_s(times_s: ArrayLike) -> float:
    """Return the time that `times_s` cover. A pause or a clock step counts as MAX_GAP_S at most."""
    return float(np.diff(np.asarray(times_s, np.float64)).clip(0, MAX_GAP_S).sum())


def validate_timestamps(times_s: ArrayLike, name: str = "timestamps", max_interval_s: float = MAX_GAP_S) -> None:
    """Raise InputError unless `times_s` are finite and typically MIN_INTERVAL_S to `max_interval_s` apart."""
    times_s = np.asarray(times_s)
    if not np.isfinite(times_s).all():
        raise InputError(f"its {name} are not all finite. Correct them, or give --fps.")
    if len(times_s) < 2:
        return
    interval_s = compute_typical_interval(times_s)
    if interval_s == 0:
        cause = f", since {times_s.dtype} is too coarse for values near {times_s[0]:g}" * (times_s.dtype == np.float32)
        raise InputError(f"its {name} are mostly repeats{cause}. They must be increasing seconds, or give --fps.")
    if len(times_s) > 2 and not MIN_INTERVAL_S * 0.99 <= interval_s <= max_interval_s:
        raise InputError(f"its {name} are {interval_s:g} apart, so they are not the seconds of a video. Give --fps.")
