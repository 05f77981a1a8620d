"""Open Sound Control over UDP."""

import socket
import time
from collections.abc import Iterator
from urllib.parse import quote, urlsplit

from pythonosc.osc_message_builder import build_msg

from handcue.client.sinks.base import EventSink, TargetUnavailableError
from handcue.streaming.core.errors import InputError
from handcue.streaming.protocol.messages import Event, Gesture, Hands, Pointer, Pose

# The host name is resolved again after this long, in case the target's address has changed.
ADDRESS_LIFETIME_S = 10.0


class OscSink(EventSink):
    def __init__(self, address: str, stream: str) -> None:
        try:
            parts = urlsplit(f"//{address}")
            if not parts.hostname or not parts.port or parts.netloc != address:
                raise ValueError(address)
        except ValueError:
            raise InputError(f"--osc must be HOST:PORT, such as 127.0.0.1:7000; got {address!r}.") from None
        self.name = f"OSC {address}"
        self._host, self._port = parts.hostname, parts.port
        self._prefix = f"/handcue/{quote(stream, safe='')}"
        self._socket: socket.socket | None = None
        self._address: tuple[object, ...] = ()
        self._expiry_time_s = 0.0

    def accepts_event(self, event: Event) -> bool:
        return True

    def send_event(self, event: Event) -> None:
        try:
            if not self._socket or time.monotonic() > self._expiry_time_s:
                self._socket = self._open_socket()
            for name, arguments in _convert_event(event):
                self._socket.sendto(build_msg(f"{self._prefix}/{name}", arguments).dgram, self._address)
        except OSError as error:
            raise TargetUnavailableError(str(error)) from error

    def close(self) -> None:
        if self._socket:
            self._socket.close()

    def _open_socket(self) -> socket.socket:
        # Most OSC receivers listen on IPv4 only, so `localhost` must not resolve to ::1.
        candidates = socket.getaddrinfo(self._host, self._port, type=socket.SOCK_DGRAM)
        family, *_, self._address = min(candidates, key=lambda candidate: candidate[0] != socket.AF_INET)
        self.close()
        self._expiry_time_s = time.monotonic() + ADDRESS_LIFETIME_S
        return socket.socket(family, socket.SOCK_DGRAM)


def _convert_event(event: Event) -> Iterator[tuple[str, list[str | float]]]:
    """Yield the last address segment and the arguments of each OSC message for `event`."""
    match event:
        case Gesture() | Pose():
            yield event.type, [event.label or "", event.confidence, event.hand_id]
        case Pointer():
            yield event.type, [event.action, *event.pointer, event.hand_id]
        case Hands():
            for hand in event.hands:
                if hand.engaged:
                    yield "hand", [*hand.pointer, int(hand.pressed), hand.hand_id]
