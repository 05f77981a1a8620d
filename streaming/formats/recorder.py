"""Saves a live source so that a crash loses only the frame that is being written."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from handcue.streaming.core.frames import Frame
from handcue.streaming.formats.frame_log import FrameLog, get_partial_path, write_frames
from handcue.streaming.formats.npz import save_recording


def record(frames: Iterable[Frame], path: Path) -> bool:
    """Save `frames` to `path`. Return True if they ended, and False if Ctrl+C stopped the recording.

    The frames go to `get_partial_path(path)` first. That file is deleted only once `path` is complete.
    """
    partial_path, has_ended = get_partial_path(path), False
    with partial_path.open("xb") as stream:
        try:
            with suppress(KeyboardInterrupt):
                write_frames(stream, frames)
                has_ended = True
        finally:
            if not stream.tell():
                stream.close()
                partial_path.unlink()
    save_recording(path, FrameLog(partial_path) if partial_path.exists() else [])
    partial_path.unlink()
    return has_ended
