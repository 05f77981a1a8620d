import asyncio

import pytest

from handcue.service.metrics import Metrics
from handcue.service.pipeline.channel import Channel
from handcue.service.pipeline.frame_backlog import MAX_BACKLOG_LENGTH
from handcue.service.pipeline.publisher_session import PublisherSession, SessionConfig
from handcue.service.pipeline.scheduler import Scheduler
from handcue.service.pipeline.stream_settings import StreamSettings
from handcue.streaming import InputError
from tests.support.messages import dump_without_ids, get_gestures


class RecordingSubscriber(list):
    message_types = frozenset(["gesture", "prediction", "status"])
    __hash__ = object.__hash__

    def put(self, envelope):
        self.append(envelope.message)


async def publish_burst(recognizer, scheduler, frames, lossless=True, **settings):
    """Put all `frames` without yielding unless the session waits. Return the broadcast messages and `Done`."""
    channel, settings = Channel("burst"), StreamSettings(**settings)
    session = PublisherSession(channel, SessionConfig(recognizer, settings, settings, lossless), scheduler, Metrics())
    with channel.attach_subscriber(messages := RecordingSubscriber()):
        for frame in frames:
            await session.put(frame)
        return messages, await session.end()


@pytest.mark.parametrize(("lossless", "dropped_count"), [(False, 30 - MAX_BACKLOG_LENGTH), (True, 0)])
def test_a_burst_drops_the_oldest_frames_unless_lossless(recognizer, frames, lossless, dropped_count):
    messages, done = asyncio.run(publish_burst(recognizer, Scheduler(1, "cpu", Metrics()), frames[:60], lossless))
    assert done.dropped_frames == messages[0].dropped_frames == dropped_count
    # The first frame was already with the scheduler, and every second frame is stepped.
    sequences = [message.sequence for message in messages if message.type == "prediction"]
    assert sequences[0] == 0
    assert 2 + 2 * dropped_count <= sequences[1] < 12 + 2 * dropped_count


@pytest.mark.parametrize(("core_count", "device"), [(1, "cpu"), (2, "cpu"), (1, "cuda")])
def test_concurrent_streams_get_their_own_results(recognizer, frames, core_count, device):
    """`device` selects only the scheduler's batching here."""
    recordings = [frames, frames[:90], frames[90:]]

    async def publish_all():
        scheduler = Scheduler(core_count, device, Metrics())
        failing = publish_burst(recognizer, scheduler, frames, roi=(900, 0, 9, 9))
        valid = [publish_burst(recognizer, scheduler, recording) for recording in recordings]
        return await asyncio.gather(failing, *valid, return_exceptions=True)

    error, *results = asyncio.run(publish_all())
    assert isinstance(error, InputError)
    for recording, (messages, _) in zip(recordings, results, strict=True):
        assert dump_without_ids(get_gestures(messages)) == dump_without_ids(recognizer.recognize(recording).events)
