"""NVGesture's depth videos (Molchanov et al., CVPR 2016)."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from handcue.models.data.samples import LabelSchema
from handcue.models.datasets.base import Entry, PublicDataset, require_path
from handcue.streaming.core.errors import InputError, require_extra
from handcue.streaming.core.frames import Camera, PointsFrame
from handcue.streaming.formats.delimited_text import read_rows

FPS = 30
# The videos have 8 bits, in which nearer is brighter, and no unit. These values give a hand about its real size.
CAMERA = Camera(width=320, height=240, intrinsics=(224.5, 224.5, 160, 120), depth_scale=0.0028)
DEPTH_OF_BLACK = 268
MAX_POINT_COUNT = 512
LABEL_SCHEMA = LabelSchema(tuple(f"class_{number:02}" for number in range(1, 26)))
_LIST_LINE = re.compile(r"path:(\S*subject(\d+)\S*)\s+depth:(\w+):(\d+):(\d+)\s.*label:(\d+)")


def _list_entries(root: Path, is_test: bool) -> Iterator[Entry]:
    list_name = f"nvgesture_{'test' if is_test else 'train'}_correct_cvpr2016_v2.lst"
    list_path = require_path(root / list_name, "Video_data/ and the two .lst files")
    try:
        for line_number, cells in read_rows(list_path):
            match = _LIST_LINE.search(" ".join(cells))
            if not match or (label := f"class_{int(match[6]):02}") not in LABEL_SCHEMA.labels:
                raise InputError(f"line {line_number} should have path:, depth:VIDEO:START:END and label:1 to 25.")
            directory, subject, video_name, start, end, _ = match.groups()
            read_clip = partial(_read_clip, start_index=int(start), end_index=int(end))
            path = root / directory.replace("\\", "/") / f"{video_name}.avi"
            yield Entry(path, read_clip, label, int(subject), group=is_test, cache_key=f"{start}-{end}")
    except InputError as error:
        raise InputError(f"Cannot read {list_path}: {error}") from error


def _read_clip(path: Path, start_index: int, end_index: int) -> Iterator[PointsFrame]:
    """Sample up to MAX_POINT_COUNT points from the foreground of each frame, by Otsu's threshold."""
    with require_extra("webcam"):
        import cv2

    video, rng = cv2.VideoCapture(path), np.random.default_rng(0)
    for index in range(end_index):
        has_frame, image = video.read()
        if not has_frame:
            raise InputError(f"it ends at frame {index}, and its list says {end_index}.")
        if index >= start_index:
            _, foreground = cv2.threshold(image[..., 0], 0, 1, cv2.THRESH_OTSU)
            rows, columns = rng.permutation(np.argwhere(foreground))[:MAX_POINT_COUNT].T
            depth = DEPTH_OF_BLACK - image[rows, columns, 0].astype(int)
            yield PointsFrame(CAMERA.deproject(rows, columns, depth), index / FPS, index)


NVGESTURE = PublicDataset(LABEL_SCHEMA, {"points": _list_entries}, {"official": lambda entry: entry.group == 1})
