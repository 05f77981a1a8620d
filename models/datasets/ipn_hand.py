"""IPN Hand (Benitez-Garcia et al., ICPR 2020): continuous webcam streams, as MediaPipe's landmarks."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from handcue.models.data.annotations import read_annotations
from handcue.models.data.samples import NO_VARIANT, UNSCORED, LabelSchema
from handcue.models.datasets.base import Entry, PublicDataset, require_path
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import JointsFrame
from handcue.streaming.core.landmarks import LANDMARK_LAYOUT, deproject_landmarks

# Pointing is free cursor movement, which is no built-in gesture.
BUILT_IN_LABELS = {
    "click_one_finger": ("tap", "one_finger"),
    "click_two_fingers": ("tap", NO_VARIANT),
    "throw_up": ("swipe_up", "whole_hand"),
    "throw_down": ("swipe_down", "whole_hand"),
    "throw_left": ("swipe_left", "whole_hand"),
    "throw_right": ("swipe_right", "whole_hand"),
    "open_twice": (UNSCORED, NO_VARIANT),
    "double_click_one_finger": (UNSCORED, NO_VARIANT),
    "double_click_two_fingers": (UNSCORED, NO_VARIANT),
    "zoom_in": ("expand", NO_VARIANT),
    "zoom_out": ("pinch", NO_VARIANT),
}
LABEL_SCHEMA = LabelSchema(
    ("point_one_finger", "point_two_fingers", *BUILT_IN_LABELS), mirror_pairs=(("throw_left", "throw_right"),)
)


def _list_entries(root: Path, testing: bool) -> Iterator[Entry]:
    """Subjects are numbered from 1 in the order of their names."""
    table_path = require_path(root / ("test" if testing else "train") / "labels.csv", "train/ and test/")
    recordings = read_annotations(table_path)
    subjects = sorted({recording.subject for recording in recordings.values()})
    for path, recording in recordings.items():
        annotations = tuple(replace(annotation, is_loose=True) for annotation in recording.gestures)
        if unknown := {annotation.label for annotation in annotations} - set(LABEL_SCHEMA.labels):
            raise InputError(f"{table_path} has the unknown label {min(unknown)!r} for {path.name}.")
        subject = subjects.index(recording.subject) + 1
        yield Entry(path, _read_landmarks, "", subject, group=testing, annotations=annotations)


def _read_landmarks(path: Path) -> Iterator[JointsFrame]:
    with np.load(path) as file:
        joints_m, times_s = deproject_landmarks(file["landmarks"], file["image_size"]), file["timestamps"].tolist()
    return (JointsFrame(joints_m[index], time_s, index, LANDMARK_LAYOUT) for index, time_s in enumerate(times_s))


IPN_HAND = PublicDataset(
    LABEL_SCHEMA,
    {"joints": _list_entries},
    {"official": lambda entry: entry.group == 1},
    validation=lambda subject: subject % 5 == 0,
    built_in_labels=BUILT_IN_LABELS,
)
