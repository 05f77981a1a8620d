"""One stream's bounded queue of frames that wait for the scheduler."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from handcue.service.pipeline.scheduler import Job, JobResult, Scheduler
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import Frame
from handcue.streaming.core.tracked_frame import TrackedFrame
from handcue.streaming.recognition.frame_result import FrameResult
from handcue.streaming.recognition.stream import Stream

# Counts only frames that the model steps on: about half a second.
MAX_BACKLOG_LENGTH = 8


class FrameBacklog:
    """Submits frames one at a time, in order. After a frame fails, `put` and `drain` raise its exception.

    `before_frame` and `on_result` are called on the event loop, while no other thread uses the stream.
    """

    def __init__(
        self,
        stream: Stream,
        scheduler: Scheduler,
        before_frame: Callable[[], None],
        on_result: Callable[[Job, FrameResult], None],
    ) -> None:
        self._stream, self._scheduler = stream, scheduler
        self._before_frame, self._on_result = before_frame, on_result
        # The first job is with the scheduler.
        self._jobs: deque[Job] = deque()
        self._job_finished = asyncio.Event()
        self._error: Exception | None = None
        self.failed = asyncio.Event()

    def __len__(self) -> int:
        return len(self._jobs)

    def put(self, frame: Frame | TrackedFrame) -> bool:
        """Append `frame`, and return whether the oldest waiting frame was dropped to make room."""
        self.raise_if_failed()
        if is_full := len(self._jobs) == MAX_BACKLOG_LENGTH:
            del self._jobs[1]
        self._jobs.append(Job(self._stream, frame, time.perf_counter(), self._finish_job))
        if len(self._jobs) == 1:
            self._submit_first_job()
        return is_full

    async def drain(self, max_length: int = 0) -> None:
        await self._wait_for_length(max_length)
        self.raise_if_failed()

    def discard_frames(self, on_idle: Callable[[], None]) -> None:
        """Discard the waiting frames, and call `on_idle` once the scheduler has released the stream."""
        while len(self._jobs) > 1:
            self._jobs.pop()
        if self._jobs:
            self._jobs[0].on_done = partial(self._discard_result, on_idle)
        else:
            on_idle()

    async def close(self) -> None:
        """Wait until the scheduler has released the stream, and break the reference cycles that hold it.

        The garbage collector counts objects and not bytes, so it would let frames accumulate for minutes.
        """
        await self._wait_for_length(0)
        self._error = None
        del self._before_frame, self._on_result

    async def _wait_for_length(self, max_length: int) -> None:
        while len(self._jobs) > max_length:
            self._job_finished.clear()
            await self._job_finished.wait()

    def raise_if_failed(self) -> None:
        if self._error:
            raise self._error

    def _submit_first_job(self) -> None:
        try:
            self._before_frame()
        except Exception as error:
            self._fail(error)
        else:
            self._scheduler.submit(self._jobs[0])

    def _finish_job(self, job: Job, result: JobResult) -> None:
        """Never raises, since the scheduler calls it for several streams in turn."""
        try:
            if isinstance(result, Exception):
                raise result
            self._on_result(job, result)
        except Exception as error:
            self._fail(error)
            return
        self._jobs.popleft()
        self._job_finished.set()
        if self._jobs:
            self._submit_first_job()

    def _discard_result(self, on_idle: Callable[[], None], job: Job, result: JobResult) -> None:
        self._jobs.clear()
        self._job_finished.set()
        on_idle()

    def _fail(self, error: Exception) -> None:
        # The traceback's frames refer to the error and the stream, which is a cycle. An InputError needs none.
        self._error = error.with_traceback(None) if isinstance(error, InputError) else error
        self._jobs.clear()
        self._job_finished.set()
        self.failed.set()
