"""MSR Action3D (Li, Zhang and Liu, CVPR Workshops 2010): the usual 557 clips, at any depth below the data directory."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, product
from pathlib import Path

import numpy as np

from handcue.models.data.samples import LabelSchema
from handcue.models.data.track_extraction import TRACKING_VERSION, extract_tracks
from handcue.models.datasets.base import Entry, Kind, PublicDataset, require_path
from handcue.streaming.core.frames import JointsFrame, PointsFrame
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.depth_images import create_depth_frames
from handcue.streaming.formats.input_file import InputFile
from handcue.streaming.formats.joint_table import read_joint_table
from handcue.streaming.formats.mat import read_mat
from handcue.streaming.formats.metadata import SourceMetadata

# A Kinect at half resolution. The unit is not published: this one puts a person at their skeleton's distance.
DEPTH_METADATA = SourceMetadata(intrinsics=(285.6, 285.6, 160, 120), depth_scale=0.00512, fps=15, mirrored=True)
_LABELS = (
    "high_arm_wave horizontal_arm_wave hammer hand_catch forward_punch high_throw draw_x draw_tick draw_circle "
    "hand_clap two_hand_wave side_boxing bend forward_kick side_kick jogging tennis_swing tennis_serve golf_swing "
    "pick_up_and_throw"
)
LABEL_SCHEMA = LabelSchema(tuple(_LABELS.split()))
# Never recorded, or too noisy: (action, subject) for all three repetitions, and (action, subject, repetition).
_EXCLUDED_CLIPS = {
    *((1, 4), (2, 4), (3, 4), (4, 4), (5, 4), (6, 4), (13, 9), (15, 3), (15, 4), (15, 5)),
    *((2, 3, 2), (4, 3, 1), (4, 3, 3), (5, 6, 3), (6, 6, 3), (7, 4, 1), (7, 4, 3), (7, 7, 3)),
    *((14, 3, 1), (15, 2, 3), (20, 7, 1), (20, 7, 3), (20, 10, 3)),
}
# The paper does not publish its five random sets of training subjects, so these are another five.
_TRAINING_SUBJECT_SETS = ((3, 4, 5, 7, 8), (1, 3, 4, 7, 10), (1, 5, 6, 9, 10), (3, 5, 6, 7, 8), (1, 2, 3, 8, 9))


def _list_entries(root: Path, is_test: bool, kind: Kind) -> Iterator[Entry]:
    suffixes = ("sdepth.mat", "sdepth.bin") if kind == "points" else ("skeleton3d.txt",)
    read_clip = read_depth_clip if kind == "points" else read_joint_table
    paths_by_name = {path.name.lower(): path for path in require_path(root, "MSR Action3D's files").rglob("[aA]*_*.*")}
    for action, subject, repetition in product(range(1, 21), range(1, 11), (1, 2, 3)):
        if _EXCLUDED_CLIPS.isdisjoint({(action, subject), (action, subject, repetition)}):
            names = [f"a{action:02}_s{subject:02}_e{repetition:02}_{suffix}" for suffix in suffixes]
            path = next((paths_by_name[name] for name in names if name in paths_by_name), root / names[0])
            yield Entry(path, read_clip, LABEL_SCHEMA.labels[action - 1], subject, cache_key=str(TRACKING_VERSION))


def read_depth_clip(path: Path) -> list[PointsFrame | JointsFrame]:
    """Return the points of the body in each frame in which it is found."""
    context = ReadContext(DEPTH_METADATA)
    if path.suffix.lower() == ".mat":
        frames = read_mat(InputFile.from_path(path), context)
    else:  # The publishers' format is int32 throughout: frame count, width and height, and then the frames.
        (frame_count, width, height), pixels = np.split(np.fromfile(path, "<i4"), [3])
        frames = create_depth_frames(((image, None) for image in pixels.reshape(frame_count, height, width)), context)
    return list(chain.from_iterable(extract_tracks(frames, Preprocessing(points=8, region="body"))))


def _create_fold(training_subjects: tuple[int, ...], is_swapped: bool = False) -> Callable[[Entry], bool]:
    return lambda entry: (entry.subject in training_subjects) == is_swapped


_PAPER_FOLDS = {
    f"split-{number}{'-swapped' * is_swapped}": _create_fold(subjects, is_swapped)
    for number, subjects in enumerate(_TRAINING_SUBJECT_SETS, 1)
    for is_swapped in (False, True)
}
MSR_ACTION3D = PublicDataset(
    LABEL_SCHEMA,
    {"points": partial(_list_entries, kind="points"), "joints": partial(_list_entries, kind="joints")},
    {"subjects-1-5": _create_fold((1, 2, 3, 4, 5)), **_PAPER_FOLDS},
    region="body",
    paper_folds=tuple(_PAPER_FOLDS),
)
