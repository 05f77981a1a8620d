import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from handcue.streaming import LAYOUTS, DepthFrame, InputError, JointsFrame, PointsFrame
from handcue.streaming.core.tracked_frame import TrackedFrame, TrackedHand
from handcue.streaming.protocol.codec import create_hello, decode_frame, decode_tracked_frame, encode_frame
from handcue.streaming.protocol.handshake import PointsHello
from tests.support.frames import SMALL_CAMERA

HEADER = struct.pack("<Qd", 7, 0.25)
POINTS_HELLO = PointsHello(type="hello", kind="points")
DEPTH_FRAME = DepthFrame(np.arange(240 * 320).astype(np.uint16).reshape(240, 320), SMALL_CAMERA, 0.25, 7)


def generate_floats(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def test_depth_message_is_sequence_seconds_and_pixels():
    assert encode_frame(DEPTH_FRAME) == HEADER + DEPTH_FRAME.depth.astype("<u2").tobytes()


def test_decoded_depth_frame_can_be_encoded_again():
    hello = create_hello(DEPTH_FRAME)
    decoded = decode_frame(encode_frame(DEPTH_FRAME), hello)
    assert (create_hello(decoded), encode_frame(decoded)) == (hello, encode_frame(DEPTH_FRAME))


@given(st.integers(0, 5))
def test_bare_points_are_one_hand(point_count):
    points_m = generate_floats(point_count, 3)
    (decoded_m,) = decode_frame(HEADER + points_m.tobytes(), POINTS_HELLO).hands_m
    np.testing.assert_array_equal(decoded_m, points_m)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=8))
def test_points_of_several_hands_round_trip(point_counts):
    hands_m = [generate_floats(count, 3) for count in point_counts]
    decoded = decode_frame(encode_frame(PointsFrame.from_hands(hands_m, 0)), POINTS_HELLO)
    assert [hand_m.tolist() for hand_m in decoded.hands_m] == [hand_m.tolist() for hand_m in hands_m]


@given(st.integers(0, 120).filter(lambda size: size < 16 or (size - 16) % 12))
def test_partial_points_are_refused(size):
    with pytest.raises(InputError, match="wrong size"):
        decode_frame(b"\x01" * size, POINTS_HELLO)


@pytest.mark.parametrize("hand_count", [0, 1, 3])
def test_joints_of_several_hands_round_trip(hand_count):
    frame = JointsFrame.from_hands(generate_floats(hand_count, 21, 3), 0, 0, LAYOUTS["mediapipe21"], (640, 480))
    decoded = decode_frame(encode_frame(frame), create_hello(frame))
    np.testing.assert_array_equal(decoded.hands_m, frame.hands_m)
    assert decoded.image_size == (640, 480)


def test_tracked_message_without_dense_points_is_one_hand():
    rows_m = generate_floats(3, 3)
    (hand,) = decode_tracked_frame(HEADER + struct.pack("<HH", 5, 0) + rows_m.tobytes(), 2).hands
    assert (hand.hand_id, hand.centre_m.tolist(), hand.points_m.tolist()) == (
        5,
        rows_m[0].tolist(),
        rows_m[1:].tolist(),
    )


def test_tracked_hands_round_trip():
    hands = tuple(
        TrackedHand(hand_id, generate_floats(2, 3), generate_floats(3), generate_floats(hand_id, 3))
        for hand_id in (4, 9)
    )
    decoded = decode_tracked_frame(encode_frame(TrackedFrame(hands, "found", 0.25, 7)), 2)
    assert [hand.hand_id for hand in decoded.hands] == [4, 9]
    for field in "points_m", "centre_m", "dense_points_m":
        np.testing.assert_array_equal(getattr(decoded.hands[1], field), getattr(hands[1], field))


def test_tracked_message_without_hands_keeps_its_state():
    message = encode_frame(TrackedFrame((), "too_near", 0.25, 7))
    assert (message, decode_tracked_frame(message, 2).state) == (HEADER + struct.pack("<HH", 0, 2), "too_near")


@pytest.mark.parametrize(
    ("payload", "expected_cause"),
    [
        (b"", "wrong size"),
        (struct.pack("<HH", 1, 0), "wrong size"),
        (struct.pack("<HH", 1, 0) + bytes(37), "wrong size"),
        (struct.pack("<HH", 1, 2) + bytes(36), "state 2"),
        (struct.pack("<HH9f", 1, 0, *[np.nan] * 9), "finite metres"),
        (2 * (struct.pack("<HH", 1, 0) + bytes(36)), "its own number"),
    ],
    ids=["empty", "no points", "trailing byte", "points without a hand", "nan", "repeated id"],
)
def test_malformed_tracked_message_is_refused(payload, expected_cause):
    with pytest.raises(InputError, match=expected_cause):
        decode_tracked_frame(HEADER + payload, 2)
