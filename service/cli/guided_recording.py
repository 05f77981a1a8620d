"""`record --label`: prompts for takes of one gesture, and saves them in the directory layout that `train` reads."""

import glob
import re
from collections.abc import Iterable, Iterator
from itertools import chain, count
from pathlib import Path

import numpy as np
import typer

from handcue.models.data.custom_listing import NO_GESTURE, SUBJECT_SEPARATOR
from handcue.models.data.recording_tracks import TrackReader
from handcue.streaming import Frame, InputError, Zone, open_source
from handcue.streaming.core.frames import MAX_GAP_S
from handcue.streaming.core.preprocessing_config import Region
from handcue.streaming.formats.frame_log import get_partial_path
from handcue.streaming.formats.recorder import record
from handcue.streaming.sources.realtime import limit_duration

COUNTDOWN_S = 3
TAKE_DURATION_S = 3.0
NO_GESTURE_DURATION_S = 20.0
QUEUED_DURATION_S = 0.5
"""Frames that were queued while the previous take was saved span at most this time, and are discarded."""
MAX_TAKE_ATTEMPTS = 3


class GuidedRecorder:
    """Times each countdown by the frames' timestamps, so that a take starts at GO even if the source was behind."""

    def __init__(self, output_directory: Path, label: str, subject: str | None, region: Region) -> None:
        self._output_directory, self._region = output_directory, region
        self._label = _validate_file_name("--label", label)
        self._file_prefix = _validate_file_name("--subject", subject) + SUBJECT_SEPARATOR if subject else ""

    def record_takes(self, source: Iterable[Frame], zone: Zone, take_count: int, duration_s: float | None) -> None:
        """Record `take_count` takes, then motion with no gesture unless the subject has such a recording."""
        frames = iter(source)
        frames = chain([next(frames)], frames)  # Prompt only once the camera is streaming.
        if self._label.casefold() == NO_GESTURE:
            self._record_no_gesture(frames, zone, duration_s or NO_GESTURE_DURATION_S)
            return
        for take_number in range(1, take_count + 1):
            prompt = (
                f"Take {take_number} of {take_count}. "
                f"Hold your {self._region} in view, and on GO do {self._label} once."
            )
            self._record_valid_take(frames, zone, self._label, prompt, duration_s or TAKE_DURATION_S)
        if not self._get_take_path(NO_GESTURE, 1).exists():
            self._record_no_gesture(frames, zone, NO_GESTURE_DURATION_S)

    def _record_no_gesture(self, frames: Iterator[Frame], zone: Zone, duration_s: float) -> None:
        prompt = f"Now {duration_s:g} s of no gesture. On GO, move as you would between gestures."
        self._record_take(frames, zone, NO_GESTURE, prompt, duration_s)

    def _record_valid_take(
        self, frames: Iterator[Frame], zone: Zone, label: str, prompt: str, duration_s: float
    ) -> None:
        for _ in range(MAX_TAKE_ATTEMPTS):
            if self._record_take(frames, zone, label, prompt, duration_s):
                return
        raise InputError(
            f"{MAX_TAKE_ATTEMPTS} consecutive takes were discarded. "
            "Check --range-m, --roi and --rotate, and the camera's view with `handcue serve`."
        )

    def _record_take(self, frames: Iterator[Frame], zone: Zone, label: str, prompt: str, duration_s: float) -> bool:
        """Return whether the take was kept."""
        typer.echo(prompt)
        _count_down(frames)
        path = self._find_unused_path(label)
        path.parent.mkdir(parents=True, exist_ok=True)
        is_kept = False
        try:
            if not record(limit_duration(frames, duration_s), path):
                raise KeyboardInterrupt
            fault = _find_take_fault(path, self._region, zone, None if label == NO_GESTURE else duration_s)
            is_kept = fault is None
        finally:
            # An incomplete take would train the model on part of a gesture.
            get_partial_path(path).unlink(missing_ok=True)
            if not is_kept:
                path.unlink(missing_ok=True)
        typer.echo(f"Saved {path}" if is_kept else f"{fault} The take was discarded.")
        return is_kept

    def _find_unused_path(self, label: str) -> Path:
        paths = (self._get_take_path(label, take_number) for take_number in count(1))
        return next(path for path in paths if not any(path.parent.glob(f"{glob.escape(path.name)}*")))

    def _get_take_path(self, label: str, take_number: int) -> Path:
        return self._output_directory / label / f"{self._file_prefix}{take_number:03}.npz"


def _find_take_fault(path: Path, region: Region, zone: Zone, gesture_duration_s: float | None) -> str | None:
    """Return why `train` could not use the take, if so. A gesture's take must cover its duration without a gap."""
    if gesture_duration_s:
        times_s = [frame.time_s for frame in open_source(path)]
        if (gap_s := np.diff([*times_s, times_s[0] + gesture_duration_s]).max()) > MAX_GAP_S:
            return f"The source sent no frame for {gap_s:.1f} s."
    try:
        TrackReader(region, {}, zone).read_tracks(path)
    except InputError as error:
        return str(error)
    return None


def _count_down(frames: Iterator[Frame]) -> None:
    _skip_frames(frames, QUEUED_DURATION_S)
    for remaining_s in range(COUNTDOWN_S, 0, -1):
        typer.echo(f"{remaining_s}... ", nl=False)
        _skip_frames(frames, 1.0)
    typer.echo("GO")


def _skip_frames(frames: Iterator[Frame], duration_s: float) -> None:
    if not sum(1 for _ in limit_duration(frames, duration_s)):
        raise InputError("The source has ended. The completed takes are saved.")


def _validate_file_name(option: str, name: str) -> str:
    if not re.fullmatch(r'[^\\/:*?"<>|.\s\0-\x1f][^\\/:*?"<>|\0-\x1f]{0,79}', name) or name[-1] in ". ":
        raise InputError(f"{option} {name!r} is not a valid file name. Use letters, digits, inner spaces, '_' and '-'.")
    return name
