"""NTU RGB+D's `.skeleton` files."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import JointsFrame
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.delimited_text import Row, parse_number, read_rows
from handcue.streaming.formats.hand_arrays import KINECT_AXIS_SIGNS, create_joints_frames
from handcue.streaming.formats.input_file import InputFile

NTU_FPS, NTU_JOINT_COUNT = 30, 25
# The publishers tell furniture from people by the ratio of width to height. These are the usual thresholds.
MAX_PERSON_ASPECT_RATIO, MIN_PERSON_FRAME_SHARE = 0.8, 0.3

# The joints (25, 3) of one tracked body, by frame index.
Body = dict[int, NDArray[np.float32]]


def read_ntu(file: InputFile, context: ReadContext) -> Iterator[JointsFrame]:
    """Read the main actor and, with the layout ntu25_pair, the second one."""
    metadata, rows = context.merge_file_metadata(layout="ntu25_pair", fps=NTU_FPS), read_rows(file)
    assert metadata.layout
    assert metadata.fps
    if len(metadata.layout.parents) != NTU_JOINT_COUNT:
        raise InputError(f"an NTU RGB+D skeleton has {NTU_JOINT_COUNT} joints, unlike the layout {metadata.layout}.")
    frame_count, bodies = _read_count(rows), defaultdict[str, Body](dict)
    context.check_limits(frame_count, metadata.layout.joints * 12)
    for frame_index in range(frame_count):
        for _ in range(_read_count(rows)):
            body_id = _read_row(rows).cells[0]
            if (joint_count := _read_count(rows)) != NTU_JOINT_COUNT:
                raise InputError(f"frame {frame_index} has a body of {joint_count} joints, not {NTU_JOINT_COUNT}.")
            bodies[body_id][frame_index] = np.array([_read_position(rows) for _ in range(joint_count)], np.float32)
    absent_m = np.full((NTU_JOINT_COUNT, 3), np.nan, np.float32)
    actors = [*_rank_actors(list(bodies.values())), {}, {}][: metadata.layout.people]
    frames_m = (np.concatenate([actor.get(index, absent_m) for actor in actors]) for index in range(frame_count))
    timed_joints = (([joints_m * KINECT_AXIS_SIGNS], index / metadata.fps) for index, joints_m in enumerate(frames_m))
    yield from create_joints_frames(timed_joints, metadata)


def _rank_actors(bodies: list[Body]) -> list[Body]:
    """Drop furniture, and sort by motion. A person who lies down looks like furniture, so one body always stays."""
    tracks_m = [np.nan_to_num(list(body.values())) for body in bodies]
    # The summed variance of each joint over time, weighted by the frame count so that a brief glitch ranks low.
    order = sorted(
        range(len(bodies)), key=lambda index: (-tracks_m[index].var(0).sum() * len(bodies[index]), -len(bodies[index]))
    )
    return [bodies[index] for index in [index for index in order if _is_person(tracks_m[index])] or order[:1]]


def _is_person(track_m: NDArray[np.float32]) -> bool:
    width_m, height_m, _ = np.ptp(track_m, axis=1).T
    return bool(np.mean(width_m <= MAX_PERSON_ASPECT_RATIO * height_m) > MIN_PERSON_FRAME_SHARE)


def _read_row(rows: Iterator[Row]) -> Row:
    if not (row := next(rows, None)):
        raise InputError("it is truncated.")
    return row


def _read_count(rows: Iterator[Row]) -> int:
    line_number, cells = _read_row(rows)
    if len(cells) != 1 or not cells[0].isdecimal() or len(cells[0]) > 9:
        raise InputError(f"line {line_number} should be a count of frames, bodies or joints, as in NTU RGB+D.")
    return int(cells[0])


def _read_position(rows: Iterator[Row]) -> tuple[float, float, float]:
    line_number, cells = _read_row(rows)
    try:
        x, y, z = map(parse_number, cells[:3])
    except ValueError as error:
        raise InputError(f"line {line_number} should start with a joint's x, y and z.") from error
    return x, y, z
