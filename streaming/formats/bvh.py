"""BVH motion capture files."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from handcue.streaming.core.errors import InputError, require_extra
from handcue.streaming.core.frames import JointsFrame
from handcue.streaming.core.layouts import LAYOUTS
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.delimited_text import check_text_size
from handcue.streaming.formats.hand_arrays import create_joints_frames
from handcue.streaming.formats.input_file import InputFile, translate_parse_errors

# BVH has y up and z toward the viewer. It states no unit; Berkeley MHAD's, like most, is centimetres.
BVH_AXIS_SIGNS = (1, -1, -1)
# Motion capture runs at up to 480 fps. Faster files are subsampled to between this rate and twice it.
MAX_BVH_FPS = 60
_MOTION_HEADER = re.compile(rb"Frames:\s*(\d{1,12})\s+Frame Time:\s*(\d*\.?\d+(?:[eE][-+]?\d)?)")
_MAX_HIERARCHY_BYTES = 2**20


def read_bvh(file: InputFile, context: ReadContext) -> Iterator[JointsFrame]:
    """The layout is the file's own hierarchy, without its end sites."""
    with require_extra("bvh"):
        from pybvh import read_bvh_file

    check_text_size(file)
    header_text = file.read_bytes(_MAX_HIERARCHY_BYTES)
    if not (header := _MOTION_HEADER.search(header_text)) or not float(header[2]):
        raise InputError("it has no MOTION section with `Frames:` and a positive `Frame Time:`.")
    context.check_limits(int(header[1]), 12 * header_text.count(b"CHANNELS"), int(header[1]) * float(header[2]))
    with TemporaryDirectory() as directory:  # pybvh reads only from a path.
        if not (path := file.path):
            with file.open() as stream, (path := Path(directory, "upload.bvh")).open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        with translate_parse_errors():
            motion = read_bvh_file(path, world_up="+y", warn_on_world_up_disagreement=False)
            joints = motion.joint_positions()
    parents_by_joint = dict(motion.edges)
    parents = tuple(parents_by_joint.get(joint, -1) for joint in range(motion.joint_count))
    layout = next((layout for layout in LAYOUTS.values() if layout.parents == parents), parents)
    metadata = context.merge_file_metadata(layout=layout, unit="cm")
    fps = metadata.fps or 1 / motion.frame_time
    indices = range(0, motion.frame_count, max(int(fps / MAX_BVH_FPS), 1))
    yield from create_joints_frames((([joints[index] * BVH_AXIS_SIGNS], index / fps) for index in indices), metadata)
