"""Passes a stream's input frames on to a client that records them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal

from handcue.streaming.core.frames import Frame, PointsFrame
from handcue.streaming.core.tracked_frame import TrackedFrame
from handcue.streaming.core.zone import Zone
from handcue.streaming.protocol import codec


@dataclass(frozen=True, slots=True)
class ReceivedFrame:
    type: ClassVar[Literal["frame"]] = "frame"
    frame: Frame | TrackedFrame
    zone: Zone


class FrameRelayEncoder:
    """Encodes frames as a publisher does: a hello, repeated whenever it changes, and binary frames."""

    def __init__(self) -> None:
        self._hello_json = ""

    def encode_frame(self, received: ReceivedFrame) -> Iterator[str | bytes]:
        frame, zone = received.frame, received.zone
        if isinstance(frame, TrackedFrame):
            # The publisher has already rotated, levelled and cropped these points.
            hands_m = [hand.dense_points_m + hand.centre_m for hand in frame.hands]
            frame, zone = PointsFrame.from_hands(hands_m, frame.time_s, frame.sequence), Zone(range_m=zone.range_m)
        hello_json = codec.create_hello(frame, **zone.model_dump()).model_dump_json(exclude_unset=True)
        if hello_json != self._hello_json:
            self._hello_json = hello_json
            yield hello_json
        yield codec.encode_frame(frame)
