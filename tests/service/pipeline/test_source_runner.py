"""A server's own sources under faults."""

import os
import signal
import sys
from dataclasses import replace
from threading import Event

import httpx
import numpy as np
import pytest

from handcue.client import Client, ServerError
from handcue.streaming import InputError
from handcue.streaming.sources import FrameSource, camera, worker_process
from handcue.streaming.sources.realsense import RealSenseSource
from handcue.streaming.sources.realtime import replay_in_real_time
from tests.support.frames import simulate_frames
from tests.support.messages import read_until
from tests.support.processes import wait_until
from tests.support.realsense import write_db3
from tests.support.servers import run_server


class FailingSource(FrameSource):
    """A live source that raises `error` until `repaired` is set."""

    is_live = True

    def __init__(self, error, frames):
        self.error, self.frames, self.repaired = error, frames, Event()

    def __iter__(self):
        if not self.repaired.is_set():
            raise self.error
        return replay_in_real_time(self.frames)


@pytest.fixture(autouse=True)
def _shorten_restart_delay(monkeypatch):
    monkeypatch.setattr(camera, "MIN_RESTART_DELAY_S", 0.05)


@pytest.fixture
def worker_processes(monkeypatch):
    """The `Popen` of each RealSense worker that is started."""
    processes, start_worker = [], RealSenseSource.start_worker

    def start_and_track_worker(self, **options):
        worker = start_worker(self, **options)
        processes.append(worker._process)
        return worker

    monkeypatch.setattr(RealSenseSource, "start_worker", start_and_track_worker)
    return processes


def is_source_up(server):
    return 'handcue_source_up{stream="door"} 1.0' in httpx.get(f"{server.url}/metrics", trust_env=False).text


@pytest.mark.parametrize("error", [InputError("no camera"), OSError("no camera"), RuntimeError("no camera")], ids=repr)
def test_live_source_is_restarted_after_any_error(frames, error):
    source = FailingSource(error, frames)
    with run_server({"door": source}) as server:
        messages = Client(server.url).subscribe("door")
        assert "no camera" in read_until(messages, source="lost")[-1].detail
        assert not is_source_up(server)
        source.repaired.set()
        read_until(messages, source="live")
        assert is_source_up(server)


def test_stream_outlives_out_of_range_frames_and_a_clock_step(worker_processes, tmp_path):
    frames = simulate_frames("tap", pause_s=0.9)
    for index, depth_mm in [(0, 16_000), (4, 10)]:
        frames[index] = replace(frames[index], depth=np.full_like(frames[index].depth, depth_mm))
    frames[8:] = [replace(frame, time_s=frame.time_s + 10) for frame in frames[8:]]
    with run_server({"door": RealSenseSource(str(write_db3(tmp_path / "faults.db3", frames)))}) as server:
        gesture = next(Client(server.url).gestures("door"))
        assert (gesture.label, len(worker_processes)) == ("tap", 1)
    assert gesture.time < 10  # The recording starts at 5 s, so the step of 10 s was removed.


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGSTOP"])
def test_stream_outlives_a_killed_or_blocked_worker(db3, worker_processes, monkeypatch, signal_name):
    monkeypatch.setattr(camera, "FRAME_TIMEOUT_S", 1)
    monkeypatch.setattr(worker_process, "STOP_TIMEOUT_S", 0.2)
    with run_server({"door": RealSenseSource(str(db3))}) as server:
        messages = Client(server.url).subscribe("door")
        read_until(messages, source="live")
        os.kill(worker_processes[0].pid, getattr(signal, signal_name))
        read_until(messages, source="lost")
        read_until(messages, type="gesture", label="tap")
        assert worker_processes[0].returncode == -signal.SIGKILL


def test_stream_keeps_its_name_while_its_source_is_down(frames):
    with (
        run_server({"door": FailingSource(OSError("no camera"), frames)}) as server,
        pytest.raises(ServerError, match="already has a publisher"),
    ):
        next(Client(server.url).publish("door", frames))


def test_server_shutdown_stops_the_camera_cleanly(db3, worker_processes):
    with run_server({"door": RealSenseSource(str(db3))}) as server:
        wait_until(lambda: is_source_up(server))
    assert [process.returncode for process in worker_processes] == [0]
