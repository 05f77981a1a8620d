"""The source `stream:NAME` of `record`: the frames that a running server receives for a stream."""

import json
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from threading import Event
from typing import Any

from websockets.sync.client import reconnect

from handcue.client import Client, ServerError
from handcue.client.session import Session, parse_message
from handcue.client.subscription import RECEIVE_TIMEOUT_S
from handcue.streaming.core.frames import Frame
from handcue.streaming.core.zone import DEFAULT_ZONE, Zone
from handcue.streaming.protocol.codec import decode_frame
from handcue.streaming.protocol.handshake import HELLO, Hello
from handcue.streaming.sources import FrameSource
from handcue.streaming.sources.camera import MAX_QUEUED_FRAMES
from handcue.streaming.sources.device_clock import DeviceClock
from handcue.streaming.sources.frame_queue import drop_late_frames

FRAME_TIMEOUT_S = 10.0


class _FrameSession(Session):
    def get_connect_options(self) -> dict[str, Any]:
        return self._get_route_options("frames") | {"max_size": None}


class ServerStreamSource(FrameSource):
    """Raises `ServerError` if the connection closes, or no frame arrives for `FRAME_TIMEOUT_S`."""

    is_live = True

    def __init__(self, server: str, token: str | None, stream: str) -> None:
        self._stream = stream
        self._session = _FrameSession(Client(server, token).config, stream, reconnect=False)

    def __iter__(self) -> Generator[Frame]:
        stop_event = Event()
        try:
            for frame, _ in drop_late_frames(self._receive_frames(), stop_event, MAX_QUEUED_FRAMES):
                yield frame
        finally:
            stop_event.set()

    def read_zone(self) -> Zone:
        """Return the zone that the server applies to the stream."""
        with closing(self._receive_frames()) as frames:
            _, hello = next(frames)
        return DEFAULT_ZONE.override(hello)

    def _receive_frames(self) -> Generator[tuple[Frame, Hello]]:
        clock, deadline_s = DeviceClock(), time.monotonic() + FRAME_TIMEOUT_S
        hello: Hello | None = None
        connections = iter(reconnect(**self._session.get_connect_options()))
        with closing(next(connections)) as connection, self._session.convert_receive_errors():
            while time.monotonic() < deadline_s:
                message = connection.recv(RECEIVE_TIMEOUT_S)  # Without frames, the server sends heartbeats.
                if isinstance(message, bytes):
                    assert hello
                    frame, now_s = decode_frame(message, hello), time.monotonic()
                    deadline_s = now_s + FRAME_TIMEOUT_S
                    yield replace(frame, time_s=clock.convert_timestamp(frame.time_s, now_s)), hello
                elif json.loads(message)["type"] == "hello":
                    hello = HELLO.validate_json(message)
                else:
                    parse_message(message)  # Raises for an `error` message.
        raise ServerError(f"Stream {self._stream!r} sent no frame for {FRAME_TIMEOUT_S:g} s. Check its source.")
