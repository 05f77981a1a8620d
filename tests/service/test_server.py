from itertools import islice, takewhile

import httpx
import pytest

from handcue.client import Client, ServerError
from handcue.service.server import Server
from handcue.service.settings import Settings
from handcue.streaming import InputError
from handcue.streaming.core.recognition_options import RecognitionOptions
from tests.support.frames import simulate_frames, simulate_joint_swipe
from tests.support.messages import get_labels
from tests.support.servers import run_server


def test_a_port_in_use_is_explained(server):
    with pytest.raises(InputError, match="--port"):
        Server(Settings(port=httpx.URL(server.url).port), {})


def test_an_unknown_label_in_the_options_stops_the_start():
    with pytest.raises(InputError, match="'wave'"):
        Server(Settings(port=0), {}, options=RecognitionOptions(labels=["wave"]))


def test_a_named_model_is_the_default_for_every_input(frames):
    with run_server(model="pss") as server:
        assert next(Client(server.url).publish("depth", frames)).name == "pss"
        with pytest.raises(ServerError, match="joints"):
            next(Client(server.url).publish("joints", simulate_joint_swipe(1)))


def test_the_model_of_a_source_is_selected_from_its_first_frame():
    with run_server({"door": simulate_joint_swipe(1)}) as server:
        assert next(Client(server.url).gestures("door")).label == "swipe_left"


def test_a_looping_source_repeats_its_gestures_and_never_reports_an_end():
    with run_server({"door": simulate_frames("tap", pause_s=0.4)}, loop=True) as server:
        messages = takewhile(
            lambda message: getattr(message, "source", "") != "ended", Client(server.url).subscribe("door")
        )
        assert get_labels(islice((message for message in messages if message.type == "gesture"), 2)) == ["tap", "tap"]


def test_the_torch_runtime_gives_the_same_gestures(frames, labels):
    pytest.importorskip("torch")
    with run_server(runtime="torch") as server:
        assert get_labels(Client(server.url).publish("torch", frames)) == labels
