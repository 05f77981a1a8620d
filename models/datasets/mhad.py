"""Berkeley MHAD's skeletons (Ofli et al., WACV 2013), as BVH files at any depth below the data directory."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from handcue.models.data.samples import LabelSchema
from handcue.models.datasets.base import Entry, PublicDataset, require_path
from handcue.streaming.core.frames import JointsFrame
from handcue.streaming.formats.bvh import read_bvh
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.input_file import InputFile

_LABELS = "jump jumping_jacks bend punch wave_two_hands wave_one_hand clap throw sit_and_stand sit_down stand_up"
LABEL_SCHEMA = LabelSchema(tuple(_LABELS.split()))
# (subject, action, repetition).
_UNRECORDED_CLIP = (4, 8, 5)


def _list_entries(root: Path, is_test: bool) -> Iterator[Entry]:
    paths = require_path(root, "skl_s01_a01_r01.bvh and the other clips").rglob("*.*")
    paths_by_name = {path.name.lower(): path for path in paths}
    for subject, action, repetition in product(range(1, 13), range(1, 12), range(1, 6)):
        if (subject, action, repetition) != _UNRECORDED_CLIP:
            name = f"skl_s{subject:02}_a{action:02}_r{repetition:02}.bvh"
            label = LABEL_SCHEMA.labels[action - 1]
            yield Entry(paths_by_name.get(name, root / name), _read_clip, label, subject, cache_key="")


def _read_clip(path: Path) -> Iterator[JointsFrame]:
    return read_bvh(InputFile.from_path(path), ReadContext())


MHAD = PublicDataset(
    LABEL_SCHEMA, {"joints": _list_entries}, {"official": lambda entry: entry.subject > 7}, region="body"
)
