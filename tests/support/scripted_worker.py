"""A camera worker with scripted faults. `ScriptedCamera` in the tests of the supervisor starts it."""

import os
from pathlib import Path

import numpy as np

from handcue.streaming.core.frames import PointsFrame
from handcue.streaming.formats.frame_log import write_frames
from handcue.streaming.sources.worker_process import FailureKind, WorkerError, run_worker


def run_script(output, stop_event, *, frame_count=0, failure=None, stop_marker=None):
    """Write `frame_count` frames. Then raise the `FailureKind` named `failure`, or stall until stopped."""
    os.write(1, b"log line of a native library\n")
    write_frames(output, (PointsFrame(np.ones((1, 3)), index / 30, index) for index in range(frame_count)))
    if failure:
        raise WorkerError("scripted\nfailure", FailureKind[failure])
    stop_event.wait()
    if stop_marker:
        Path(stop_marker).touch()


if __name__ == "__main__":
    run_worker(run_script)
