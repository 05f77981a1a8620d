"""The messages in ROS 1 and ROS 2 storage files, through the rosbags library."""

import bz2
import heapq
import io
import struct
from collections.abc import Callable, Iterator, Sequence
from compression import zstd
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from types import SimpleNamespace
from typing import IO, Any, NamedTuple
from urllib.parse import quote

import lz4.frame  # type: ignore[import-untyped]
from rosbags import rosbag1
from rosbags.rosbag2 import storage_mcap, storage_sqlite3
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from handcue.streaming.formats.input_file import COPY_BLOCK_BYTES, InputFile, extract_file, translate_parse_errors
from handcue.streaming.formats.limits import LimitError, ReadLimits

IMAGE_TYPE = "sensor_msgs/msg/Image"
# Recorders write chunks of 1 to 4 MiB, or of one message if that is larger.
MAX_CHUNK_BYTES = 2**27
_ZSTD_SIGNATURE = b"\x28\xb5\x2f\xfd"
_DEPTH_UNITS_TRAILER = struct.Struct("<f")
# rosbags registers one global SQLite file system for a path that is not on disk, and then opens it by name.
_SQLITE_OPEN_LOCK = Lock()
_get_typestore = cache(get_typestore)


class BagMessage(NamedTuple):
    content: Any
    time_s: float
    """The stamp in the message's header or, if it has none, the time of recording."""
    depth_scale: float | None
    """What RealSense SDK 2.49 to 2.57 append to each Image without declaring it."""


class Bag:
    """Messages are decoded with ROS's standard definitions, never with those that the file declares."""

    def __init__(self, exit_stack: ExitStack, files: Sequence[InputFile], limits: ReadLimits) -> None:
        self._limits, self._decompressed_bytes = limits, 0
        self._is_ros1 = files[0].suffix == ".bag"
        self._readers = [self._open_storage(exit_stack, file) for file in files]
        self._connections = [connection for reader in self._readers for connection in reader.connections]
        self.types_by_topic = {link.topic: link.msgtype for link in self._connections if link.msgcount}

    @property
    def duration_s(self) -> float:
        return sum(float((reader if self._is_ros1 else reader.metadata).duration) for reader in self._readers) / 1e9

    def count_messages(self, topic: str) -> int:
        return sum(connection.msgcount for connection in self._connections if connection.topic == topic)

    def read_messages(self, topic: str) -> Iterator[BagMessage]:
        connection_lists = ([link for link in reader.connections if link.topic == topic] for reader in self._readers)
        iterators = (
            reader.messages(links) for reader, links in zip(self._readers, connection_lists, strict=True) if links
        )
        records = heapq.merge(*iterators, key=lambda record: record[1])
        while True:
            with self._call_library():
                if not (record := next(records, None)):
                    return
                content, depth_scale = self._deserialize(record[2], self.types_by_topic[topic])
            stamp = content.header.stamp if hasattr(content, "header") else None
            yield BagMessage(content, (stamp.sec + stamp.nanosec / 1e9 if stamp else 0) or record[1] / 1e9, depth_scale)

    def read_first_message(self, topic: str, *type_names: str) -> BagMessage | None:
        """Return None unless `topic` exists, with one of `type_names`."""
        return next(self.read_messages(topic), None) if self.types_by_topic.get(topic) in type_names else None

    def decompress(self, open_compressed: Callable[[IO[bytes]], Any], data: bytes) -> bytes:
        with open_compressed(io.BytesIO(data)) as stream:
            return b"".join(self._read_blocks(stream, MAX_CHUNK_BYTES))

    def _read_blocks(self, stream: Any, max_bytes: float) -> Iterator[bytes]:
        byte_count = 0
        while block := stream.read(COPY_BLOCK_BYTES):
            self._decompressed_bytes += len(block)
            self._limits.check_decoded_size(self._decompressed_bytes)
            if (byte_count := byte_count + len(block)) > max_bytes:
                raise LimitError(f"one of its chunks unpacks to more than the limit of {max_bytes} bytes.")
            yield block

    def _deserialize(self, data: bytes, type_name: str) -> tuple[Any, float | None]:
        if not self._is_ros1:
            # `ros2 bag record --compression-mode message` and RealSense SDK 2.58 compress each message.
            data = self.decompress(zstd.open, data) if data[:4] == _ZSTD_SIGNATURE else data
            return _get_typestore(Stores.LATEST).deserialize_cdr(data, type_name), None
        deserialize = _get_typestore(Stores.ROS1_NOETIC).deserialize_ros1
        try:
            return deserialize(data, type_name), None
        except SerdeError:
            if type_name != IMAGE_TYPE:
                raise
        size = _DEPTH_UNITS_TRAILER.size
        return deserialize(data[:-size], type_name), _DEPTH_UNITS_TRAILER.unpack(data[-size:])[0]

    def _open_storage(self, exit_stack: ExitStack, file: InputFile) -> Any:
        if file.suffix == ".zstd":  # From `ros2 bag record --compression-mode file`.
            copy = exit_stack.enter_context(TemporaryFile())  # noqa: SIM115
            with file.open() as stream, zstd.open(stream) as decompressed_stream:
                copy.writelines(self._read_blocks(decompressed_stream, self._limits.max_decoded_bytes))
            file = InputFile.from_stream(copy, file.name[: -len(file.suffix)])
        file = exit_stack.enter_context(extract_file(file))
        reader_types: dict[str, Any] = {".bag": rosbag1.Reader, ".db3": storage_sqlite3.Sqlite3Reader}
        reader_type = reader_types.get(file.suffix, storage_mcap.McapReader)
        with self._call_library(), ExitStack() as lock_stack:
            reader = reader_type(_UriSafePath(file.path) if file.path else _StreamPath(file))
            if file.suffix == ".db3":
                lock_stack.enter_context(_SQLITE_OPEN_LOCK)
            reader.open()
        exit_stack.callback(reader.close)
        return reader

    @contextmanager
    def _call_library(self) -> Iterator[None]:
        with _active_bag.set(self), translate_parse_errors():
            yield


class _UriSafePath(Path):
    """rosbags formats its path into an SQLite URI without escaping `#`, `?` and `%`."""

    def __format__(self, format_specification: str) -> str:
        return quote(bytes(self))


@dataclass(frozen=True)
class _StreamPath:
    """The part of rosbags' RPath protocol that its storage readers use."""

    file: InputFile

    def exists(self) -> bool:
        return True

    def open(self, mode: str) -> IO[bytes]:
        return self.file.open()

    def stat(self) -> SimpleNamespace:
        return SimpleNamespace(st_size=self.file.size)

    def __str__(self) -> str:
        return f"bag{self.file.suffix}"


_active_bag = ContextVar[Bag | None]("active_bag", default=None)


def _decompress_chunk(name: str, decompress_unbounded: Callable[..., bytes], data: bytes, *arguments: Any) -> bytes:
    if bag := _active_bag.get():
        return bag.decompress({"bz2": bz2.open, "lz4": lz4.frame.open, "zstd": zstd.open}[name], data)
    return decompress_unbounded(data, *arguments)


# rosbags has no limit on a chunk's decompressed size, and no parameter for one. Its other users are not affected.
_decompressors: dict[str, Any]
for _decompressors in rosbag1.reader.decompressors, storage_mcap.DECOMPRESSORS:
    for _name in _decompressors.keys() - {"", "none"}:
        _decompressors[_name] = partial(_decompress_chunk, _name, _decompressors[_name])
