"""Frames in a file or pipe that stays readable up to any truncation point.

The format is a version line, a hello line, and then wire frames, each after its uint32 length.
"""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

from pydantic import ValidationError

from handcue.streaming.core.errors import InputError, format_validation_error
from handcue.streaming.core.frames import Frame
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.depth_images import create_depth_frames
from handcue.streaming.formats.hand_arrays import create_joints_frames, create_points_frames
from handcue.streaming.formats.input_file import InputFile
from handcue.streaming.formats.metadata import EMPTY_METADATA
from handcue.streaming.protocol import codec
from handcue.streaming.protocol.handshake import HELLO

VERSION_LINE = b"handcue frames 1\n"
SUFFIX = ".part"
_LENGTH = struct.Struct("<I")
_MAX_HELLO_BYTES = 2**16


def write_frames(stream: IO[bytes], frames: Iterable[Frame]) -> None:
    first_frame = None
    for frame in frames:
        if not first_frame:
            first_frame, hello = frame, codec.create_hello(frame)
            stream.write(VERSION_LINE + hello.model_dump_json(exclude_unset=True).encode() + b"\n")
        elif get_stream_properties(frame) != get_stream_properties(first_frame):
            raise InputError(f"The size, calibration or layout of the source changed at frame {frame.sequence}.")
        message = codec.encode_frame(frame)
        stream.write(_LENGTH.pack(len(message)) + message)
        stream.flush()


def read_frames(stream: IO[bytes]) -> Iterator[Frame]:
    """Yield the complete frames. A truncated last frame is ignored."""
    if not (version_line := stream.readline(100)):
        return
    if version_line != VERSION_LINE:
        raise InputError("it was not written by `handcue record`, or was written by a newer handcue.")
    try:
        hello = HELLO.validate_json(stream.readline(_MAX_HELLO_BYTES))
    except ValidationError as error:
        raise InputError(f"its header is damaged: {format_validation_error(error)}") from error
    while len(prefix := stream.read(_LENGTH.size)) == _LENGTH.size:
        length = min(_LENGTH.unpack(prefix)[0], codec.MAX_MESSAGE_BYTES)
        if len(message := stream.read(length)) < length:
            return
        yield codec.decode_frame(message, hello)


def get_stream_properties(frame: Frame) -> object:
    """Return what must be equal in all frames of one recording."""
    if frame.kind == "joints":
        return frame.joints_m.shape, frame.layout, frame.image_size
    return frame.camera if frame.kind == "depth" else None


def read_frame_log(file: InputFile, context: ReadContext) -> Iterator[Frame]:
    with file.open() as stream:
        frames = read_frames(stream)
        if not (first_frame := next(frames, None)):
            return
        frames, fps = chain([first_frame], frames), context.metadata.fps
        if context.metadata == EMPTY_METADATA:
            yield from frames
        elif first_frame.kind == "depth":
            context.merge_file_metadata(
                **first_frame.camera.model_dump(include={"intrinsics", "depth_scale", "mirrored"})
            )
            timed_images = ((frame.array, frame.time_s) for frame in frames)
            yield from create_depth_frames(timed_images, context, first_frame.camera.distortion)
        else:
            timed_hands = (
                (frame.hands_m, index / fps if fps else frame.time_s)
                for index, frame in enumerate(frames)
                if frame.kind != "depth"
            )
            if first_frame.kind == "points":
                yield from create_points_frames(timed_hands, context.metadata)
            else:
                metadata = context.merge_file_metadata(layout=first_frame.layout)
                yield from create_joints_frames(timed_hands, metadata, first_frame.image_size)


@dataclass(frozen=True)
class FrameLog:
    """A frame log on disk, which can be iterated repeatedly."""

    path: Path

    def __iter__(self) -> Iterator[Frame]:
        with self.path.open("rb") as stream:
            yield from read_frames(stream)


def get_partial_path(path: Path) -> Path:
    """Return the path of the frame log that `record` writes until the recording at `path` is complete."""
    return path.with_name(path.name + SUFFIX)
