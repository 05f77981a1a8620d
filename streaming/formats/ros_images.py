"""Depth in ROS's Image and CompressedImage messages."""

import io
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handcue.streaming.core.errors import InputError
from handcue.streaming.formats.depth_images import check_image_size
from handcue.streaming.formats.image_sequence import read_depth_image

DTYPES_BY_ENCODING = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
# The header of compressedDepth: an unused enum, then A and B, with which metres = A / (value - B) for 32FC1.
_QUANTIZATION_HEADER = struct.Struct("<iff")
_PNG_SIGNATURE = b"\x89PNG"


def get_depth_encoding(message: Any) -> str | None:
    """Return the key of DTYPES_BY_ENCODING that `message` had before any compression, or None if it is no depth."""
    if hasattr(message, "encoding"):
        return message.encoding if message.encoding in DTYPES_BY_ENCODING else None
    # For example "16UC1; compressedDepth rvl" or "16UC1; png compressed ". JPEG keeps only 8 bits.
    encoding, _, transport = message.format.partition(";")
    is_lossless = any(name in transport for name in ("compressedDepth", "png", "tiff"))
    return encoding if encoding in DTYPES_BY_ENCODING and is_lossless else None


def decode_depth_message(message: Any) -> NDArray[Any]:
    """Return the image (H, W): integers as stored, or float metres."""
    if not (encoding := get_depth_encoding(message)):
        raise InputError("its depth topic changes to an encoding that is not depth.")
    if not hasattr(message, "encoding"):
        return decode_compressed_depth(message.format, message.data.tobytes())
    dtype = np.dtype((">" if message.is_bigendian else "<") + DTYPES_BY_ENCODING[encoding])
    check_image_size("a depth image", message.width, message.height)
    row_bytes = message.width * dtype.itemsize
    if message.step < row_bytes or len(message.data) != message.height * message.step:
        raise InputError(
            f"a depth image is damaged: it has {len(message.data)} bytes for {message.width}x{message.height} "
            f"{encoding} with step {message.step}."
        )
    image: NDArray[Any] = message.data.reshape(message.height, message.step)[:, :row_bytes].view(dtype)
    return image


def decode_compressed_depth(format_name: str, data: bytes) -> NDArray[Any]:
    """Decode the `data` of the compressedDepth or the compressed transport."""
    if "compressedDepth" not in format_name or data.startswith(_PNG_SIGNATURE):
        return read_depth_image(io.BytesIO(data), "a compressed frame")
    header, payload = data[: _QUANTIZATION_HEADER.size], data[_QUANTIZATION_HEADER.size :]
    if format_name.rstrip().endswith("rvl"):
        from handcue.streaming.formats.rvl import decode_rvl  # Imports Numba.

        image: NDArray[Any] = decode_rvl(payload)
    else:  # ROS 2 Humble and Iron do not name PNG.
        image = read_depth_image(io.BytesIO(payload), "a compressed frame")
    if not format_name.startswith("32FC1"):
        return image
    _, quantization_a, quantization_b = _QUANTIZATION_HEADER.unpack(header)
    with np.errstate(all="ignore"):
        return np.where(image > 0, np.float32(quantization_a) / (image - np.float32(quantization_b)), np.float32(0))
