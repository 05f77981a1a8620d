"""The named streams: each has at most one publisher, and any number of subscribers."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from pydantic import BaseModel

from handcue.service.pipeline.channel import REPLAY_WINDOW_S, Channel
from handcue.service.pipeline.send_queue import Subscriber
from handcue.streaming.core.errors import InputError
from handcue.streaming.protocol.messages import Status

# Any publisher may take over from one that has been silent for this long, since its socket may be dead.
LEASE_EXPIRY_S = 5.0
# A publisher sees its socket close shortly before its lease is released, so the next one waits this long.
LEASE_RELEASE_TIMEOUT_S = 0.5

logger = logging.getLogger(__name__)


class BusyError(RuntimeError):
    """A limit is reached. A later retry may succeed."""


class StreamInfo(BaseModel):
    name: str
    status: Status
    subscribers: int


@dataclass
class Lease:
    """A publisher's exclusive right to a stream name. The server's own sources have permanent ones."""

    publisher_id: str | None = None
    is_permanent: bool = False
    last_receive_time_s: float = field(default_factory=time.monotonic)
    revoked: asyncio.Event = field(default_factory=asyncio.Event)
    released: asyncio.Event = field(default_factory=asyncio.Event)

    def is_revocable_by(self, other: Lease) -> bool:
        is_same_publisher = self.publisher_id is not None and self.publisher_id == other.publisher_id
        has_expired = time.monotonic() - self.last_receive_time_s > LEASE_EXPIRY_S
        return not self.is_permanent and (is_same_publisher or has_expired)


@dataclass
class _Entry:
    channel: Channel
    lease: Lease | None = None
    subscriber_count: int = 0
    removal_timer: asyncio.TimerHandle | None = None


class StreamRegistry:
    """Used only from the event loop."""

    def __init__(self, max_streams: int, max_subscribers: int) -> None:
        self._max_streams, self._max_subscribers = max_streams, max_subscribers
        self._entries: dict[str, _Entry] = {}

    def list_streams(self) -> list[StreamInfo]:
        return [
            StreamInfo(name=name, status=entry.channel.status, subscribers=entry.subscriber_count)
            for name, entry in self._entries.items()
            if not entry.removal_timer
        ]

    def count_publishers(self) -> int:
        return sum(bool(entry.lease) for entry in self._entries.values())

    def count_subscribers(self) -> int:
        return sum(entry.subscriber_count for entry in self._entries.values())

    @asynccontextmanager
    async def publish(self, name: str, lease: Lease) -> AsyncIterator[Channel]:
        """Hold `lease` on the stream `name` for the duration of the block."""
        while (current_entry := self._entries.get(name)) and (current_lease := current_entry.lease):
            if is_revocable := current_lease.is_revocable_by(lease):
                current_lease.revoked.set()
            try:
                await asyncio.wait_for(current_lease.released.wait(), None if is_revocable else LEASE_RELEASE_TIMEOUT_S)
            except TimeoutError:
                raise BusyError(f"Stream {name!r} already has a publisher.") from None
        if self.count_publishers() >= self._max_streams:
            raise BusyError(f"The server is at its limit of {self._max_streams} streams (--max-streams).")
        with self._open_entry(name) as entry:
            entry.lease = lease
            logger.info("Publisher connected.", extra={"stream": name})
            try:
                yield entry.channel
            finally:
                logger.info("Publisher disconnected.", extra={"stream": name})
                entry.lease = None
                entry.channel.report_source_lost()
                lease.released.set()

    @contextmanager
    def subscribe(self, name: str, subscriber: Subscriber) -> Iterator[Channel]:
        if self.count_subscribers() >= self._max_subscribers:
            raise BusyError(f"The server is at its limit of {self._max_subscribers} subscribers (--max-subscribers).")
        with self._open_entry(name) as entry, entry.channel.attach_subscriber(subscriber):
            entry.subscriber_count += 1
            try:
                yield entry.channel
            finally:
                entry.subscriber_count -= 1

    @contextmanager
    def _open_entry(self, name: str) -> Iterator[_Entry]:
        entry = self._entries.setdefault(validate_stream_name(name), _Entry(Channel(name)))
        if entry.removal_timer:
            entry.removal_timer.cancel()
            entry.removal_timer = None
        try:
            yield entry
        finally:
            if not entry.lease and not entry.subscriber_count:
                # The history outlives the last client, for a subscriber that reconnects with `after`.
                entry.channel.status = Status()
                delay_s = REPLAY_WINDOW_S if entry.channel.history else 0
                entry.removal_timer = asyncio.get_running_loop().call_later(delay_s, self._entries.pop, name)


def validate_stream_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise InputError(f"A stream name must be 1 to 64 letters, digits, '_', '.' and '-'; got {name[:80]!r}.")
    return name
