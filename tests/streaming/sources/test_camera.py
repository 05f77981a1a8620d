"""The supervisor of a camera's worker process."""

import sys
from contextlib import closing
from itertools import takewhile
from threading import Event

import pytest

from handcue.streaming import InputError
from handcue.streaming.sources import camera
from handcue.streaming.sources.camera import CameraSource, compute_restart_delay_s
from handcue.streaming.sources.worker_process import WorkerProcess
from tests.support.processes import REPOSITORY_ROOT, wait_until


class ScriptedCamera(CameraSource):
    """Each of `scripts` is the keywords of one worker's `run_script`, or an exception to raise in its place."""

    def __init__(self, *scripts):
        self.scripts, self.reset_flags, self.workers = list(scripts), [], []

    def __str__(self):
        return "scripted"

    def start_worker(self, *, reset_device):
        self.reset_flags.append(reset_device)
        if isinstance(script := self.scripts.pop(0), Exception):
            raise script
        self.workers.append(WorkerProcess("tests.support.scripted_worker", "run_script", **script))
        return self.workers[-1]


@pytest.fixture(autouse=True)
def _configure_workers(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY_ROOT))
    monkeypatch.setattr(camera, "MIN_RESTART_DELAY_S", 0.01)


def read_frames_and_failures(source, frame_count):
    failures = []
    with closing(source.read_frames(Event(), failures.append)) as frames:
        return [next(frames) for _ in range(frame_count)], failures


def test_restart_delay_doubles_up_to_a_limit(monkeypatch):
    monkeypatch.undo()
    assert [compute_restart_delay_s(count) for count in (1, 2, 3, 4, 5, 10**6)] == [0.5, 1, 2, 4, 5, 5]


def test_failed_worker_is_restarted_and_its_cause_reported():
    source = ScriptedCamera(OSError("too many open files"), {"failure": "TRANSIENT"}, {"frame_count": 1})
    _, failures = read_frames_and_failures(source, 1)
    assert failures == [
        "scripted is not streaming: too many open files.",
        "scripted is not streaming: scripted failure.",
    ]


def test_timestamps_increase_across_a_restart():
    frames, _ = read_frames_and_failures(
        ScriptedCamera({"frame_count": 2, "failure": "TRANSIENT"}, {"frame_count": 1}), 3
    )
    assert [frame.sequence for frame in frames] == [0, 1, 0]
    assert frames[0].time_s < frames[1].time_s < frames[2].time_s


def test_device_is_reset_after_two_stalls(monkeypatch):
    monkeypatch.setattr(camera, "FRAME_TIMEOUT_S", 0.1)
    source = ScriptedCamera({"frame_count": 1}, OSError(), {"failure": "STALLED"}, OSError(), {"frame_count": 1})
    read_frames_and_failures(source, 2)
    assert source.reset_flags == [False, False, False, True, False]


def test_permanent_failure_is_raised():
    with pytest.raises(InputError, match="scripted failure"):
        next(iter(ScriptedCamera({"failure": "PERMANENT"})))


def test_worker_can_release_its_device_when_iteration_ends(tmp_path):
    read_frames_and_failures(ScriptedCamera({"frame_count": 1, "stop_marker": tmp_path / "stopped"}), 1)
    assert (tmp_path / "stopped").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_terminated_worker_releases_its_device_and_is_restarted(tmp_path):
    source = ScriptedCamera({"frame_count": 1, "stop_marker": tmp_path / "stopped"}, {"frame_count": 1})
    with closing(iter(source)) as frames:
        next(frames)
        source.workers[0]._process.terminate()
        next(frames)
    assert (tmp_path / "stopped").exists()


def test_stop_event_ends_iteration_while_the_camera_is_down():
    stop_event = Event()
    assert list(ScriptedCamera(OSError(), OSError()).read_frames(stop_event, lambda _: stop_event.set())) == []


def test_slow_reader_loses_the_oldest_frames():
    source = ScriptedCamera({"frame_count": 3000, "failure": "TRANSIENT"})
    with closing(iter(source)) as frames:
        next(frames)
        wait_until(lambda: source.workers[0]._process.poll())
        assert len(list(takewhile(lambda frame: frame.sequence < 2999, frames))) < 2000
