import asyncio

import pytest

from handcue.service.pipeline.send_queue import MAX_QUEUE_LENGTH, Envelope, SendQueue, Subscription
from handcue.streaming.protocol.messages import Gesture, Hands, Pointer, Pose, Prediction, Status

TIMES = {"time": 0, "sequence": 0}
GESTURE = Gesture(id="1", label="tap", variant="", confidence=0.7, position_m=(0, 0, 1), start=0, end=0, **TIMES)
POSE = Pose(hand_id=1, label="fist", confidence=1, **TIMES)
POINTER = Pointer(hand_id=1, action="down", pointer=(0, 0), time=0)
DROPPABLE_MESSAGES = [Prediction(scores={}, ended=0, position_m=(0, 0, 1), **TIMES), Hands(hands=(), **TIMES), Status()]


def pass_through_queue(messages, count, **subscription):
    """Put `messages` in a queue, and return the first `count` that it gives back."""
    queue = SendQueue(Subscription(**subscription))
    for message in messages:
        queue.put(Envelope(message))

    async def get_messages():
        return [(await queue.get()).message for _ in range(count)]

    return asyncio.run(get_messages())


@pytest.mark.parametrize("event", [GESTURE, POSE, POINTER], ids=lambda event: event.type)
def test_a_full_queue_drops_no_event_without_an_error(event):
    *events, last = pass_through_queue([event, *DROPPABLE_MESSAGES] * (MAX_QUEUE_LENGTH + 5), MAX_QUEUE_LENGTH + 1)
    assert (events, last.type) == ([event] * MAX_QUEUE_LENGTH, "error")


def test_a_full_queue_drops_predictions_before_statuses():
    messages = [Status(), *DROPPABLE_MESSAGES[:1] * MAX_QUEUE_LENGTH]
    assert pass_through_queue(messages, 1) == [Status()]


@pytest.mark.parametrize("subscription", [{"labels": "grab"}, {"min_confidence": 0.8}])
def test_filters_apply_only_to_gestures(subscription):
    assert pass_through_queue([GESTURE, POSE], 1, **subscription) == [POSE]
