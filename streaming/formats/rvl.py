"""A decoder for RVL (Wilson, "Fast Lossless Depth Image Compression", ISS 2017).

The pixels alternate between runs of zeros and runs of readings. Each run's length, and each reading's zigzag-coded
difference from the previous one, is a variable-length integer of 4-bit nibbles: three bits of the value, lowest first,
below a continuation bit. Nibbles fill little-endian 32-bit words from the top.
"""

import struct

import numpy as np
from numba import njit
from numpy.typing import NDArray

from handcue.streaming.core.errors import InputError
from handcue.streaming.formats.depth_images import check_image_size

_SIZE_HEADER = struct.Struct("<II")
_INVALID = -1


def decode_rvl(data: bytes) -> NDArray[np.uint16]:
    """Decode uint32 width and height, followed by RVL words."""
    if len(data) < _SIZE_HEADER.size:
        raise InputError("an RVL frame is truncated.")
    width, height = _SIZE_HEADER.unpack_from(data)
    check_image_size("an RVL frame", width, height)
    words = np.frombuffer(data, "<u4", (len(data) - _SIZE_HEADER.size) // 4, _SIZE_HEADER.size)
    pixels = np.zeros(width * height, np.uint16)
    if not _decode_pixels(words, pixels):
        raise InputError("an RVL frame is truncated or damaged.")
    return pixels.reshape(height, width)


@njit(cache=True, nogil=True, inline="always")
def _read_integer(words: NDArray[np.uint32], nibble_index: int) -> tuple[int, int]:
    """Return the integer at `nibble_index`, or _INVALID, and the index after it."""
    value = shift = 0
    while nibble_index < 8 * len(words) and shift < 33:
        nibble = int(words[nibble_index >> 3] >> (28 - 4 * (nibble_index & 7))) & 15
        value, shift, nibble_index = value | (nibble & 7) << shift, shift + 3, nibble_index + 1
        if nibble < 8:
            return value, nibble_index
    return _INVALID, nibble_index


@njit(cache=True, nogil=True)
def _decode_pixels(words: NDArray[np.uint32], pixels: NDArray[np.uint16]) -> bool:
    """Fill the zeroed `pixels`, and return whether `words` hold exactly that many."""
    pixel_index = nibble_index = reading = 0
    while pixel_index < len(pixels):
        zero_count, nibble_index = _read_integer(words, nibble_index)
        reading_count, nibble_index = _read_integer(words, nibble_index)
        if _INVALID in (zero_count, reading_count) or pixel_index + zero_count + reading_count > len(pixels):
            return False
        pixel_index += zero_count
        for _ in range(reading_count):
            zigzag, nibble_index = _read_integer(words, nibble_index)
            if zigzag == _INVALID:
                return False
            reading = (reading + ((zigzag >> 1) ^ -(zigzag & 1))) & 0xFFFF
            pixels[pixel_index] = reading
            pixel_index += 1
    return True
