"""NTU RGB+D's 60 actions (Shahroudy et al., CVPR 2016), as `.skeleton` files at any depth below the data directory."""

import re
from collections.abc import Iterator
from pathlib import Path

from handcue.models.data.samples import LabelSchema
from handcue.models.datasets.base import Entry, PublicDataset, require_path
from handcue.models.datasets.ntu_incomplete import INCOMPLETE_SAMPLE_NAMES
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import JointsFrame
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.input_file import InputFile
from handcue.streaming.formats.ntu import read_ntu

LABEL_SCHEMA = LabelSchema(tuple(f"A{action:03}" for action in range(1, 61)))
TRAINING_SUBJECTS = (1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38)
_FILE_NAME = re.compile(r"(?P<sample>S\d{3}C(?P<camera>\d{3})P(?P<subject>\d{3})R\d{3}(?P<label>A\d{3}))\.SKELETON")
# A file with no body has a line of at most three bytes per frame, and a clip has at most 300 frames.
_MAX_EMPTY_FILE_BYTES = 1000


def _list_entries(root: Path, is_test: bool) -> list[Entry]:
    entries = [
        Entry(path, _read_clip, match["label"], int(match["subject"]), group=int(match["camera"]), cache_key="actors")
        for path in sorted(require_path(root, ".skeleton files").rglob("*"))
        if (match := _FILE_NAME.fullmatch(path.name.upper()))
        and match["sample"] not in INCOMPLETE_SAMPLE_NAMES
        and _has_body(path)
    ]
    if missing_labels := sorted(set(LABEL_SCHEMA.labels) - {entry.label for entry in entries}):
        raise InputError(
            f"{root} has no file like S001C001P001R001{missing_labels[0]}.skeleton for {len(missing_labels)} actions."
        )
    return entries


def _has_body(path: Path) -> bool:
    return path.stat().st_size > _MAX_EMPTY_FILE_BYTES or not set(path.read_bytes().split()[1:]) <= {b"0"}


def _read_clip(path: Path) -> Iterator[JointsFrame]:
    return read_ntu(InputFile.from_path(path), ReadContext())


NTU = PublicDataset(
    LABEL_SCHEMA,
    {"joints": _list_entries},
    {
        "cross-subject": lambda entry: entry.subject not in TRAINING_SUBJECTS,
        "cross-view": lambda entry: entry.group == 1,
    },
    region="body",
)
