"""One thread and one bounded queue for each sink, so that a slow target delays no other."""

import logging
import math
import time
from contextlib import suppress
from queue import Empty, Queue, ShutDown
from threading import Lock, Thread

from handcue.client.sinks.base import DeliveryError, EventSink, TargetUnavailableError
from handcue.streaming.protocol.messages import Event

MAX_QUEUED_EVENTS = 256
RETRY_INTERVAL_S = 0.2
LOG_INTERVAL_S = 1.0
DRAIN_TIMEOUT_S = 1.0

logger = logging.getLogger(__name__)


class SinkWorker:
    def __init__(self, sink: EventSink) -> None:
        self._sink = sink
        self._queue: Queue[tuple[Event, float]] = Queue(MAX_QUEUED_EVENTS)
        self._loss_lock = Lock()
        self._lost_count = self._logged_count = 0
        self._loss_reason, self._last_log_time_s = "", -math.inf
        self._thread = Thread(target=self._process_queue, name=sink.name, daemon=True)
        self._thread.start()

    def put_event(self, event: Event, event_time_s: float) -> None:
        """Queue `event`, which occurred at the `time.monotonic` `event_time_s`. A full queue drops its oldest."""
        if not self._sink.accepts_event(event):
            return
        if self._queue.full():
            with suppress(Empty):
                self._queue.get_nowait()
                self._record_loss(f"the queue of {MAX_QUEUED_EVENTS} events is full")
        self._queue.put_nowait((event, event_time_s))

    def close(self) -> None:
        self._queue.shutdown()
        self._thread.join(DRAIN_TIMEOUT_S)
        if self._thread.is_alive():
            self._record_loss("forwarding stopped", self._queue.qsize() + 1)
            self._queue.shutdown(immediate=True)
        self._log_losses(min_interval_s=0)

    def _process_queue(self) -> None:
        with suppress(ShutDown):
            while True:
                with suppress(Empty):
                    self._deliver_event(*self._queue.get(timeout=LOG_INTERVAL_S))
                self._log_losses()

    def _deliver_event(self, event: Event, event_time_s: float) -> None:
        reason = f"the event is more than {self._sink.max_age_s:g} s old"
        while time.monotonic() - event_time_s <= self._sink.max_age_s:
            try:
                self._sink.send_event(event)
            except TargetUnavailableError as error:
                reason = str(error)
                time.sleep(RETRY_INTERVAL_S)
            except Exception as error:  # No event may end the thread.
                reason = str(error) if isinstance(error, DeliveryError) else repr(error)
                break
            else:
                return
        self._record_loss(reason)

    def _record_loss(self, reason: str, event_count: int = 1) -> None:
        with self._loss_lock:
            self._lost_count += event_count
            self._loss_reason = reason
        self._log_losses()

    def _log_losses(self, min_interval_s: float = LOG_INTERVAL_S) -> None:
        with self._loss_lock:
            new_count, now_s = self._lost_count - self._logged_count, time.monotonic()
            if new_count and now_s - self._last_log_time_s >= min_interval_s:
                template = "%s: dropped %d event(s), %d in total: %s"
                logger.warning(template, self._sink.name, new_count, self._lost_count, self._loss_reason)
                self._logged_count, self._last_log_time_s = self._lost_count, now_s
