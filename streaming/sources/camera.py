"""Supervises the worker process of a live camera."""

import logging
import math
import time
from abc import abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from queue import Empty, Queue, ShutDown
from threading import Event, Thread
from typing import IO

from handcue.streaming.core.frames import Frame
from handcue.streaming.formats import frame_log
from handcue.streaming.sources.base import FailureHandler, FrameSource
from handcue.streaming.sources.device_clock import DeviceClock
from handcue.streaming.sources.frame_queue import put_dropping_oldest
from handcue.streaming.sources.worker_process import FailureKind, WorkerError, WorkerProcess

START_TIMEOUT_S = 30.0
FRAME_TIMEOUT_S = 3.0
STOP_POLL_INTERVAL_S = 0.1
MAX_QUEUED_FRAMES = 8
MIN_RESTART_DELAY_S, MAX_RESTART_DELAY_S = 0.5, 5.0
STABLE_DURATION_S = 60.0
"""After streaming for this long, a source's earlier failures no longer count as consecutive."""
STALLS_BEFORE_RESET = 2

logger = logging.getLogger(__name__)


def compute_restart_delay_s(failure_count: int) -> float:
    """Return the exponential backoff delay after `failure_count` consecutive failures."""
    return min(MIN_RESTART_DELAY_S * 2.0 ** min(failure_count - 1, 16), MAX_RESTART_DELAY_S)


class CameraSource(FrameSource):
    """A camera that a worker process reads. The worker is restarted, with backoff, whenever it exits or stalls."""

    is_live = True
    clock_period_s = math.inf

    @abstractmethod
    def start_worker(self, *, reset_device: bool) -> WorkerProcess:
        """Start a worker that writes a frame log. `reset_device` is set after repeated stalls."""

    def __iter__(self) -> Generator[Frame]:
        return self.read_frames(Event(), lambda cause: logger.warning("%s Retrying.", cause))

    def read_frames(self, stop_event: Event, report_failure: FailureHandler) -> Generator[Frame]:
        clock = DeviceClock(self.clock_period_s)
        failure_count = stall_count = 0
        while not stop_event.is_set():
            start_time_s = time.monotonic()
            reset_device = stall_count >= STALLS_BEFORE_RESET
            stall_count = 0 if reset_device else stall_count
            try:
                yield from self._read_worker_frames(clock, stop_event, reset_device=reset_device)
            except (WorkerError, OSError) as error:
                kind = error.kind if isinstance(error, WorkerError) else FailureKind.TRANSIENT
                cause = f"{self} is not streaming: {error}."
                if kind is FailureKind.PERMANENT:
                    raise WorkerError(cause, kind) from error
                if time.monotonic() - start_time_s > STABLE_DURATION_S:
                    failure_count = stall_count = 0
                failure_count += 1
                stall_count += kind is FailureKind.STALLED
                report_failure(cause)
                stop_event.wait(compute_restart_delay_s(failure_count))

    def read_first_frame(self) -> Frame:
        """Open the camera once, and raise `WorkerError` if it delivers no frame."""
        with closing(self._read_worker_frames(DeviceClock(), Event(), reset_device=False)) as frames:
            return next(frames)

    def _read_worker_frames(self, clock: DeviceClock, stop_event: Event, *, reset_device: bool) -> Generator[Frame]:
        """Yield the frames of one worker until `stop_event` is set. Raise `WorkerError` if it ends before that."""
        queue: Queue[tuple[Frame, float]] = Queue(MAX_QUEUED_FRAMES)
        clock.mark_restart()
        with self.start_worker(reset_device=reset_device) as worker:
            reader = Thread(target=_enqueue_frames, args=(worker.output, queue), daemon=True)
            reader.start()
            try:
                for frame, arrival_time_s in _dequeue_frames(queue, stop_event):
                    yield replace(frame, time_s=clock.convert_timestamp(frame.time_s, arrival_time_s))
            except ShutDown:
                worker.check_exit_status()
                raise WorkerError("the stream ended") from None
            finally:
                worker.stop()
                reader.join()


def _enqueue_frames(pipe: IO[bytes], queue: Queue[tuple[Frame, float]]) -> None:
    try:
        for frame in frame_log.read_frames(pipe):
            put_dropping_oldest(queue, (frame, time.monotonic()))
    finally:
        queue.shutdown()


def _dequeue_frames(queue: Queue[tuple[Frame, float]], stop_event: Event) -> Iterator[tuple[Frame, float]]:
    timeout_s, waited_s = START_TIMEOUT_S, 0.0
    while not stop_event.is_set():
        try:
            yield queue.get(timeout=STOP_POLL_INTERVAL_S)
            timeout_s, waited_s = FRAME_TIMEOUT_S, 0.0
        except Empty:
            waited_s += STOP_POLL_INTERVAL_S
            if waited_s > timeout_s:
                raise WorkerError(f"no frame arrived within {timeout_s:g} s", FailureKind.STALLED) from None
