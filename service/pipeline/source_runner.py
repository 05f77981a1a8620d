"""Publishes a source that the server reads itself."""

import asyncio
import logging
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from handcue.service.pipeline.source_publisher import SourcePublisher
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import Frame
from handcue.streaming.sources import FrameSource
from handcue.streaming.sources.camera import STABLE_DURATION_S, compute_restart_delay_s
from handcue.streaming.sources.realtime import replay_in_real_time

CLOSE_TIMEOUT_S = 3.0

logger = logging.getLogger(__name__)


async def run_source(source: Iterable[Frame], publisher: SourcePublisher, *, loop: bool) -> None:
    """Publish a recording in real time, once or repeatedly, or a live source until cancelled.

    An error ends a recording. A live source is restarted with backoff after any error.
    """
    is_live = isinstance(source, FrameSource) and source.is_live
    failure_count = 0
    while True:
        start_time_s = time.monotonic()
        try:
            await _publish_frames(source, publisher)
            if is_live:
                raise InputError("The source stopped sending frames.")
            await publisher.end(looping=loop)
            if not loop:
                return
        except Exception as error:
            is_expected = isinstance(error, InputError | OSError)
            _report_failure(publisher, str(error) if is_expected else repr(error), None if is_expected else error)
            if not is_live:
                return
            failure_count = 1 if time.monotonic() - start_time_s > STABLE_DURATION_S else failure_count + 1
            await asyncio.sleep(compute_restart_delay_s(failure_count))


async def _publish_frames(source: Iterable[Frame], publisher: SourcePublisher) -> None:
    """Read `source` once, in a thread of its own."""
    event_loop, stop_event = asyncio.get_running_loop(), Event()
    if isinstance(source, FrameSource) and source.is_live:
        frames = source.read_frames(
            stop_event, lambda cause: event_loop.call_soon_threadsafe(_report_failure, publisher, cause)
        )
    else:
        frames = replay_in_real_time(source)
    reader = ThreadPoolExecutor(1, f"source-{publisher.name}")
    try:
        while frame := await event_loop.run_in_executor(reader, next, frames, None):
            await publisher.put(frame)
    finally:
        # Wait until the camera is released, so that a restart finds it free and a shutdown stops it cleanly.
        stop_event.set()
        closed = event_loop.run_in_executor(reader, frames.close)
        reader.shutdown(wait=False)
        await asyncio.wait([closed], timeout=CLOSE_TIMEOUT_S)


def _report_failure(publisher: SourcePublisher, cause: str, unexpected_error: Exception | None = None) -> None:
    logger.error("The source is down. %s", cause, exc_info=unexpected_error, extra={"stream": publisher.name})
    publisher.report_failure(cause)
