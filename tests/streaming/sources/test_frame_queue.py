from threading import Event

import pytest

from handcue.streaming.sources.frame_queue import drop_late_frames


def test_only_the_newest_frame_is_yielded_after_a_delay():
    first_frame_read, backlog_produced = Event(), Event()

    def generate_frames():
        yield 0
        first_frame_read.wait()
        yield from range(1, 10)
        backlog_produced.set()

    frames = drop_late_frames(generate_frames(), Event())
    assert next(frames) == 0
    first_frame_read.set()
    backlog_produced.wait()
    assert list(frames) == [9]


def test_reader_error_reaches_the_consumer():
    with pytest.raises(ZeroDivisionError):
        list(drop_late_frames((1 / value for value in (1, 0)), Event()))
