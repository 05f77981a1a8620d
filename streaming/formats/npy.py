"""NumPy's `.npy` format, read one frame at a time."""

import math
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import DepthFrame
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.depth_images import check_image_size, create_depth_frames
from handcue.streaming.formats.input_file import InputFile, translate_parse_errors
from handcue.streaming.formats.limits import LimitError

MAX_FRAME_COUNT = 10_000_000
# For arrays that interleave their frames, and so cannot be read one frame at a time.
MAX_IN_MEMORY_BYTES = 2**31
NUMERIC_KINDS = "biuf"


class StoredArray:
    """An array in `stream` whose header has been read. `kinds` are the accepted values of `dtype.kind`."""

    def __init__(self, name: str, stream: IO[bytes], kinds: str = NUMERIC_KINDS) -> None:
        with translate_parse_errors(f"`{name}`"):
            is_version_1 = npy_format.read_magic(stream) == (1, 0)
            read_header = npy_format.read_array_header_1_0 if is_version_1 else npy_format.read_array_header_2_0
            self.shape, self._is_column_major, self.dtype = read_header(stream)
        if self.dtype.kind not in kinds or not self.dtype.itemsize:
            raise InputError(f"`{name}` holds {self.dtype}, not {'numbers' if kinds == NUMERIC_KINDS else 'text'}.")
        if min(self.shape, default=0) < 0:
            raise InputError(f"`{name}` is damaged: its shape is {self.shape}.")
        self.name, self._stream = name, stream

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    def read_all(self, max_bytes: int) -> NDArray[Any]:
        if math.prod(side or 1 for side in self.shape) * self.dtype.itemsize > max_bytes:
            raise LimitError(f"`{self.name}` {self.shape} is over its limit of {max_bytes} bytes.")
        return self._read_block(self.shape[::-1]).T if self._is_column_major else self._read_block(self.shape)

    def read_frames(self) -> Iterator[NDArray[Any]]:
        """Iterate over the first axis."""
        if not 0 < self.shape[0] <= MAX_FRAME_COUNT:
            raise InputError(f"`{self.name}` has {self.shape[0]} frames. The limit is 1 to {MAX_FRAME_COUNT}.")
        return self._iterate_frames()

    def read_depth_images(self) -> Iterator[NDArray[Any]]:
        if len(self.shape) < 3 or self.shape[3:] not in ((), (1,)):
            raise InputError(f"`{self.name}` has shape {self.shape}. It should be (T, H, W).")
        check_image_size(f"`{self.name}` {self.shape}", self.shape[2], self.shape[1])
        return (image.reshape(self.shape[1:3]) for image in self.read_frames())

    def _iterate_frames(self) -> Iterator[NDArray[Any]]:
        if self._is_column_major:
            yield from self.read_all(MAX_IN_MEMORY_BYTES)
        else:
            yield from (self._read_block(self.shape[1:]) for _ in range(self.shape[0]))

    def _read_block(self, shape: tuple[int, ...]) -> NDArray[Any]:
        byte_count = math.prod(shape) * self.dtype.itemsize
        if len(data := self._stream.read(byte_count)) < byte_count:
            raise InputError(f"`{self.name}` is truncated.")
        return np.frombuffer(data, self.dtype).reshape(shape)


def read_npy(file: InputFile, context: ReadContext) -> Iterator[DepthFrame]:
    with file.open() as stream:
        array = StoredArray("depth", stream)
        if array.shape[2:] in ((2,), (3,)):
            raise InputError(
                f"its shape {array.shape} is that of joints, landmarks or points. Save it with numpy.savez as "
                "`joints`, `landmarks` or `points`, so that the name says which."
            )
        images = array.read_depth_images()
        context.check_limits(array.shape[0], array.frame_bytes)
        yield from create_depth_frames(((image, None) for image in images), context)
