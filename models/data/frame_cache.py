"""A cache of preprocessed recordings in the user's cache directory. It is safe to delete."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from handcue.models.data.samples import Frames
from handcue.models.data.track_extraction import TRACKING_VERSION
from handcue.streaming.core.frames import DepthFrame, JointsFrame, PointsFrame
from handcue.streaming.formats.atomic_write import write_atomically
from handcue.streaming.formats.frame_log import FrameLog, write_frames

_PACKAGE_VERSION = version("handcue")


def read_cached_frames(path: Path, key: str, read: Callable[[Path], Iterable[PointsFrame | JointsFrame]]) -> Frames:
    """Return `read(path)`, from the cache unless a file under `path`, `key`, the tracker or the package has changed."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path] * path.exists()
    file_states = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    digest = hashlib.sha256(repr((_PACKAGE_VERSION, TRACKING_VERSION, key, file_states)).encode()).hexdigest()
    entry_path = user_cache_path("handcue") / "frames" / digest
    if entry_path.exists():
        return tuple(frame for frame in FrameLog(entry_path) if not isinstance(frame, DepthFrame))
    if frames := tuple(read(path)):
        with suppress(OSError):  # An unwritable cache only costs time.
            entry_path.parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(entry_path) as temporary_path, temporary_path.open("wb") as file:
                write_frames(file, frames)
    return frames
