"""SHREC'17 (De Smedt et al., 3DOR 2017), in its publishers' layout or as the PointLSTM authors preprocess it."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import dropwhile
from pathlib import Path

import numpy as np

from handcue.models.data.samples import LabelSchema
from handcue.models.datasets.base import Entry, Kind, PublicDataset, require_path
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import Camera, PointsFrame
from handcue.streaming.formats.delimited_text import Row, is_number, parse_number, read_rows
from handcue.streaming.formats.image_sequence import read_depth_image
from handcue.streaming.formats.joint_table import read_joint_table

FPS = 30.0
CAMERA = Camera(width=640, height=480, intrinsics=(463.889, 463.889, 320, 240), depth_scale=0.001, mirrored=True)
VALIDATION_SUBJECTS = (19, 20, 21)
CLIP_DIRECTORY = "gesture_{}/finger_{}/subject_{}/essai_{}"
MAX_POINT_COUNT = 512
_HAND_BOXES_NAME = "general_informations.txt"
# The PointLSTM authors rename the directory that the publishers' archive unpacks to.
_ORIGINAL_DIRECTORY_NAMES = ("SHREC2017", "HandGestureDataset_SHREC2017")
_PROCESSED_DIRECTORY_NAME = "Processed_SHREC2017"

# The performer faces the camera, so their right is the camera's -x.
_STROKES = {"swipe_right": (-1, 0, 0), "swipe_left": (1, 0, 0), "swipe_up": (0, -1, 0), "swipe_down": (0, 1, 0)}
_PATHS = (*_STROKES, "swipe_x", "swipe_plus", "swipe_v", "shake")
LABEL_SCHEMA = LabelSchema(
    labels=("grab", "tap", "expand", "pinch", "rotate_clockwise", "rotate_counterclockwise", *_PATHS),
    variants=("one_finger", "whole_hand"),
    mirror_pairs=(("swipe_right", "swipe_left"), ("rotate_clockwise", "rotate_counterclockwise")),
    strokes=_STROKES,
    paths=frozenset(_PATHS),
    one_way=frozenset({"expand", "pinch"}),
    in_place=frozenset({("grab", "whole_hand")}),
)


def _list_entries(root: Path, is_test: bool, kind: Kind) -> Iterator[Entry]:
    list_name = f"{'test' if is_test else 'train'}_gestures.txt"
    # `root` may also be the unpacked directory itself, and Windows unpacks it into another of the same name.
    directories = [*(root / name for name in _ORIGINAL_DIRECTORY_NAMES), root]
    directories += [directory / directory.name for directory in directories]
    original_directory = next((path for path in directories if (path / list_name).exists()), directories[0])
    list_path = require_path(
        original_directory / list_name, " or ".join(f"{name}/" for name in _ORIGINAL_DIRECTORY_NAMES)
    )
    processed_directory = (root.resolve().parent if original_directory == root else root) / _PROCESSED_DIRECTORY_NAME
    for gesture, finger, subject, trial, _, _, raw_frame_count in read_clip_list(list_path, column_count=7):
        clip_name = CLIP_DIRECTORY.format(gesture, finger, subject, trial)
        clip_directory, clouds_path = original_directory / clip_name, processed_directory / clip_name / "pts_label.npy"
        label, variant = LABEL_SCHEMA.labels[gesture - 1], LABEL_SCHEMA.variants[finger - 1]
        create_entry = partial(Entry, label=label, variant=variant, subject=subject, group=is_test)
        if kind == "joints":
            yield create_entry(clip_directory / "skeletons_world.txt", read_joint_table, cache_key="")
        elif not clouds_path.exists() and (clip_directory / _HAND_BOXES_NAME).exists():
            yield create_entry(clip_directory, read_raw_clip, cache_key="")
        else:
            yield create_entry(clouds_path, partial(_read_processed_clip, raw_frame_count=raw_frame_count))


def read_clip_list(path: Path, column_count: int) -> list[list[int]]:
    """Return rows of integers that start with a gesture and a finger mode. A title or header is skipped."""
    try:
        return [_parse_clip_row(row, column_count) for row in dropwhile(_is_title, read_rows(path))]
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _is_title(row: Row) -> bool:
    return sum(bool(cell) and is_number(cell) for cell in row.cells) < 4


def _parse_clip_row(row: Row, column_count: int) -> list[int]:
    values = [parse_number(cell) for cell in row.cells[:column_count] if is_number(cell)]
    if len(values) < column_count or not all(value.is_integer() and value >= 0 for value in values):
        raise InputError(f"line {row.line_number} should have {column_count} non-negative integers.")
    if not (1 <= values[0] <= len(LABEL_SCHEMA.labels) and values[1] in (1, 2)):
        raise InputError(f"line {row.line_number} should start with a gesture from 1 to 14 and a finger mode, 1 or 2.")
    return [int(value) for value in values]


def _read_processed_clip(path: Path, raw_frame_count: int) -> tuple[PointsFrame, ...]:
    pixels = np.load(path)
    points_m = CAMERA.deproject(pixels[..., 0], pixels[..., 1], pixels[..., 2])
    # A clip of fewer than 32 frames repeats some of them as key frames.
    raw_indices, key_indices = np.unique(np.arange(len(points_m)) * raw_frame_count // len(points_m), return_index=True)
    return tuple(
        PointsFrame(points_m[key_index], raw_index / FPS, raw_index)
        for raw_index, key_index in zip(raw_indices.tolist(), key_indices, strict=True)
    )


def read_raw_clip(
    directory: Path,
    hand_boxes_name: str = _HAND_BOXES_NAME,
    format_image_name: Callable[[int], str] = "{}_depth.png".format,
) -> Iterator[PointsFrame]:
    """Sample up to MAX_POINT_COUNT points from the annotated hand box in each depth image of a clip."""
    rng, hand_boxes = np.random.default_rng(0), np.loadtxt(directory / hand_boxes_name, ndmin=2)[:, -4:].astype(int)
    for index, (x, y, width, height) in enumerate(hand_boxes):
        with (directory / format_image_name(index)).open("rb") as stream:
            depth = read_depth_image(stream, format_image_name(index))
        is_in_box = np.zeros(depth.shape, bool)
        is_in_box[max(y, 0) : y + height, max(x, 0) : x + width] = True
        rows, columns = rng.permutation(np.argwhere(is_in_box & (depth > 0)))[:MAX_POINT_COUNT].T
        yield PointsFrame(CAMERA.deproject(rows, columns, depth[rows, columns]), index / FPS, index)


SHREC17 = PublicDataset(
    LABEL_SCHEMA,
    {"points": partial(_list_entries, kind="points"), "joints": partial(_list_entries, kind="joints")},
    {"official": lambda entry: entry.group == 1},
    validation=VALIDATION_SUBJECTS.__contains__,
)
