"""Runs the streams' pending frames through their models. It never waits for a batch to fill."""

import asyncio
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from handcue.service.metrics import Metrics
from handcue.streaming.core.frames import Frame
from handcue.streaming.core.tracked_frame import TrackedFrame
from handcue.streaming.inference.runtime import Device, ModelRuntime, StepInput
from handcue.streaming.recognition.frame_result import FrameResult
from handcue.streaming.recognition.stream import Stream

# On a CPU, a larger batch saves little, and its first stream waits for its last.
MAX_CPU_BATCH_SIZE = 8

JobResult = FrameResult | Exception


@dataclass(slots=True, eq=False)
class Job:
    """`submit_time_s` is `time.perf_counter()` when the frame arrived. `on_done` is called on the event loop."""

    stream: Stream
    frame: Frame | TrackedFrame
    submit_time_s: float
    on_done: Callable[[Job, JobResult], None]


class _PreparedJob(NamedTuple):
    job: Job
    inputs: list[StepInput]


class Scheduler:
    """Used only from the event loop. Each stream has at most one job here at a time.

    Handing a job to a thread and back costs about as much CPU time as a model step. The event loop therefore runs a
    batch itself when no second core could share the work: the server has one core, or only one job is pending.
    """

    def __init__(self, core_count: int, device: Device, metrics: Metrics) -> None:
        self._core_count = self._idle_worker_count = core_count
        self._pool = ThreadPoolExecutor(core_count, "live")
        self._uses_cpu, self._stages = device == "cpu", metrics.stages
        self._pending_jobs: deque[Job] = deque()
        self._is_dispatch_scheduled = False

    def submit(self, job: Job) -> None:
        self._pending_jobs.append(job)
        self._schedule_dispatch()

    def _schedule_dispatch(self) -> None:
        # Deferred, so that frames that arrive in one iteration of the event loop form one batch.
        if self._pending_jobs and self._idle_worker_count and not self._is_dispatch_scheduled:
            self._is_dispatch_scheduled = True
            asyncio.get_running_loop().call_soon(self._dispatch_jobs)

    def _dispatch_jobs(self) -> None:
        self._is_dispatch_scheduled = False
        is_lone_job = len(self._pending_jobs) == 1 and self._idle_worker_count == self._core_count
        if self._uses_cpu and (self._core_count == 1 or is_lone_job):
            self._finish_batch(self._run_batch(self._take_batch()))
            return
        loop = asyncio.get_running_loop()
        while self._idle_worker_count and self._pending_jobs:
            self._pool.submit(self._run_batch_in_worker, self._take_batch(), loop)

    def _take_batch(self) -> list[Job]:
        batch_size = len(self._pending_jobs)
        if self._uses_cpu:
            batch_size = min(math.ceil(batch_size / self._idle_worker_count), MAX_CPU_BATCH_SIZE)
        self._idle_worker_count -= 1
        return [self._pending_jobs.popleft() for _ in range(batch_size)]

    def _finish_batch(self, results: dict[Job, JobResult]) -> None:
        self._idle_worker_count += 1
        for job, result in results.items():
            job.on_done(job, result)
        self._schedule_dispatch()

    def _run_batch_in_worker(self, jobs: Sequence[Job], loop: asyncio.AbstractEventLoop) -> None:
        loop.call_soon_threadsafe(self._finish_batch, self._run_batch(jobs))

    def _run_batch(self, jobs: Sequence[Job]) -> dict[Job, JobResult]:
        """An exception becomes the result of the jobs that it affects, and the other jobs continue."""
        results: dict[Job, JobResult] = {}
        jobs_by_runtime: dict[ModelRuntime, list[_PreparedJob]] = defaultdict(list)
        for job in jobs:
            start_s = time.perf_counter()
            try:
                inputs = job.stream.prepare_inputs(job.frame)
            except Exception as error:
                results[job] = error
                continue
            self._stages["find"].observe(time.perf_counter() - start_s)
            self._stages["queue"].observe(start_s - job.submit_time_s)
            jobs_by_runtime[job.stream.runtime].append(_PreparedJob(job, inputs))
        for runtime, prepared_jobs in jobs_by_runtime.items():
            try:
                results |= self._run_model(runtime, prepared_jobs)
            except Exception as error:
                results |= {job: error for job, _ in prepared_jobs}
        return results

    def _run_model(self, runtime: ModelRuntime, prepared_jobs: Sequence[_PreparedJob]) -> dict[Job, FrameResult]:
        all_inputs = [step_input for _, inputs in prepared_jobs for step_input in inputs]
        start_s = time.perf_counter()
        outputs = runtime(all_inputs) if all_inputs else []
        seconds_per_input = (time.perf_counter() - start_s) / max(len(all_inputs), 1)
        results, offset = {}, 0
        for job, inputs in prepared_jobs:
            start_s = time.perf_counter()
            results[job] = job.stream.apply_outputs(outputs[offset : offset + len(inputs)])
            offset += len(inputs)
            if inputs:
                self._stages["decode"].observe(time.perf_counter() - start_s)
                self._stages["model"].observe(seconds_per_input * len(inputs))
        return results
