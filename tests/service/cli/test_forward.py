"""`handcue forward` as a process, between a real server and real targets."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from itertools import islice

import pytest

from handcue.client import Client
from handcue.client.sinks.keyboard import KeyboardSink, parse_key_bindings
from tests.support.frames import simulate_frames
from tests.support.processes import invoke_cli, run_cli, start_cli
from tests.support.servers import find_free_port, run_server
from tests.support.targets import open_osc_receiver, run_mosquitto, run_webhook_receiver, run_x_window, subscribe_mqtt

CONTROL_MASK = 4


@pytest.fixture(scope="module")
def recordings():
    return {label: simulate_frames(label, fps=15, pause_s=0.7) for label in ("swipe_right", "tap")}


@pytest.fixture(scope="module")
def x_window():
    with run_x_window() as window:
        yield window


def read_log_until(process, text):
    lines = []
    for line in process.stderr:
        lines.append(line)
        if text in line:
            return "".join(lines)
    raise AssertionError(f"The process ended without logging {text!r}: {lines}")


@contextmanager
def start_forward(server, stream, *arguments, **options):
    with start_cli("forward", stream, "--server", server.url, *arguments, stderr=subprocess.PIPE, **options) as process:
        read_log_until(process, "Forwarding")
        yield process


def test_gestures_reach_every_target_while_one_hangs(server, recordings, tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as unresponsive_listener,
        open_osc_receiver() as (osc_address, osc_messages),
        run_webhook_receiver() as (webhook_url, requests),
        run_mosquitto(tmp_path, mqtt_port := find_free_port()),
        subscribe_mqtt(mqtt_port, "handcue/all/trigger") as mqtt_messages,
        start_forward(
            server,
            *("all", "--webhook", f"http://127.0.0.1:{unresponsive_listener.getsockname()[1]}"),
            *("--osc", osc_address, "--webhook", webhook_url, "--mqtt", f"mqtt://127.0.0.1:{mqtt_port}"),
            "--home-assistant",
        ) as process,
    ):
        for label, frames in recordings.items():
            list(Client(server.url).publish("all", frames))
            assert next(osc_messages)[1][0] == next(requests)[2]["label"] == label
            assert next(mqtt_messages)[1] == f"gesture/{label}"
        with subscribe_mqtt(mqtt_port, "homeassistant/#") as discovery_messages:
            assert len(dict(islice(discovery_messages, 14))) == 14
        process.terminate()
        assert process.wait() == 0
        assert f"Webhook 127.0.0.1:{unresponsive_listener.getsockname()[1]}: dropped" in process.stderr.read()


def test_forward_starts_before_server_and_outlives_its_restart(recordings):
    port = find_free_port()
    with (
        open_osc_receiver() as (address, messages),
        start_cli("forward", "--server", f"127.0.0.1:{port}", "--osc", address, stderr=subprocess.PIPE) as process,
    ):
        for label, frames in recordings.items():
            read_log_until(process, "Retrying")
            with run_server(port=port) as server:
                read_log_until(process, "Forwarding")
                list(Client(server.url).publish("camera", frames))
                assert next(messages)[1][0] == label


def test_poses_and_pointer_are_forwarded_on_request(server, frames):
    with (
        open_osc_receiver() as (address, messages),
        start_forward(server, "kiosk", "--osc", address, "--poses", "--hands"),
    ):
        list(Client(server.url).publish("kiosk", frames))
        missing_addresses = {f"/handcue/kiosk/{name}" for name in ("gesture", "pose", "pointer", "hand")}
        while missing_addresses:
            missing_addresses.discard(next(messages)[0])


def test_broker_publishes_last_will_when_forward_is_killed(server, tmp_path):
    with (
        run_mosquitto(tmp_path, port := find_free_port()),
        subscribe_mqtt(port, "handcue/will/availability") as messages,
        start_forward(server, "will", "--mqtt", f"mqtt://127.0.0.1:{port}") as process,
    ):
        assert next(messages)[1] == "online"
        process.kill()
        assert next(messages)[1] == "offline"


def test_gestures_press_keys(server, recordings, x_window):
    environment, key_presses = x_window
    with start_forward(server, "keys", "--key", "swipe_right=right", "--key", "tap=ctrl+t", env=environment):
        for frames in recordings.values():
            list(Client(server.url).publish("keys", frames))
        assert list(islice(key_presses, 3)) == [("Right", 0), ("Control_L", 0), ("t", CONTROL_MASK)]


def test_gesture_that_waited_in_socket_buffer_presses_no_key(server, recordings, x_window):
    environment, key_presses = x_window
    with start_forward(server, "stale", "--key", "swipe_right=right", "--key", "tap=space", env=environment) as process:
        process.send_signal(signal.SIGSTOP)
        list(Client(server.url).publish("stale", recordings["swipe_right"]))
        time.sleep(KeyboardSink.max_age_s + 0.1)
        process.send_signal(signal.SIGCONT)
        read_log_until(process, "Keys: dropped 1")
        list(Client(server.url).publish("stale", recordings["tap"]))
        assert next(key_presses) == ("space", 0)


def test_key_for_unknown_label_is_reported(server, x_window):
    arguments = ["forward", "--server", server.url, "--key", "swipe_rihgt=right", "--key", "fist=space"]
    with start_cli(*arguments, stderr=subprocess.PIPE, env=x_window[0]) as process:
        assert "does not produce swipe_rihgt. " in read_log_until(process, "Forwarding")


def test_unknown_key_name_is_rejected_with_valid_names(server, x_window):
    result = run_cli("forward", "--server", server.url, "--key", "tap=pagedown", env=x_window[0], timeout=60)
    assert result.returncode == 1
    assert "'pagedown' is neither one character nor one of" in result.stderr
    assert "page_down" in result.stderr


def test_key_without_display_is_rejected(server):
    environment = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    result = run_cli("forward", "--server", server.url, "--key", "tap=space", env=environment, timeout=60)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "DISPLAY" in result.stderr


def test_key_bindings_may_contain_plus_and_equals_keys():
    bindings = ["a=+", "b=ctrl++", "c=ctrl+shift+=", "d=x"]
    assert parse_key_bindings(bindings) == {"a": ["+"], "b": ["ctrl", "+"], "c": ["ctrl", "shift", "="], "d": ["x"]}


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ([], "at least one of"),
        (["--osc", "127.0.0.1:7000", "--home-assistant"], "need --mqtt"),
        (["--key", "tap"], "LABEL=KEY"),
        (["--key", "tap=a", "--key", "tap=b"], "binds tap twice"),
    ],
)
def test_invalid_arguments_are_rejected(server, arguments, expected_text):
    result = invoke_cli("forward", "--server", server.url, *arguments)
    assert result.exit_code == 1
    assert expected_text in result.stderr
