"""DHG-14/28 (De Smedt et al., CVPR Workshops 2016): SHREC'17's camera and gestures, in untrimmed clips."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from handcue.models.datasets import shrec17
from handcue.models.datasets.base import Entry, Kind, PublicDataset, require_path
from handcue.streaming.core.frames import JointsFrame, PointsFrame
from handcue.streaming.formats.joint_table import read_joint_table

_LIST_NAME = "informations_troncage_sequences.txt"
# DHG numbers V before +.
_LABELS = (*shrec17.LABEL_SCHEMA.labels[:11], "swipe_v", "swipe_plus", "shake")
_FINE_LABELS = ("grab", "expand", "pinch", "rotate_clockwise", "rotate_counterclockwise")


def _list_entries(root: Path, is_test: bool, kind: Kind) -> Iterator[Entry]:
    list_path = require_path(root / _LIST_NAME, f"{_LIST_NAME} and gesture_1/ to gesture_14/")
    for gesture, finger, subject, trial, first_index, last_index in shrec17.read_clip_list(list_path, column_count=6):
        directory = root / shrec17.CLIP_DIRECTORY.format(gesture, finger, subject, trial)
        yield Entry(
            directory if kind == "points" else directory / "skeleton_world.txt",
            partial(_read_trimmed_clip, first_index=first_index, last_index=last_index),
            _LABELS[gesture - 1],
            subject,
            shrec17.LABEL_SCHEMA.variants[finger - 1],
            cache_key=f"{first_index}-{last_index}",
        )


def _read_trimmed_clip(path: Path, first_index: int, last_index: int) -> Iterator[PointsFrame | JointsFrame]:
    if path.is_file():
        return islice(read_joint_table(path), first_index, last_index + 1)
    frames = shrec17.read_raw_clip(path, "general_information.txt", lambda index: f"depth_{index + 1}.png")
    return islice(frames, first_index, last_index + 1)


def _create_subject_fold(test_subject: int) -> Callable[[Entry], bool]:
    return lambda entry: entry.subject == test_subject


def _create_dataset(labels: tuple[str, ...]) -> PublicDataset:
    folds = {f"subject-{subject}": _create_subject_fold(subject) for subject in range(1, 21)}
    return PublicDataset(
        replace(shrec17.LABEL_SCHEMA, labels=labels),
        {"points": partial(_list_entries, kind="points"), "joints": partial(_list_entries, kind="joints")},
        folds,
        paper_folds=tuple(folds),
    )


DHG = _create_dataset(shrec17.LABEL_SCHEMA.labels)
DHG_FINE = _create_dataset(_FINE_LABELS)
DHG_COARSE = _create_dataset(tuple(label for label in shrec17.LABEL_SCHEMA.labels if label not in _FINE_LABELS))
