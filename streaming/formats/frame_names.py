"""The order and the timestamps of frames that are stored one per file, from the files' names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from handcue.streaming.core.errors import InputError
from handcue.streaming.formats.input_file import InputFile

_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
# Unix time from 2001 to 2033 has ten digits, and three more for each of ms, us and ns.
_INTEGER_UNIX_TIME = re.compile(r"1[0-9]{9}(?:[0-9]{3}){1,3}")
_MIN_UNIX_TIME_S, _MAX_UNIX_TIME_S = 1e9, 2e9

# Files whose names differ only in their numbers and letter case, by their common pattern, such as "depth/#.png".
SeriesByPattern = dict[str, list[InputFile]]


def group_series(files: Iterable[InputFile]) -> SeriesByPattern:
    series_by_pattern = defaultdict(list)
    for file in files:
        series_by_pattern[f"{file.directory_name}/{_NUMBER.sub('#', file.base_name)}".lstrip("/")].append(file)
    return series_by_pattern


def select_depth_series(series_by_pattern: SeriesByPattern) -> list[InputFile]:
    """A single file beside a series is ignored, and so is 16-bit infrared beside a series named depth."""
    patterns = [pattern for pattern, series in series_by_pattern.items() if len(series) > 1] or list(series_by_pattern)
    patterns = [pattern for pattern in patterns if "depth" in pattern.lower()] or patterns
    patterns = [pattern for pattern in patterns if "depth" in pattern.rpartition("/")[2]] or patterns
    if len(patterns) > 1:
        raise InputError(f"it holds several series of depth frames: {', '.join(sorted(patterns)[:5])}. Keep one.")
    return series_by_pattern[patterns[0]]


def sort_series(series: Sequence[InputFile]) -> tuple[list[InputFile], list[float] | None, list[int]]:
    """Return the files in order, their Unix times if the names hold them, and their frame numbers from 0."""
    columns = list(zip(*(_NUMBER.findall(file.base_name) for file in series), strict=True))
    varying_columns = [column for column in columns if len(set(column)) > 1]
    keys = np.array([_parse_name_numbers(column) for column in varying_columns]).reshape(-1, len(series))
    order = np.lexsort(keys[::-1]) if len(keys) else np.arange(len(series))
    times_s, frame_numbers = None, list(range(len(series)))
    for column, values in zip(varying_columns, keys[:, order], strict=True):
        if all(_INTEGER_UNIX_TIME.fullmatch(text) for text in column):
            times_s = (values / 10.0 ** (len(column[0]) - 10)).tolist()
        elif all("." in text for text in column) and _MIN_UNIX_TIME_S < values.min() < _MAX_UNIX_TIME_S:
            times_s = values.tolist()
        elif len(keys) == 1 and np.isfinite(values).all() and np.median(steps := np.diff(values)) == 1 <= steps.min():
            frame_numbers = [round(value - values[0]) for value in values.tolist()]  # A gap is dropped frames.
    return [series[index] for index in order], times_s, frame_numbers


def _parse_name_numbers(texts: Sequence[str]) -> list[float]:
    """Parse the numbers at one position of a series' names.

    ROS exporters write SEC.NSEC without padding, so "7.5" may be 7.000000005. Where the fractions differ in length
    and none starts with 0, the interpretation with the more regular intervals is chosen.
    """
    decimals = [float(text) for text in texts]
    parts = [text.partition(".") for text in texts]
    fractions = [fraction for _, _, fraction in parts]
    lengths = set(map(len, fractions))
    if len(lengths) == 1 or 0 in lengths or any(fraction[0] == "0" and len(fraction) > 1 for fraction in fractions):
        return decimals
    unpadded = [float(f"{seconds}.{fraction.zfill(max(lengths))}") for seconds, _, fraction in parts]
    return min(decimals, unpadded, key=lambda values: float(np.diff(np.sort(values)).std().round(6)))
