"""A recording as a FrameSource: chooses its reader, and applies the checks that all formats share."""

import errno
import math
import zlib
from collections.abc import Generator, Iterator
from compression.zstd import ZstdError
from lzma import LZMAError
from pathlib import Path
from typing import IO
from zipfile import BadZipFile

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import MAX_GAP_S, Frame
from handcue.streaming.core.unit_check import UnitChecker
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.frame_log import get_partial_path
from handcue.streaming.formats.input_file import InputFile, list_directory
from handcue.streaming.formats.limits import MIN_FRAME_BYTES, NO_LIMITS, LimitError, ReadLimits
from handcue.streaming.formats.metadata import EMPTY_METADATA, SourceMetadata
from handcue.streaming.formats.registry import read_directory, read_file
from handcue.streaming.formats.timestamps import validate_timestamps
from handcue.streaming.sources.base import FrameSource

# Any read from a compressed stream can raise these, and nothing else does.
_DECOMPRESSION_ERRORS = (BadZipFile, EOFError, LZMAError, ZstdError, zlib.error)
_CHECKED_TIMESTAMP_COUNT = 100


class FileSource(FrameSource):
    """`file` is the path of a file or directory, or a seekable stream whose format the suffix of `name` gives."""

    def __init__(
        self,
        file: Path | IO[bytes],
        name: str,
        metadata: SourceMetadata = EMPTY_METADATA,
        limits: ReadLimits = NO_LIMITS,
    ) -> None:
        self.file, self.name, self.metadata, self.limits = file, name, metadata, limits
        self._context = ReadContext(metadata, limits)

    def get_effective_metadata(self) -> SourceMetadata:
        """Return the given metadata, completed with what the latest iteration has read from the file."""
        return self._context.metadata

    def __iter__(self) -> Generator[Frame]:
        self._context = context = ReadContext(self.metadata, self.limits)
        try:
            frames = self._read_frames(context)
            yield from _check_frames(frames, context.limits)
        except LimitError as error:
            raise LimitError(f"Cannot read {self.name}: {error}") from error
        except _DECOMPRESSION_ERRORS as error:
            raise InputError(f"Cannot read {self.name}: it is damaged or truncated ({error}).") from error
        except (InputError, OSError) as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):  # No fault of the file.
                raise
            raise InputError(f"Cannot read {self.name}: {error}") from error

    def _read_frames(self, context: ReadContext) -> Iterator[Frame]:
        if not isinstance(self.file, Path):
            file = InputFile.from_stream(self.file, self.name.replace("\\", "/").rpartition("/")[2])
        elif self.file.is_dir():
            return read_directory(list_directory(self.file), context)
        elif path := next(filter(Path.exists, (self.file, get_partial_path(self.file))), None):
            file = InputFile.from_path(path)
        else:
            raise InputError("there is no such file or directory. A source is a path, realsense, webcam or simulated.")
        context.limits = context.limits.restrict_to_file_size(file.size)
        return read_file(file, context)


def _check_frames(frames: Iterator[Frame], limits: ReadLimits) -> Iterator[Frame]:
    """Enforce `limits` also where a header understates the size, and check the unit and the clock."""
    unit_checker, first_times_s = UnitChecker(), list[float]()
    decoded_bytes, duration_s, previous_time_s = 0, 0.0, math.inf
    for frame in frames:
        decoded_bytes += max(frame.array.nbytes, MIN_FRAME_BYTES)
        duration_s += min(max(frame.time_s - previous_time_s, 0), MAX_GAP_S)
        previous_time_s = frame.time_s
        limits.check_decoded_size(decoded_bytes)
        limits.check_duration(duration_s)
        unit_checker.check_frame(frame)
        if len(first_times_s) < _CHECKED_TIMESTAMP_COUNT:
            first_times_s.append(frame.time_s)
            if len(first_times_s) == _CHECKED_TIMESTAMP_COUNT:
                validate_timestamps(first_times_s, max_interval_s=math.inf)
        yield frame
    if not first_times_s:
        raise InputError("it holds no frames.")
    validate_timestamps(first_times_s, max_interval_s=math.inf)
    unit_checker.finish()
