"""The common reader of public data sets: splits, file checks and caching."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from handcue.models.data.frame_cache import read_cached_frames
from handcue.models.data.samples import (
    NO_VARIANT,
    AnnotatedSequence,
    Clip,
    DatasetSplit,
    Frames,
    GestureAnnotation,
    LabelSchema,
)
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import JointsFrame, PointsFrame
from handcue.streaming.core.preprocessing_config import Region

Kind = Literal["points", "joints"]
Split = Literal["train", "validation", "test"]


@dataclass(frozen=True)
class Entry:
    """A recording that has not been read yet: a clip of `label` or, with `annotations`, a sequence."""

    path: Path
    read: Callable[[Path], Iterable[PointsFrame | JointsFrame]]
    label: str
    subject: int
    variant: str = NO_VARIANT
    group: int = 0
    """Any other key that a fold tests, such as the camera or the official list."""
    annotations: tuple[GestureAnnotation, ...] | None = None
    cache_key: str | None = None
    """Set if reading is slow. Together with the file, it must identify this recording."""


@dataclass(frozen=True)
class PublicDataset:
    label_schema: LabelSchema
    entries: Mapping[Kind, Callable[[Path, bool], Iterable[Entry]]]
    """Lists the recordings in a root directory. The flag selects the test split; other entries may be included."""
    folds: Mapping[str, Callable[[Entry], bool]]
    """Whether an entry is in the test split. The first fold is the default."""
    validation: Callable[[int], bool] | None = None
    """Whether a training subject is in the validation split. By default, the last fifth is."""
    region: Region = "hand"
    paper_folds: tuple[str, ...] = ()
    """The folds that the papers average over, if not just the first."""
    built_in_labels: Mapping[str, tuple[str, str]] | None = None
    """For a data set of sequences, the shipped bundles' label and variant for each label that has a counterpart."""

    def read_with_built_in_labels(self, root: Path, split: Split) -> DatasetSplit:
        """Return the sequences of joints with the shipped bundles' labels. Other labels become no gesture."""
        counterparts = self.built_in_labels
        assert counterparts
        return DatasetSplit.from_sequences(
            replace(
                sequence,
                annotations=tuple(
                    replace(one, label=counterparts[one.label][0], variant=counterparts[one.label][1])
                    for one in sequence.annotations
                    if one.label in counterparts
                ),
            )
            for sequence in self.read(root, split, "joints").sequences
        )

    def read(self, root: Path, split: Split, kind: Kind = "points", fold: str | None = None) -> DatasetSplit:
        if kind not in self.entries:
            raise InputError(
                f"This data set has no {kind}. Choose a model or architecture for {next(iter(self.entries))}."
            )
        if fold and fold not in self.folds:
            raise InputError(f"--fold {fold} is not one of {', '.join(self.folds)}.")
        is_test = self.folds[fold or next(iter(self.folds))]
        known_entries = (
            entry
            for entry in self.entries[kind](root, split == "test")
            if entry.label in self.label_schema.labels or not entry.label
        )
        entries = [entry for entry in known_entries if is_test(entry) == (split == "test")]
        if split != "test":
            subjects = sorted({entry.subject for entry in entries})
            is_validation = self.validation or subjects[len(subjects) - (len(subjects) + 3) // 5 :].__contains__
            entries = [entry for entry in entries if is_validation(entry.subject) == (split == "validation")]
        if not entries and split != "validation":
            raise InputError(f"{root} holds no {split} recordings.")
        if missing := [str(entry.path) for entry in entries if not entry.path.exists()]:
            raise InputError(
                f"{len(missing)} of {len(entries)} {split} recordings are missing: {', '.join(missing[:3])}"
            )
        clips, sequences = [], []
        for entry in entries:
            if entry.annotations is None:
                clips.append(Clip(_read_entry(entry), entry.label, entry.variant, entry.subject))
            else:
                sequences.append(AnnotatedSequence(_read_entry(entry), entry.annotations, entry.subject))
                clips.extend(sequences[-1].extract_clips())
        return DatasetSplit(tuple(clips), tuple(sequences))


def require_path(path: Path, expected: str) -> Path:
    if not path.exists():
        raise InputError(f"{path} is missing. --data is the directory that holds {expected}.")
    return path


def _read_entry(entry: Entry) -> Frames:
    try:
        if entry.cache_key is None:
            return tuple(entry.read(entry.path))
        return read_cached_frames(entry.path, entry.cache_key, entry.read)
    except (ValueError, IndexError, EOFError, OSError) as error:
        raise InputError(f"Cannot read {entry.path}: {error}") from error
