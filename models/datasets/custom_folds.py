"""Presents a user's recordings like a public dataset, with folds by subject."""

from collections.abc import Callable, Sequence
from pathlib import Path

from handcue.models.data.custom_dataset import UNKNOWN_SUBJECT, CustomDataset
from handcue.models.data.samples import Clip
from handcue.models.datasets.base import Entry, Kind, PublicDataset
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.preprocessing_config import Region

MAX_FOLD_COUNT = 5


def create_subject_folds(dataset: CustomDataset, region: Region, fold_names: Sequence[str] = ()) -> PublicDataset:
    """Each fold's name lists its test subjects. The default folds test every subject once."""
    entries = [_create_entry(recording.path, clip) for recording in dataset.recordings for clip in recording.clips]
    if unnamed := [entry.path for entry in entries if entry.subject == UNKNOWN_SUBJECT]:
        raise InputError(f"Splits by subject need every take's subject, and {unnamed[0]} names none (SUBJECT--NUMBER).")
    names = [dataset.subject_names[subject] for subject in sorted({entry.subject for entry in entries})]
    if len(names) < 2:
        raise InputError(f"Splits by subject need takes of at least 2 subjects; got {len(names)}.")
    fold_names = fold_names or [
        ",".join(names[index::MAX_FOLD_COUNT]) for index in range(min(len(names), MAX_FOLD_COUNT))
    ]
    folds = {name: _create_predicate(dataset.parse_subjects(name)) for name in fold_names}
    kind: Kind = "joints" if dataset.first_frame.kind == "joints" else "points"
    return PublicDataset(
        dataset.label_schema, {kind: lambda *_: entries}, folds, region=region, paper_folds=tuple(folds)
    )


def _create_entry(path: Path, clip: Clip) -> Entry:
    return Entry(path, lambda _: clip.frames, clip.label, clip.subject)


def _create_predicate(test_subjects: set[int]) -> Callable[[Entry], bool]:
    return lambda entry: entry.subject in test_subjects
