"""SHREC'21 (Caputo et al., 2021): continuous streams of a hand's joints, with gestures amid real non-gesture motion."""

from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

from handcue.models.data.samples import NO_VARIANT, UNSCORED, GestureAnnotation, LabelSchema
from handcue.models.datasets.base import Entry, PublicDataset, require_path
from handcue.streaming.core.errors import InputError
from handcue.streaming.formats.delimited_text import read_rows
from handcue.streaming.formats.joint_table import read_joint_table

FPS = 50
_LABELS = "one two three four ok menu left right circle v cross grab pinch tap deny knob expand"
LABEL_SCHEMA = LabelSchema(tuple(_LABELS.split()))
# DENY and KNOB resemble `shake` and the rotations. The static poses and CIRCLE are no built-in gesture.
BUILT_IN_LABELS = {
    "left": ("swipe_left", NO_VARIANT),
    "right": ("swipe_right", NO_VARIANT),
    "v": ("swipe_v", NO_VARIANT),
    "cross": ("swipe_x", NO_VARIANT),
    "grab": ("grab", "whole_hand"),
    "pinch": ("pinch", "one_finger"),
    "tap": ("tap", "one_finger"),
    "expand": ("expand", "whole_hand"),
    "deny": (UNSCORED, NO_VARIANT),
    "knob": (UNSCORED, NO_VARIANT),
}


def _list_entries(root: Path, testing: bool) -> Iterator[Entry]:
    """The data set names no subjects, so each stream counts as one."""
    list_path = root / (
        "test_set/annotations_revised.txt" if testing else "training_set/annotations_revised_training.txt"
    )
    rows = read_rows(require_path(list_path, "training_set/ and test_set/"))
    for line, (stream, *cells) in dropwhile(lambda row: not row[1][0].isdecimal(), rows):  # Skips any title or header.
        cells = [cell.lower() for cell in cells if cell]
        try:
            stream_id = int(stream)
            spans = zip(cells[::3], map(int, cells[1::3]), map(int, cells[2::3]), strict=True)
            annotations = tuple(
                GestureAnnotation(label, (start - 1) / FPS, (end - 1) / FPS) for label, start, end in spans
            )
        except ValueError as error:
            raise InputError(f"Line {line} of {list_path} should be id;LABEL;start;end;...") from error
        if unknown := {annotation.label for annotation in annotations} - set(LABEL_SCHEMA.labels):
            raise InputError(f"Line {line} of {list_path} has the unknown label {unknown.pop()!r}.")
        path = list_path.parent / "sequences" / f"{stream}.txt"
        yield Entry(path, read_joint_table, "", stream_id, group=testing, annotations=annotations, cache_key="axes-2")


SHREC21 = PublicDataset(
    LABEL_SCHEMA,
    {"joints": _list_entries},
    {"official": lambda entry: entry.group == 1},
    validation=lambda stream: stream % 5 == 0,
    built_in_labels=BUILT_IN_LABELS,
)
