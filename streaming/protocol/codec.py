"""The binary encoding of frames. All numbers are little-endian.

A message is HEADER (uint64 sequence, float64 seconds) and a payload that depends on the hello:

- depth: the uint16 image, row by row.
- points: the float32 points of one hand. For several hands, POINT_COUNTS and then each hand's points.
- joints: the float32 joints of zero or more hands.
- tracked points: for each hand a RECORD_HEADER, its float32 centre, the model's points and the dense points.
  With no hand, one RECORD_HEADER.
"""

import struct
from itertools import accumulate
from typing import Any, get_args

import numpy as np

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import (
    MAX_SIDE_PX,
    DepthFrame,
    Floats,
    Frame,
    JointsFrame,
    PointsFrame,
    mirror_points,
)
from handcue.streaming.core.recognition_options import MAX_HANDS
from handcue.streaming.core.tracked_frame import TrackedFrame, TrackedHand
from handcue.streaming.core.unit_check import MAX_DEPTH_M
from handcue.streaming.core.zone import HandState
from handcue.streaming.protocol.handshake import DepthHello, Hello, JointsHello, PointsHello

HEADER = struct.Struct("<Qd")
POINT_BYTES = 12
# Its size is no multiple of POINT_BYTES, so the length of a message shows whether it is present.
POINT_COUNTS = struct.Struct(f"<{MAX_HANDS}I")
# The hand id; then the index into HAND_STATES plus len(HAND_STATES) times the number of dense points.
RECORD_HEADER = struct.Struct("<HH")
HAND_STATES: tuple[HandState, ...] = get_args(HandState)
MAX_MESSAGE_BYTES = HEADER.size + 2 * MAX_SIDE_PX**2


def create_hello(frame: Frame, **fields: Any) -> Hello:
    """Return the hello that announces frames like `frame`, with the optional `fields`."""
    fields |= {"type": "hello", "kind": frame.kind}
    if frame.kind == "depth":
        return DepthHello.from_values(**frame.camera.model_dump(), **fields)
    if frame.kind == "points":
        return PointsHello.from_values(**fields)
    if not frame.layout:
        raise InputError("These joints do not name their layout. Give --layout.")
    return JointsHello.from_values(
        layout=frame.layout, dimensions=frame.dimensions, image_size=frame.image_size, **fields
    )


def encode_frame(frame: Frame | TrackedFrame) -> bytes:
    header = HEADER.pack(frame.sequence, frame.time_s)
    if isinstance(frame, TrackedFrame):
        records = b"".join(map(_encode_tracked_hand, frame.hands))
        return header + (records or RECORD_HEADER.pack(0, HAND_STATES.index(frame.state)))
    if frame.kind == "depth":
        return header + frame.depth.astype("<u2", copy=False).data
    if frame.kind == "points" and frame.other_hands_m:
        header += POINT_COUNTS.pack(*map(len, frame.hands_m), *[0] * (MAX_HANDS - len(frame.hands_m)))
    return header + _encode_floats(*frame.hands_m)


def decode_frame(message: bytes, hello: Hello) -> Frame:
    if hello.kind == "depth":
        return _decode_depth(message, hello)
    return _decode_points(message, hello) if hello.kind == "points" else _decode_joints(message, hello)


def decode_tracked_frame(message: bytes, point_count: int) -> TrackedFrame:
    """Decode a Tracker's output, in which each hand has the model's `point_count` points."""
    expected = f"{RECORD_HEADER.size} bytes, and {POINT_BYTES * (1 + point_count)} more for a found hand"
    if len(message) < HEADER.size + RECORD_HEADER.size:
        raise _create_size_error(message, expected)
    sequence, time_s = HEADER.unpack_from(message)
    hands: list[TrackedHand] = []
    offset = HEADER.size
    while offset < len(message):
        if offset + RECORD_HEADER.size > len(message):
            raise _create_size_error(message, expected)
        hand_id, state_field = RECORD_HEADER.unpack_from(message, offset)
        dense_count, state_index = divmod(state_field, len(HAND_STATES))
        offset += RECORD_HEADER.size
        if HAND_STATES[state_index] != "found":
            if dense_count or len(message) != HEADER.size + RECORD_HEADER.size:
                raise InputError(f"Frame {sequence} has state {state_field}: it is 1 to 3 only if no hand follows.")
            return TrackedFrame((), HAND_STATES[state_index], time_s, sequence)
        row_count = 1 + point_count + dense_count
        if offset + POINT_BYTES * row_count > len(message):
            raise _create_size_error(message, expected)
        rows_m = np.frombuffer(message, "<f4", 3 * row_count, offset).reshape(-1, 3)
        offset += POINT_BYTES * row_count
        if not np.abs(rows_m).max() < MAX_DEPTH_M:
            raise InputError(f"Frame {sequence}'s points should be finite metres.")
        if len(hands) == MAX_HANDS or any(hand.hand_id == hand_id for hand in hands):
            raise InputError(f"Frame {sequence} should have at most {MAX_HANDS} hands, each with its own number.")
        points_m = rows_m[1 : 1 + point_count]
        hands.append(TrackedHand(hand_id, points_m, rows_m[0], rows_m[1 + point_count :] if dense_count else points_m))
    return TrackedFrame(tuple(hands), "found", time_s, sequence)


def _encode_tracked_hand(hand: TrackedHand) -> bytes:
    dense_points_m = hand.points_m[:0] if hand.dense_points_m is hand.points_m else hand.dense_points_m
    header = RECORD_HEADER.pack(hand.hand_id % 2**16, len(HAND_STATES) * len(dense_points_m))
    return header + _encode_floats(hand.centre_m, hand.points_m, dense_points_m)


def _encode_floats(*arrays: Floats) -> bytes:
    return b"".join([array.astype("<f4", copy=False).tobytes() for array in arrays])


def _decode_depth(message: bytes, hello: DepthHello) -> DepthFrame:
    payload_size = 2 * hello.width * hello.height
    if len(message) != HEADER.size + payload_size:
        raise _create_size_error(message, f"{payload_size} bytes of {hello.width}x{hello.height} uint16")
    sequence, time_s = HEADER.unpack_from(message)
    depth = np.frombuffer(message, "<u2", offset=HEADER.size).reshape(hello.height, hello.width)
    return DepthFrame(depth, hello.camera, time_s, sequence)


def _decode_points(message: bytes, hello: PointsHello) -> PointsFrame:
    offset, point_counts = HEADER.size, [max(len(message) - HEADER.size, 0) // POINT_BYTES]
    if len(message) >= offset + POINT_COUNTS.size and (len(message) - offset) % POINT_BYTES:
        point_counts = [count for count in POINT_COUNTS.unpack_from(message, offset) if count]
        offset += POINT_COUNTS.size
    if len(message) != offset + POINT_BYTES * sum(point_counts):
        raise _create_size_error(message, f"{POINT_BYTES} bytes for each float32 point")
    sequence, time_s = HEADER.unpack_from(message)
    points_m = np.frombuffer(message, "<f4", offset=offset).reshape(-1, 3)
    points_m = mirror_points(points_m) if hello.mirrored else points_m
    hands_m = [points_m[end - count : end] for count, end in zip(point_counts, accumulate(point_counts), strict=True)]
    return PointsFrame.from_hands(hands_m, time_s, sequence)


def _decode_joints(message: bytes, hello: JointsHello) -> JointsFrame:
    hand_size = 4 * hello.layout.joints * hello.dimensions
    hand_count, remainder = divmod(len(message) - HEADER.size, hand_size)
    if remainder or not 0 <= hand_count <= MAX_HANDS:
        raise _create_size_error(message, f"{hand_size} bytes for each {hello.layout} in {hello.dimensions}-D float32")
    sequence, time_s = HEADER.unpack_from(message)
    hands_m = np.frombuffer(message, "<f4", offset=HEADER.size).reshape(-1, hello.layout.joints, hello.dimensions)
    hands_m = mirror_points(hands_m) if hello.mirrored else hands_m
    return JointsFrame.from_hands(hands_m, time_s, sequence, hello.layout, hello.image_size)


def _create_size_error(message: bytes, expected_payload: str) -> InputError:
    return InputError(
        f"A frame has the wrong size: {len(message)} bytes. "
        f"Expected the {HEADER.size}-byte header, then {expected_payload}."
    )
