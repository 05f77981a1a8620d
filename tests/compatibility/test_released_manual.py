"""Programs and commands that follow the manual of handcue 0.1.0 keep working."""

import json
import re
import struct
from pathlib import Path

import httpx
import numpy as np
import pytest
from typer.main import get_command
from websockets.sync.client import connect

from handcue.client import DEFAULT_SERVER
from handcue.models.training.recipe import load_recipe
from handcue.service.cli import app
from handcue.streaming import save_recording
from tests.support.documentation import get_code_blocks, get_commands, parse_command, run_python_snippet
from tests.support.frames import simulate_frames
from tests.support.messages import get_labels, read_until
from tests.support.processes import start_node
from tests.support.servers import run_server

RELEASE_DIRECTORY = Path(__file__).parent / "v0.1.0"
MANUAL = (RELEASE_DIRECTORY / "manual.md").read_text("utf-8")
EXPECTED_OUTPUTS = {
    "readme": r"tap 0\.\d+",
    "subscribe": r"tap",
    "publish_and_upload": r"swipe_right\ntap\n\[.*'swipe_right'.*'tap'.*\]",
    "async_subscribe": r"tap",
    "recognize_file": r"swipe_right 0\.\d+\ntap 0\.\d+",
    "depth_frame": r"lost",
    "point_lstm": r"\(2, 10, 64, 32\)",
    "joints_frame": r"found",
}
SNIPPETS = dict(zip(EXPECTED_OUTPUTS, get_code_blocks(MANUAL, "python"), strict=True))


@pytest.fixture(scope="module")
def server_url():
    with run_server({"camera": simulate_frames("tap", fps=15, pause_s=0.7)}, loop=True) as server:
        yield server.url


@pytest.fixture(scope="module")
def wave_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("manual") / "wave.npz"
    save_recording(path, simulate_frames("swipe_right", "tap", fps=15))
    return path


@pytest.mark.parametrize("name", SNIPPETS)
def test_python_snippet_prints_expected_output(name, server_url, wave_path, monkeypatch):
    monkeypatch.chdir(wave_path.parent)
    assert re.fullmatch(EXPECTED_OUTPUTS[name], run_python_snippet(SNIPPETS[name], server_url))


def test_javascript_snippet_prints_gesture(server_url):
    (snippet,) = get_code_blocks(MANUAL, "js")
    with start_node(snippet.partition("\n")[2].replace(DEFAULT_SERVER, server_url)) as process:
        assert process.stdout.read() == "tap\n"


@pytest.mark.parametrize("arguments", get_commands(MANUAL), ids=" ".join)
def test_command_parses_and_names_existing_recipe(arguments):
    values = parse_command(arguments)
    if "--recipe" in arguments:
        assert load_recipe(values["recipe"]).epochs > 0


@pytest.mark.parametrize(
    "line", (RELEASE_DIRECTORY / "options.txt").read_text().splitlines(), ids=lambda line: line[:9]
)
def test_command_keeps_its_options(line):
    name, *released_options = line.split()
    group = get_command(app)
    _, command, _ = group.resolve_command(group.context_class(group), [name])
    current_options = {
        option for parameter in command.params for option in (*parameter.opts, *parameter.secondary_opts)
    }
    assert set(released_options) - current_options == set()


def test_hand_written_publisher_gets_released_message_types_and_fields(server_url):
    frames = simulate_frames("tap", fps=15)
    (hello,) = map(json.loads, get_code_blocks(MANUAL, "json"))
    hello |= frames[0].camera.model_dump(include={"width", "height", "intrinsics"}) | {"lossless": True}
    with connect(f"{server_url.replace('http', 'ws')}/v1/streams/raw/publish") as socket:
        socket.send(json.dumps(hello))
        for frame in frames:
            socket.send(struct.pack("<Qd", frame.sequence, frame.time_s) + frame.depth.astype("<u2").tobytes())
        socket.send('{"type": "end"}')
        messages = {message["type"]: message for message in map(json.loads, read_until(socket, type="done"))}
    released_fields = {
        "ready": "name kind labels variants step_rate_hz preprocessing zone",
        "status": "source hand dropped_frames too_slow",
        "gesture": "id label variant confidence position_m start end time sequence",
        "done": "frames steps dropped_frames gestures",
    }
    assert messages.keys() == released_fields.keys()
    for message_type, names in released_fields.items():
        assert set(names.split()) <= messages[message_type].keys()
    assert messages["gesture"]["label"] == "tap"
    assert messages["ready"]["zone"]["range_m"] == [0.15, 1.3]


def test_hand_written_tracked_frames_are_stepped(server_url):
    with connect(f"{server_url.replace('http', 'ws')}/v1/streams/tracked/publish") as socket:
        socket.send('{"type": "hello", "kind": "points", "tracked": true, "interim": true, "lossless": true}')
        point_count = json.loads(socket.recv())["preprocessing"]["points"]
        rows_m = np.vstack([(0.125, 0, 0.5), np.random.default_rng(0).normal(0, 0.03, (point_count, 3))])
        socket.send(struct.pack("<QdHH", 7, 0.0, 1, 0) + rows_m.astype("<f4").tobytes())
        socket.send(struct.pack("<QdHH", 8, 0.45, 1, 3))
        socket.send('{"type": "end"}')
        messages = list(map(json.loads, read_until(socket, type="done")))
    predictions = [message for message in messages if message["type"] == "prediction"]
    assert [(message["sequence"], message["position_m"]) for message in predictions] == [(7, [0.125, 0, 0.5])]
    assert "too_far" in [message.get("hand") for message in messages]


def test_upload_returns_events_and_clip(server_url, wave_path):
    with wave_path.open("rb") as file:
        result = httpx.post(f"{server_url}/v1/recognize", files={"file": file}, timeout=60).json()
    assert get_labels(result["events"]) == ["swipe_right", "tap"]
    assert result["clip"].keys() >= {"label", "variant", "confidence"}
