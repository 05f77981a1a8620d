"""One interface to a file on disk, in a zip archive or in an upload, so that each reader handles all three."""

import io
import math
import os
import shutil
from collections.abc import Buffer, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Self
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from handcue.streaming.core.errors import InputError
from handcue.streaming.formats.limits import ReadLimits

COPY_BLOCK_BYTES = 2**20


@dataclass(frozen=True)
class InputFile:
    name: str
    """The POSIX path relative to the directory or archive that is being read."""
    size: int
    open: Callable[[], IO[bytes]]
    path: Path | None = None
    """None in an archive or an upload."""
    is_archived: bool = False

    @classmethod
    def from_path(cls, path: Path, name: str | None = None) -> Self:
        return cls(name or path.name, path.stat().st_size, lambda: path.open("rb"), path)

    @classmethod
    def from_stream(cls, stream: IO[bytes], name: str) -> Self:
        """Wrap a seekable `stream`, which stays open when a reader closes its handle."""
        return cls(name, stream.seek(0, os.SEEK_END), lambda: io.BufferedReader(_StreamView(stream)))

    @property
    def directory_name(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def base_name(self) -> str:
        """The last component of `name`, in lower case."""
        return self.name.rpartition("/")[2].lower()

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.base_name).suffix

    def read_bytes(self, max_bytes: int) -> bytes:
        with self.open() as stream:
            return stream.read(max_bytes)


@contextmanager
def translate_parse_errors(subject: str = "it") -> Iterator[None]:
    """Report any exception of the block as damage to `subject`.

    Third-party parsers raise arbitrary exception types on malformed input. Enclose only the call to the parser,
    so that a bug in handcue is not blamed on the file.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:  # The operating system failed, not the parser.
            raise
        raise InputError(f"{subject} is damaged ({type(error).__name__}: {error!s:.300}).") from error


def list_directory(directory: Path) -> list[InputFile]:
    """Return the visible files of `directory` and of its direct subdirectories."""
    paths = {path.relative_to(directory).as_posix(): path for glob in ("*", "*/*") for path in directory.glob(glob)}
    return [InputFile.from_path(path, name) for name, path in paths.items() if _is_visible(name) and path.is_file()]


@contextmanager
def open_archive(file: InputFile, limits: ReadLimits) -> Iterator[list[InputFile]]:
    """Yield the visible files of the zip archive `file`, at any depth."""

    def open_member(member: ZipInfo) -> IO[bytes]:
        if member.flag_bits & 1:
            raise InputError(f"{member.filename} is encrypted. Zip it without a password.")
        # zipfile cannot bound the output of the other methods.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) and math.isfinite(limits.max_decoded_bytes):
            raise InputError(f"{member.filename} uses zip method {member.compress_type}. Zip it with Deflate.")
        with translate_parse_errors(member.filename):
            return archive.open(member)

    with file.open() as stream:
        with translate_parse_errors():
            archive = ZipFile(stream)
        members = {member.filename.replace("\\", "/"): member for member in archive.infolist()}
        limits.check_decoded_size(sum(member.file_size for member in members.values()))
        yield [
            InputFile(name, member.file_size, partial(open_member, member), is_archived=True)
            for name, member in members.items()
            if _is_visible(name) and not name.endswith("/")
        ]


@contextmanager
def extract_file(file: InputFile) -> Iterator[InputFile]:
    """Yield `file` in a form that seeks quickly. An archived file is copied to an anonymous temporary file."""
    if not file.is_archived:
        yield file
        return
    with TemporaryFile() as copy:
        with file.open() as stream:
            shutil.copyfileobj(stream, copy, COPY_BLOCK_BYTES)
        yield InputFile.from_stream(copy, file.name)


def _is_visible(name: str) -> bool:
    """Exclude dot files and the resource forks that macOS adds to archives."""
    return not name.rpartition("/")[2].startswith(".") and "__MACOSX/" not in name


class _StreamView(io.RawIOBase):
    """A read-only handle with its own position in a shared stream."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._position = stream, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._stream.seek(self._position)
        self._position = self._stream.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Buffer) -> int:
        self._stream.seek(self._position)
        byte_count: int = self._stream.readinto(buffer)  # type: ignore[attr-defined]
        self._position += byte_count
        return byte_count
