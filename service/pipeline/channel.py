"""Fans one stream's messages out to its subscribers."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from handcue.service.pipeline.send_queue import ChannelMessage, Envelope, Subscriber, Subscription
from handcue.streaming.protocol.messages import Gap, Gesture, Pose, Status

# An older gesture is not replayed, since a stale swipe must not trigger an action.
REPLAY_WINDOW_S = 2.0
MAX_HISTORY_LENGTH = 64


class GestureHistory:
    """The latest gestures, for subscribers that reconnect."""

    def __init__(self) -> None:
        self._entries: deque[tuple[float, Gesture]] = deque(maxlen=MAX_HISTORY_LENGTH)

    def __len__(self) -> int:
        return len(self._entries)

    def append(self, gesture: Gesture) -> None:
        self._entries.append((time.monotonic(), gesture))

    def list_missed_messages(self, subscription: Subscription) -> list[Gap | Gesture]:
        """Return the recent gestures after `subscription.after`, preceded by a `Gap` unless they are all of them."""
        if not subscription.after:
            return []
        gesture_ids = [gesture.id for _, gesture in self._entries]
        is_known = subscription.after in gesture_ids
        later_entries = list(self._entries)[gesture_ids.index(subscription.after) + 1 if is_known else 0 :]
        missed = [(sent_s, gesture) for sent_s, gesture in later_entries if subscription.accepts_gesture(gesture)]
        recent = [gesture for sent_s, gesture in missed if time.monotonic() - sent_s <= REPLAY_WINDOW_S]
        return [*recent] if is_known and len(recent) == len(missed) else [Gap(), *recent]


class Channel:
    """`requested_types` is the set of message types that at least one subscriber takes."""

    def __init__(self, name: str) -> None:
        self.name, self.status, self.history = name, Status(), GestureHistory()
        self.requested_types: frozenset[str] = frozenset()
        self.held_poses: dict[int, Pose] = {}
        """By hand id, for new subscribers, since poses are sent only when they change."""
        self._subscribers: set[Subscriber] = set()

    @contextmanager
    def attach_subscriber(self, subscriber: Subscriber) -> Iterator[None]:
        self._subscribers.add(subscriber)
        self.requested_types |= subscriber.message_types
        try:
            yield
        finally:
            self._subscribers.remove(subscriber)
            self.requested_types = frozenset().union(*(other.message_types for other in self._subscribers))

    def broadcast(self, message: ChannelMessage) -> None:
        if message.type == "gesture":
            self.history.append(message)
        elif message.type == "pose" and message.label:
            self.held_poses[message.hand_id] = message
        elif message.type == "pose":
            self.held_poses.pop(message.hand_id, None)
        envelope, message_type = Envelope(message), message.type
        for subscriber in self._subscribers:
            if message_type in subscriber.message_types:
                subscriber.put(envelope)

    def update_status(self, **changes: object) -> None:
        """Apply `changes`, and broadcast the status if they alter it."""
        if not changes.items() <= vars(self.status).items():
            self.status = self.status.model_copy(update=changes)
            self.broadcast(self.status)

    def report_source_lost(self) -> None:
        if self.status.source == "live":
            self.update_status(source="lost", hand="lost")
