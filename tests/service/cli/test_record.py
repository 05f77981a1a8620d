"""The `record` and `simulate` commands."""

import signal
import sys
from dataclasses import replace

import numpy as np
import pytest

from handcue.streaming import DepthFrame, Zone, open_source, save_recording
from tests.support.frames import simulate_frames, simulate_joint_swipe
from tests.support.messages import get_labels
from tests.support.processes import invoke_cli, run_cli, start_cli, wait_until
from tests.support.servers import run_server

SIMULATED_FRAME_BYTES = 640 * 480 * 2


def save_idle_recording(path, duration_s):
    """Save a static hand at 10 fps."""
    frame = simulate_frames(pause_s=0.1)[0]
    save_recording(path, [DepthFrame(frame.depth, frame.camera, index / 10, index) for index in range(10 * duration_s)])
    return path


def list_files(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


def test_simulate_writes_the_gestures_that_it_prints(recognizer, tmp_path):
    assert "simulated shake" in invoke_cli("simulate", tmp_path / "out.npz", "shake", "--fps", 15).stdout
    assert get_labels(recognizer.recognize(open_source(tmp_path / "out.npz")).events) == ["shake"]


@pytest.mark.parametrize("command", [["simulate"], ["record", "simulated"]])
@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("old.npz", "old.npz already exists"),
        ("cut.npz", "cut.npz.part already exists"),
        ("new.txt", "must be an .npz file"),
        ("missing/new.npz", "missing does not exist"),
    ],
)
def test_invalid_output_path_is_refused(tmp_path, command, name, expected_message):
    (tmp_path / "old.npz").touch()
    (tmp_path / "cut.npz.part").touch()
    assert expected_message in invoke_cli(*command, tmp_path / name).stderr


def test_record_copies_the_first_seconds(recording, frames, tmp_path):
    invoke_cli("record", recording, tmp_path / "copy.npz", "--seconds", 1)
    assert list_files(tmp_path) == ["copy.npz"]
    copied_depths = [frame.depth for frame in open_source(tmp_path / "copy.npz")]
    assert np.array_equal(copied_depths, [frame.depth for frame in frames[:30]])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("signal_name", "expected_name"), [("SIGKILL", "cut.npz.part"), ("SIGTERM", "cut.npz")])
def test_interrupted_recording_can_be_converted(tmp_path, signal_name, expected_name):
    partial_path = tmp_path / "cut.npz.part"
    with start_cli("record", "simulated", tmp_path / "cut.npz") as process:
        wait_until(lambda: partial_path.exists() and partial_path.stat().st_size > 6 * SIMULATED_FRAME_BYTES)
        process.send_signal(getattr(signal, signal_name))
        process.wait()
    assert list_files(tmp_path) == [expected_name]
    invoke_cli("record", tmp_path / expected_name, tmp_path / "new.npz")
    assert len(list(open_source(tmp_path / "new.npz"))) >= 5


def test_write_error_says_that_the_partial_file_is_intact(tmp_path):
    resource = pytest.importorskip("resource")
    size_limit = int(3.5 * SIMULATED_FRAME_BYTES)
    result = run_cli(
        *("record", "simulated", tmp_path / "out.npz"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit)),
    )
    assert result.returncode == 1
    assert f"intact in {tmp_path / 'out.npz.part'}" in result.stderr
    assert len(list(open_source(tmp_path / "out.npz.part"))) == 3


def test_label_records_takes_and_then_no_gesture(tmp_path):
    source_path = save_idle_recording(tmp_path / "camera.npz", 16)
    arguments = "--label", "wave", "--subject", "ann", "--takes", 2, "--seconds", 1
    result = invoke_cli("record", source_path, tmp_path / "takes", *arguments)
    assert result.stdout.count("3... 2... 1... GO") == 3
    assert list_files(tmp_path / "takes") == ["none/ann--001.npz", "wave/ann--001.npz", "wave/ann--002.npz"]


def test_label_must_be_a_file_name(tmp_path):
    assert "not a valid file name" in invoke_cli("record", "simulated", tmp_path, "--label", "../up").stderr


def test_takes_with_no_hand_in_the_zone_are_discarded(tmp_path):
    source_path = save_idle_recording(tmp_path / "camera.npz", 16)
    result = invoke_cli(
        "record", source_path, tmp_path / "takes", "--label", "wave", "--seconds", 1, "--range-m", "2,3"
    )
    assert result.stdout.count("shows no hand") == 3
    assert "3 consecutive takes were discarded" in result.stderr
    assert list_files(tmp_path / "takes") == []


def test_take_with_a_source_outage_is_repeated(tmp_path):
    frames = open_source(save_idle_recording(tmp_path / "camera.npz", 16))
    save_recording(tmp_path / "outage.npz", [frame for frame in frames if not 4.4 < frame.time_s < 5.4])
    arguments = "--label", "wave", "--takes", 1, "--seconds", 2
    result = invoke_cli("record", tmp_path / "outage.npz", tmp_path / "takes", *arguments)
    assert "sent no frame for 1.0 s. The take was discarded" in result.stdout
    assert next(iter(open_source(tmp_path / "takes/wave/001.npz"))).time_s > 9


def test_zone_options_apply_to_takes_and_to_the_train_command(tmp_path):
    source_path = save_idle_recording(tmp_path / "camera.npz", 5)
    save_recording(tmp_path / "inverted.npz", [replace(f, depth=f.depth[::-1, ::-1]) for f in open_source(source_path)])
    zone_arguments = "--range-m", "0.3,2.5", "--rotate", "180", "--tilt", "-10"
    result = invoke_cli("record", tmp_path / "inverted.npz", tmp_path / "takes", "--label", "none", *zone_arguments)
    assert list_files(tmp_path / "takes") == ["none/001.npz"]
    assert result.stdout.endswith(f"--out my-gestures {' '.join(zone_arguments)}\n")


@pytest.mark.parametrize("kind", ["depth", "joints"])
def test_record_saves_the_frames_of_a_server_stream(frames, tmp_path, kind):
    source_frames = frames if kind == "depth" else simulate_joint_swipe(1)
    with run_server({"desk": source_frames}) as server:
        invoke_cli("record", "stream:desk", tmp_path / "out.npz", "--seconds", 0.5, "--server", server.url)
    expected_arrays = {round(frame.time_s, 4): frame.array for frame in source_frames}
    recorded_frames = list(open_source(tmp_path / "out.npz"))
    assert len(recorded_frames) >= 8
    assert all(np.array_equal(frame.array, expected_arrays[round(frame.time_s, 4)]) for frame in recorded_frames)


def test_label_records_from_a_server_stream_with_its_zone(tmp_path, monkeypatch):
    monkeypatch.setattr("handcue.service.cli.guided_recording.COUNTDOWN_S", 0)
    with run_server({"desk": simulate_joint_swipe(1)}, zone=Zone(tilt=10), loop=True) as server:
        result = invoke_cli(
            "record", "stream:desk", tmp_path, "--label", "none", "--seconds", 1, "--server", server.url
        )
    assert list_files(tmp_path) == ["none/001.npz"]
    assert result.stdout.endswith("--tilt 10\n")


def test_stream_with_no_publisher_is_an_error(server, tmp_path, monkeypatch):
    monkeypatch.setattr("handcue.service.cli.stream_source.FRAME_TIMEOUT_S", 0.2)
    result = invoke_cli("record", "stream:unused", tmp_path / "out.npz", "--server", server.url)
    assert "'unused' sent no frame" in result.stderr
