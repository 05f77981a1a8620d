"""Replays recordings against a server as many clients.

Latency is measured from each frame's time on a fixed schedule, so a stall in the client counts as latency too.
"""

import asyncio
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from itertools import count, cycle, takewhile

import numpy as np
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from handcue.client.errors import ServerError
from handcue.client.publish_options import PublishOptions, SendMode
from handcue.client.publish_session import END_MESSAGE, PublishSession
from handcue.client.session import parse_message
from handcue.client.sync_client import Client
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import MAX_GAP_S, Frame
from handcue.streaming.core.tracked_frame import TrackedFrame
from handcue.streaming.protocol import codec
from handcue.streaming.protocol.handshake import Control
from handcue.streaming.protocol.messages import Done, Prediction, Ready

# The time that a server has to process its backlog after the last frame.
DRAIN_TIMEOUT_S = 30
# Longer recordings are truncated to this total size, and repeated.
MAX_LOADED_BYTES = 2**29

type Frames = Sequence[Frame | TrackedFrame]


@dataclass
class Timings:
    """For each answered frame, its scheduled time from the start of the run, and the delay until the answer."""

    scheduled_s: list[float] = field(default_factory=list)
    latency_s: list[float] = field(default_factory=list)
    frame_count: int = 0
    dropped_frame_count: int = 0


def load_recordings(sources: Sequence[Iterable[Frame]], max_duration_s: float) -> list[list[Frame]]:
    """Read the start of each source into memory."""
    recordings: list[list[Frame]] = [[] for _ in sources]
    for source, frames in zip(sources, recordings, strict=True):
        for frame in source:
            frames.append(frame)
            is_too_large = len(frames) * frame.array.nbytes * len(sources) > MAX_LOADED_BYTES
            if is_too_large or frame.time_s - frames[0].time_s >= max_duration_s:
                break
    return recordings


class LoadGenerator:
    """Assigns `recordings` to the clients round-robin, and staggers their starts over one step period."""

    def __init__(
        self,
        client: Client,
        recordings: Sequence[Sequence[Frame]],
        client_count: int,
        send_mode: SendMode,
        model: str | None,
    ) -> None:
        self._config, self._client_count = client.config, client_count
        self._publications: list[tuple[str, Frames]] = []
        options: PublishOptions = {"send": send_mode, "interim": True, "model": model, "lossless": False}
        for frames in recordings:
            ready, *_ = client.publish(_create_stream_name(), frames[:1], model=model)
            assert isinstance(ready, Ready)
            self._period_s = 1 / ready.step_rate_hz
            # Hands are tracked in advance, because in a real deployment each camera has its own computer for that.
            session = PublishSession(client.config, "", frames[0], options)
            session.process_hello_reply(ready.model_dump_json())
            reduced_frames = list(filter(None, map(session.reduce_frame, frames)))
            if len(reduced_frames) < 2:
                raise InputError("Each recording must span at least two model steps.")
            self._publications.append((session.hello, reduced_frames))

    def run(self, duration_s: float, *, echo: bool = False) -> Timings:
        """With `echo`, the server only returns each frame's header."""
        try:
            return asyncio.run(self._run_clients(duration_s, echo))
        except TimeoutError:
            raise ServerError(f"The server still had a backlog {DRAIN_TIMEOUT_S} s after the last frame.") from None
        except (OSError, WebSocketException) as error:
            raise ServerError(f"A connection to {self._config.url} failed: {error}") from error

    async def _run_clients(self, duration_s: float, echo: bool) -> Timings:
        timings = Timings()
        async with AsyncExitStack() as stack:
            clients = []
            for _, (hello, frames) in zip(range(self._client_count), cycle(self._publications)):
                options = self._config.get_websocket_options(_create_stream_name(), "echo" if echo else "publish")
                connection = await stack.enter_async_context(connect(**options, ping_interval=None))
                if not echo:
                    await connection.send(hello)
                    parse_message(await connection.recv())
                clients.append((connection, frames))
            first_start_s, coroutines = time.perf_counter() + 0.1, []
            for index, (connection, frames) in enumerate(clients):
                start_s = first_start_s + self._period_s * index / self._client_count
                coroutines.append(_send_frames(connection, frames, start_s, duration_s, timings))
                coroutines.append(_record_latencies(connection, start_s, timings))
            async with asyncio.timeout(duration_s + DRAIN_TIMEOUT_S):
                await asyncio.gather(*coroutines)
        return timings


async def _send_frames(
    connection: ClientConnection, frames: Frames, start_s: float, duration_s: float, timings: Timings
) -> None:
    for frame in takewhile(lambda frame: frame.time_s < duration_s, _repeat_frames(frames)):
        await asyncio.sleep(start_s + frame.time_s - time.perf_counter())
        await connection.send(codec.encode_frame(frame))
        timings.frame_count += 1
    # Without the reset, `end` would flush and add predictions.
    await connection.send(Control(type="reset").model_dump_json())
    await connection.send(END_MESSAGE)


async def _record_latencies(connection: ClientConnection, start_s: float, timings: Timings) -> None:
    while data := await connection.recv():
        receive_time_s = time.perf_counter()
        if isinstance(data, bytes):
            _, scheduled_s = codec.HEADER.unpack(data)
        elif isinstance(message := parse_message(data), Prediction):
            scheduled_s = message.time
        elif isinstance(message, Done):
            timings.dropped_frame_count += message.dropped_frames
            return
        else:
            continue
        timings.scheduled_s.append(scheduled_s)
        timings.latency_s.append(receive_time_s - start_s - scheduled_s)


def _repeat_frames(frames: Frames) -> Iterator[Frame | TrackedFrame]:
    """Yield `frames` cyclically from time 0, with each discontinuity in time replaced by the median interval."""
    intervals_s = np.diff([frame.time_s for frame in frames])
    median_interval_s = float(np.median(intervals_s).clip(0.001, MAX_GAP_S))
    time_s = 0.0
    for sequence, frame, interval_s in zip(count(), cycle(frames), cycle([*intervals_s.tolist(), median_interval_s])):
        yield replace(frame, time_s=time_s, sequence=sequence)
        time_s += interval_s if 0 <= interval_s <= MAX_GAP_S else median_interval_s


def _create_stream_name() -> str:
    return f"bench-{secrets.token_hex(6)}"
