import time
from contextlib import closing
from threading import Event

from handcue.client.sinks.base import EventSink, TargetUnavailableError
from handcue.client.sinks.worker import MAX_QUEUED_EVENTS, SinkWorker
from tests.support.clients import make_gesture
from tests.support.processes import wait_until


class RecordingSink(EventSink):
    """Records the id of each attempt, after raising each of `errors` once. Blocks while `unblocked` is clear."""

    name = "Target"

    def __init__(self, *errors):
        self.ids, self.errors, self.unblocked = [], list(errors), Event()
        self.unblocked.set()

    def send_event(self, event):
        self.ids.append(int(event.id))
        self.unblocked.wait()
        if self.errors:
            raise self.errors.pop()


def put_events(worker, ids, age_s=0):
    for event_id in ids:
        worker.put_event(make_gesture(id=str(event_id)), time.monotonic() - age_s)


def test_full_queue_drops_oldest_events_and_logs_their_count(caplog):
    sink = RecordingSink()
    sink.unblocked.clear()
    with closing(SinkWorker(sink)) as worker:
        put_events(worker, [0])
        wait_until(lambda: sink.ids)
        put_events(worker, range(1, MAX_QUEUED_EVENTS + 11))
        sink.unblocked.set()
    assert sink.ids == [0, *range(11, MAX_QUEUED_EVENTS + 11)]
    assert "10 in total: the queue of 256 events is full" in caplog.messages[-1]


def test_stale_event_is_dropped_and_logged(caplog):
    with closing(SinkWorker(sink := RecordingSink())) as worker:
        put_events(worker, [1], age_s=sink.max_age_s + 0.1)
        put_events(worker, [2])
    assert sink.ids == [2]
    assert caplog.messages == ["Target: dropped 1 event(s), 1 in total: the event is more than 5 s old"]


def test_event_is_retried_while_target_is_unavailable(caplog):
    with closing(SinkWorker(sink := RecordingSink(TargetUnavailableError("down")))) as worker:
        put_events(worker, [1, 2])
        wait_until(lambda: 2 in sink.ids)
    assert (sink.ids, caplog.messages) == ([1, 1, 2], [])


def test_unexpected_exception_loses_one_event_only(caplog):
    with closing(SinkWorker(sink := RecordingSink(KeyError("bug")))) as worker:
        put_events(worker, [1, 2])
    assert sink.ids == [1, 2]
    assert "KeyError('bug')" in caplog.text
