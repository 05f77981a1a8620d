import threading

import httpx

from handcue.client import Client
from handcue.service.metrics import STAGES
from handcue.streaming import InputError
from tests.support.processes import wait_until
from tests.support.servers import run_server
from tests.support.sockets import get_metrics


def get_health(server):
    """Return `handcue_source_up` of the stream `door`, and the status codes of /readyz and /healthz."""
    status_codes = [httpx.get(server.url + path).status_code for path in ("/readyz", "/healthz")]
    return get_metrics(server)["handcue_source_up", "door"], *status_codes


def test_readiness_and_source_up_follow_the_source(frames):
    should_start, should_fail = threading.Event(), threading.Event()

    def generate_frames():
        should_start.wait(30)
        yield from frames[:2]
        should_fail.wait(30)
        raise InputError("The cable is loose.")

    with run_server({"door": generate_frames()}) as server:
        assert get_health(server) == (0, 503, 200)
        should_start.set()
        wait_until(lambda: get_health(server) == (1, 200, 200))
        should_fail.set()
        wait_until(lambda: httpx.get(f"{server.url}/v1/streams").json()[0]["status"]["detail"] == "The cable is loose.")
        assert get_health(server) == (0, 503, 200)


def test_metrics_count_frames_steps_and_gestures(frames, recording):
    with run_server() as server:
        messages = list(Client(server.url).publish("counted", frames, send="depth", interim=True))
        Client(server.url).recognize(recording)
        metrics = get_metrics(server)
    stepped_frames = {message.sequence for message in messages if message.type == "prediction"}
    assert metrics["handcue_frames_total",] == len(frames)
    assert metrics["handcue_gestures_total", "grab"] == 1
    assert metrics["handcue_stage_seconds_count", "model"] == len(stepped_frames)
    assert all(metrics["handcue_stage_seconds_sum", stage] > 0 for stage in STAGES)
