"""Holds out part of a user's recordings for validation."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from handcue.models.data.custom_dataset import (
    MAX_REPORTED_SKIPS,
    UNKNOWN_SUBJECT,
    CustomDataset,
    Recording,
    collect_samples,
)
from handcue.models.data.samples import AnnotatedSequence, DatasetSplit
from handcue.streaming.core.errors import InputError

MIN_TAKES = 3
# One in this many subjects or takes is held out.
VALIDATION_INTERVAL = 5
# Non-gesture recordings are short, so a larger fraction of them is held out.
NON_GESTURE_VALIDATION_FRACTION = 1 / 3
# A gesture that is held out of a long recording takes up to this much time before and after it.
CONTEXT_S = 1.0

Interval = tuple[float, float]


@dataclass(frozen=True)
class TrainValidationSplit:
    train: DatasetSplit
    validation: DatasetSplit
    """Its sequences include the uncut takes."""
    validation_subjects: tuple[str, ...]
    """Empty if the same subjects are on both sides."""


def split_dataset(dataset: CustomDataset) -> TrainValidationSplit:
    """Hold out whole subjects where possible, else each label's last takes, and always some non-gesture motion."""
    _check_take_counts(dataset)
    subjects = _select_validation_subjects(dataset)
    intervals: dict[AnnotatedSequence, list[Interval]] = {
        sequence: [(-math.inf, math.inf)]
        for recording in dataset.recordings
        for sequence in recording.sequences
        if recording.subject in subjects
    } or _select_validation_takes(dataset.recordings)
    non_gestures = [
        sequence for recording in dataset.recordings if not recording.clips for sequence in recording.sequences
    ]
    if intervals.keys().isdisjoint(non_gestures):
        for sequence in non_gestures:
            start_s, end_s = sequence.frames[0].time_s, sequence.frames[-1].time_s
            intervals[sequence] = [(end_s - NON_GESTURE_VALIDATION_FRACTION * (end_s - start_s), math.inf)]
    train, validation = list[Recording](), list[Recording]()
    for recording in dataset.recordings:
        pieces = [
            piece for sequence in recording.sequences for piece in _cut_sequence(sequence, intervals.get(sequence, []))
        ]
        for side, is_validation in (train, False), (validation, True):
            side.append(replace(recording, sequences=tuple(piece for flag, piece in pieces if flag == is_validation)))
    subject_names = tuple(dataset.subject_names[subject] for subject in sorted(subjects))
    return TrainValidationSplit(collect_samples(train), collect_samples(validation, uncut_takes=True), subject_names)


def _check_take_counts(dataset: CustomDataset) -> None:
    paths: dict[str, list[str]] = {label: [] for label in dataset.label_schema.labels}
    for recording in dataset.recordings:
        for clip in recording.clips:
            paths[clip.label].append(str(recording.path))
    lines = [
        f"{label!r} has {len(label_paths)}: {', '.join(label_paths) or 'none'}"
        for label, label_paths in paths.items()
        if len(label_paths) < MIN_TAKES
    ]
    if lines:
        heading = f"Too few takes. A gesture needs {MIN_TAKES}, and 10 are recommended."
        raise InputError("\n".join([heading, *lines, *dataset.skip_reasons[:MAX_REPORTED_SKIPS]]))


def _select_validation_subjects(dataset: CustomDataset) -> set[int]:
    """Select subjects who have every label, and without whom every label still has takes. All must be known."""
    labels_by_subject = defaultdict[int, set[str]](set)
    for clip in collect_samples(dataset.recordings).clips:
        labels_by_subject[clip.subject].add(clip.label)
    if UNKNOWN_SUBJECT in labels_by_subject:
        return set()
    all_labels, selected, covered_labels = set(dataset.label_schema.labels), set[int](), set[str]()
    for subject in sorted(labels_by_subject, reverse=True):
        remaining = (labels for other, labels in labels_by_subject.items() if other not in {subject, *selected})
        is_needed = len(selected) < len(labels_by_subject) // VALIDATION_INTERVAL
        if (is_needed or labels_by_subject[subject] - covered_labels) and set().union(*remaining) == all_labels:
            selected.add(subject)
            covered_labels |= labels_by_subject[subject]
    return selected if covered_labels == all_labels else set()


def _select_validation_takes(recordings: Sequence[Recording]) -> dict[AnnotatedSequence, list[Interval]]:
    """Return the intervals of the last gestures of each label, with their context."""
    candidates = defaultdict[str, list[tuple[AnnotatedSequence, Interval]]](list)
    for recording in recordings:
        for sequence in recording.sequences:
            context_s = math.inf if recording.is_take else CONTEXT_S
            for index, annotation in enumerate(annotations := sequence.annotations):
                # The context ends halfway to a neighbouring gesture.
                before_s = (annotation.start_s - annotations[index - 1].end_s) / 2 if index else math.inf
                after_s = (
                    (annotations[index + 1].start_s - annotation.end_s) / 2 if annotations[index + 1 :] else math.inf
                )
                interval = annotation.start_s - min(context_s, before_s), annotation.end_s + min(context_s, after_s)
                candidates[annotation.label].append((sequence, interval))
    intervals = defaultdict[AnnotatedSequence, list[Interval]](list)
    for label_candidates in candidates.values():
        for sequence, interval in label_candidates[-max(len(label_candidates) // VALIDATION_INTERVAL, 1) :]:
            intervals[sequence].append(interval)
    return intervals


def _cut_sequence(sequence: AnnotatedSequence, intervals: Sequence[Interval]) -> list[tuple[bool, AnnotatedSequence]]:
    """Cut `sequence` at the ends of `intervals`. Return each piece, and whether it lies inside them."""

    def is_inside(time_s: float) -> bool:
        return any(start_s <= time_s < end_s for start_s, end_s in intervals)

    pieces = []
    for is_piece_inside, group in groupby(sequence.frames, lambda frame: is_inside(frame.time_s)):
        if len(frames := tuple(group)) > 1:
            annotations = tuple(
                annotation
                for annotation in sequence.annotations
                if is_inside((annotation.start_s + annotation.end_s) / 2) == is_piece_inside
                and annotation.start_s < frames[-1].time_s
                and annotation.end_s > frames[0].time_s
            )
            pieces.append((is_piece_inside, AnnotatedSequence(frames, annotations, sequence.subject)))
    return pieces
