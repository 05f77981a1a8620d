"""Every command that takes a SOURCE, on the RealSense SDK playing a recording as a device, and on MediaPipe."""

import numpy as np
import pytest

from handcue.client import Client
from handcue.streaming import open_source
from tests.support.messages import get_labels, read_until
from tests.support.processes import invoke_cli, start_cli
from tests.support.webcam import require_hand_model, require_video


@pytest.fixture
def realsense(db3):
    return f"realsense:{db3}"


@pytest.fixture
def _no_countdown(monkeypatch):
    monkeypatch.setattr("handcue.service.cli.guided_recording.COUNTDOWN_S", 0)


def read_first_label(*arguments):
    with start_cli(*arguments, "--json") as process:
        return get_labels(read_until(process.stdout, type="gesture"))[0]


def read_first_served_label(*arguments):
    with start_cli("serve", "--port", 0, *arguments) as process:
        return next(Client(process.stdout.readline().split()[-1]).gestures()).label


def test_recognize_realsense(realsense):
    assert read_first_label("recognize", realsense) == "tap"


@pytest.mark.parametrize("send", ["points", "depth"])
def test_publish_realsense(realsense, server, send):
    assert read_first_label("publish", realsense, "--stream", send, "--send", send, "--server", server.url) == "tap"


def test_serve_realsense(realsense):
    assert read_first_served_label("--source", realsense) == "tap"


def test_bench_realsense(realsense, server):
    result = invoke_cli("bench", realsense, "--seconds", 0.5, "--server", server.url)
    assert (result.exit_code, "frame to prediction" in result.stdout) == (0, True)


def test_record_realsense(realsense, db3, tmp_path):
    invoke_cli("record", realsense, tmp_path / "out.npz", "--seconds", 0.5)
    expected_depths = {round(frame.time_s, 4): frame.depth for frame in open_source(db3)}
    frames = list(open_source(tmp_path / "out.npz"))
    assert len(frames) >= 8
    assert all(np.array_equal(frame.depth, expected_depths[round(frame.time_s, 4)]) for frame in frames)


@pytest.mark.usefixtures("_no_countdown")
def test_record_label_realsense(realsense, tmp_path):
    invoke_cli("record", realsense, tmp_path, "--label", "none", "--seconds", 0.7)
    assert (tmp_path / "none/001.npz").is_file()


@pytest.mark.usefixtures("_no_countdown")
def test_record_label_webcam(tmp_path):
    source = f"webcam:{require_video('zoom_in-1')}"
    invoke_cli("record", source, tmp_path, "--label", "none", "--seconds", 1, "--hand-model", require_hand_model())
    assert {(frame.layout.name, frame.image_size) for frame in open_source(tmp_path / "none/001.npz")} == {
        ("mediapipe21", (640, 480))
    }


@pytest.mark.parametrize(
    ("name", "expected_labels"),
    [
        ("swipe_left-1", ["swipe_left"]),
        ("swipe_right-1", ["swipe_right"]),
        ("zoom_in-1", ["expand"]),
        ("no_gesture-2", []),
    ],
)
def test_recognize_video(name, expected_labels):
    result = invoke_cli("recognize", require_video(name), "--json", "--hand-model", require_hand_model())
    assert (result.exit_code, get_labels(result.stdout.splitlines())) == (0, expected_labels)


def test_serve_video():
    arguments = "--source", require_video("swipe_right-1"), "--loop", "--hand-model", require_hand_model()
    assert read_first_served_label(*arguments) == "swipe_right"
