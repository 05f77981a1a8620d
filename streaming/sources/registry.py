"""Maps the text of a SOURCE argument to a `FrameSource`."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from handcue.streaming.formats.metadata import SourceMetadata
from handcue.streaming.sources.base import FrameSource, SourceOptions
from handcue.streaming.sources.file import FileSource

type SourceFactory = Callable[[str, SourceOptions], FrameSource]

SIMULATED = "simulated"
SOURCE_SCHEMES = {
    "realsense": "handcue.streaming.sources.realsense:open_realsense",
    "webcam": "handcue.streaming.sources.webcam:open_webcam",
    SIMULATED: "handcue.streaming.sources.simulated:open_simulation",
}
"""The `SourceFactory` for each `SCHEME[:ADDRESS]`. Its module is imported on first use."""
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")


def open_source(
    source: str | Path, *, hand_model: str | Path | None = None, max_hands: int | None = None, **metadata: Any
) -> FrameSource:
    """Open `realsense[:SERIAL]`, `webcam[:INDEX]`, `simulated`, a recording or a colour video.

    `metadata` takes the fields of `SourceMetadata`, which supply or override what a file states. `hand_model` and
    `max_hands` configure MediaPipe for a webcam or a video. A `Path` always names a file.
    """
    options = SourceOptions.from_values(
        metadata=SourceMetadata.from_values(**metadata), hand_model=hand_model, max_hands=max_hands
    )
    scheme, _, address = str(source).partition(":")
    if isinstance(source, str) and scheme in SOURCE_SCHEMES:
        create_source: SourceFactory = resolve_name(SOURCE_SCHEMES[scheme])
        return create_source(address, options)
    if Path(source).suffix.lower() in VIDEO_SUFFIXES and Path(source).is_file():
        from handcue.streaming.sources.webcam import open_video  # Imports httpx and rich, which is slow.

        return open_video(str(source), options)
    recording = FileSource(Path(source), str(source), options.metadata)
    next(iter(recording))  # Report an unreadable file now, before the caller starts a server or loads a model.
    return recording
