import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from handcue.streaming import InputError
from handcue.streaming.core.frames import MAX_SIDE_PX
from handcue.streaming.formats.ros_images import decode_compressed_depth
from handcue.streaming.formats.rvl import decode_rvl
from tests.support.recordings import DEPTH_MM, encode_compressed_image, encode_rvl, mutate_bytes

IMAGES = arrays(
    np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=20), elements=st.just(0) | st.integers(0, 65535)
)
FORMATS = st.sampled_from(
    [f"{name}; compressedDepth {codec}" for name in ("16UC1", "32FC1") for codec in ("png", "rvl")]
)


def test_rvl_decodes_a_word_that_was_encoded_on_paper():
    # 1 zero, 2 readings, +5 (zigzag 10: nibbles A 1), -1 (zigzag 1), 1 zero, 0 readings.
    assert decode_rvl(struct.pack("<III", 4, 1, 0x12A11100)).tolist() == [[0, 5, 4, 0]]


@given(IMAGES, st.sampled_from(["16UC1; compressedDepth rvl", "16UC1; compressedDepth", "16UC1; png compressed "]))
def test_integer_depth_round_trips_exactly(image, format_name):
    assert np.array_equal(decode_compressed_depth(format_name, encode_compressed_image(format_name, image)), image)


@given(arrays(np.uint16, (4, 5), elements=st.just(0) | st.integers(200, 2000)), st.sampled_from(["png", "rvl"]))
def test_float_depth_round_trips_within_its_quantization(depth_mm, codec):
    format_name = f"32FC1; compressedDepth {codec}"
    depth_m = decode_compressed_depth(format_name, encode_compressed_image(format_name, depth_mm))
    np.testing.assert_allclose(depth_m, depth_mm / 1000, atol=2e-4)


@given(IMAGES, st.data())
def test_truncated_rvl_is_refused(image, data):
    encoded = encode_rvl(image)
    with pytest.raises(InputError, match="truncated"):
        decode_rvl(encoded[: data.draw(st.integers(0, len(encoded) - 1))])


@given(FORMATS, st.data())
def test_mutated_data_gives_a_bounded_image_or_an_input_error(format_name, data):
    mutated = mutate_bytes(encode_compressed_image(format_name, DEPTH_MM[0, :8, :8]), data.draw)
    try:
        image = decode_compressed_depth(format_name, mutated)
    except InputError:
        return
    assert image.ndim == 2
    assert max(image.shape) <= MAX_SIDE_PX


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (struct.pack("<III", 2**31, 2**31, 0), "limit"),
        (struct.pack("<III", 2, 1, 0x70000000), "damaged"),
        (struct.pack("<II", 2, 1) + b"\xff" * 64, "damaged"),
    ],
    ids=["huge size", "run past the end", "endless integer"],
)
def test_inconsistent_rvl_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        decode_rvl(data)
