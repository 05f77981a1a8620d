"""Fixtures that hold shared resources. Helper functions are in tests/support."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from handcue.streaming import Recognizer, save_recording
from tests.support.frames import simulate_frames
from tests.support.realsense import write_db3
from tests.support.servers import run_server

# With several pytest workers, the threads of PyTorch would compete for the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell starts a background job with SIGINT ignored, which the subprocesses of the Ctrl+C tests would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _isolate_user_directories(tmp_path_factory):
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
        os.environ[name] = str(tmp_path_factory.mktemp(name.lower()))
    # With this set, even to a missing file, no test can download MediaPipe's model.
    os.environ["HANDCUE_HAND_MODEL"] = str(
        Path(os.environ.get("HANDCUE_TEST_DATA", "no-data"), "hand_landmarker.task").absolute()
    )


@pytest.fixture(scope="session")
def recognizer():
    return Recognizer.load()


@pytest.fixture(scope="session")
def labels():
    """The gestures in `frames` and `recording`."""
    return ["swipe_right", "swipe_up", "grab"]


@pytest.fixture(scope="session")
def frames(labels):
    """Simulated depth frames, truncated so that the last gesture ends at the last frame."""
    return simulate_frames(*labels)[:-36]


@pytest.fixture(scope="session")
def recording(frames, tmp_path_factory):
    path = tmp_path_factory.mktemp("recording") / "three.npz"
    save_recording(path, frames)
    return path


@pytest.fixture(scope="session")
def db3(tmp_path_factory):
    """A RealSense SDK recording of one `tap`."""
    return write_db3(tmp_path_factory.mktemp("sdk") / "clip.db3", simulate_frames("tap", pause_s=0.7))


@pytest.fixture(scope="session")
def server():
    with run_server() as shared_server:
        yield shared_server
