from contextlib import closing

import pytest

from handcue.client.sinks.osc import OscSink
from handcue.streaming import InputError
from handcue.streaming.protocol.messages import HandPointer, Hands, Pointer, Pose
from tests.support.clients import make_gesture
from tests.support.servers import find_free_port
from tests.support.targets import open_osc_receiver

HAND = HandPointer(hand_id=4, position_m=(0, 0, 1), pointer=(0.5, 0.25), pressed=True, progress=1, engaged=True)


@pytest.mark.parametrize(
    ("event", "expected_name", "expected_arguments"),
    [
        (make_gesture("次へ"), "gesture", ["次へ", 0.75, 3]),
        (Pose(hand_id=2, label="fist", confidence=0.5, time=0, sequence=0), "pose", ["fist", 0.5, 2]),
        (Pose(hand_id=2, label=None, confidence=0, time=0, sequence=0), "pose", ["", 0.0, 2]),
        (Pointer(hand_id=4, action="down", pointer=(0.5, 0.25), time=0), "pointer", ["down", 0.5, 0.25, 4]),
        (
            Hands(time=0, sequence=0, hands=(HAND.model_copy(update={"hand_id": 9, "engaged": False}), HAND)),
            "hand",
            [0.5, 0.25, 1, 4],
        ),
    ],
)
def test_event_becomes_osc_message(event, expected_name, expected_arguments):
    with open_osc_receiver() as (address, messages), closing(OscSink(address, "desk")) as sink:
        sink.send_event(event)
        assert repr(next(messages)) == repr((f"/handcue/desk/{expected_name}", expected_arguments))


def test_stream_name_cannot_add_address_pattern():
    with open_osc_receiver() as (address, messages), closing(OscSink(address, "a/*")) as sink:
        sink.send_event(make_gesture())
        assert next(messages)[0] == "/handcue/a%2F%2A/gesture"


def test_receiver_that_starts_later_gets_next_event():
    with closing(OscSink(f"localhost:{(port := find_free_port())}", "desk")) as sink:
        sink.send_event(make_gesture("tap"))
        with open_osc_receiver(port) as (_, messages):
            sink.send_event(make_gesture("grab"))
            assert next(messages)[1][0] == "grab"


@pytest.mark.parametrize("address", ["7000", "localhost", ":7000", "localhost:70000", "udp://localhost:7000"])
def test_invalid_address_is_rejected(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        OscSink(address, "desk")
