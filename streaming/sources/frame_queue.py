"""Queues that discard old frames in place of blocking a camera."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from queue import Empty, Queue, ShutDown
from threading import Event, Thread


def put_dropping_oldest[T](queue: Queue[T], item: T) -> None:
    """Add `item` without blocking. The caller must be the queue's only producer."""
    if queue.full():
        with suppress(Empty):
            queue.get_nowait()
    queue.put(item)


def drop_late_frames[T](frames: Generator[T], stop_event: Event, max_queued_count: int = 1) -> Iterator[T]:
    """Read `frames` in a thread until `stop_event` is set, and keep only the newest `max_queued_count` unread."""
    queue: Queue[T | Exception] = Queue(max_queued_count)

    def enqueue_frames() -> None:
        try:
            with closing(frames):
                for frame in frames:
                    if stop_event.is_set():
                        break
                    put_dropping_oldest(queue, frame)
        except Exception as error:
            queue.put(error)
        queue.shutdown()

    Thread(target=enqueue_frames, daemon=True).start()
    with suppress(ShutDown):
        while not isinstance(item := queue.get(), Exception):
            yield item
        raise item
