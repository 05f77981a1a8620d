"""uvicorn's WebSocket protocol, adapted to large binary messages and to publishers with a backlog.

uvicorn copies each message four times between the socket and the application, which takes longer than recognizing a
depth frame. Here the kernel writes a large payload into its final buffer, where it is unmasked in place. The
handshake, text, control and fragmented frames, and all protocol errors, remain uvicorn's.
"""

import asyncio
from typing import Any, cast

import numpy as np
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import apply_mask  # type: ignore[attr-defined]

READ_BUFFER_BYTES = 2**14
# RFC 6455, section 5.2.
FINAL_BINARY_FRAME, MASK_BIT, MASK_BYTES = 0x82, 0x80, 4
EXTENDED_LENGTH_BYTES = {126: 2, 127: 8}


class _Connection(WebSocketsSansIOProtocol):
    has_received_data = False

    def enqueue_binary_message(self, payload: bytes | memoryview) -> None:
        if self.close_sent:
            return
        self.queue.put_nowait({"type": "websocket.receive", "bytes": cast(bytes, payload)})
        # Pausing costs two system calls, so it starts only when the application is behind.
        if self.queue.qsize() > 1 and not self.read_paused:
            self.read_paused = True
            self.transport.pause_reading()

    def send_keepalive_ping(self) -> None:
        self.has_received_data = False
        super().send_keepalive_ping()

    def keepalive_timeout(self) -> None:
        """Extend the timeout while data arrives or is unread: the pong is queued behind the peer's backlog."""
        if self.ping_timeout and (self.has_received_data or self.read_paused):
            self.has_received_data = False
            self.pong_timer = self.loop.call_later(self.ping_timeout, self.keepalive_timeout)
        else:
            super().keepalive_timeout()


class BufferedWebSocketProtocol(asyncio.BufferedProtocol):
    """For uvicorn's `ws` option. It wraps uvicorn's class, since uvloop ignores `get_buffer` in its subclasses."""

    def __init__(self, **arguments: Any) -> None:
        self._connection = _Connection(**arguments)
        # `_buffer` is `_read_buffer`, or the payload of the large frame whose header is `_large_header`.
        self._buffer = self._read_buffer = np.empty(READ_BUFFER_BYTES, np.uint8).data
        self._filled_bytes = 0
        self._large_header = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._connection.connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection.connection_lost(exc)

    def pause_writing(self) -> None:
        self._connection.pause_writing()

    def resume_writing(self) -> None:
        self._connection.resume_writing()

    def data_received(self, data: bytes) -> None:
        """Take the upgrade request, which uvicorn's HTTP protocol passes on."""
        self._connection.data_received(data)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer[self._filled_bytes :]

    def buffer_updated(self, nbytes: int) -> None:
        self._connection.has_received_data = True
        self._filled_bytes += nbytes
        if not self._large_header:
            self._split_frames()
        elif self._filled_bytes == len(self._buffer):
            header, payload = self._large_header, self._buffer
            self._large_header, self._buffer, self._filled_bytes = b"", self._read_buffer, 0
            self._dispatch_frame(header, payload)

    def _split_frames(self) -> None:
        """Dispatch the complete frames in the read buffer, and keep the start of an incomplete one."""
        unread = self._read_buffer[: self._filled_bytes]
        while sizes := _parse_frame_sizes(unread):
            header_bytes, payload_bytes = sizes
            header, frame_bytes = bytes(unread[:header_bytes]), header_bytes + payload_bytes
            if payload_bytes > self._connection.config.ws_max_size:
                self._connection.data_received(header)  # Closes the connection with 1009.
                return
            if frame_bytes > READ_BUFFER_BYTES:
                self._large_header, self._filled_bytes = header, len(unread) - header_bytes
                self._buffer = np.empty(payload_bytes, np.uint8).data
                self._buffer[: self._filled_bytes] = unread[header_bytes:]
                return
            if frame_bytes > len(unread):
                break
            self._dispatch_frame(header, unread[header_bytes:frame_bytes])
            if self._connection.transport.is_closing():
                return
            unread = unread[frame_bytes:]
        self._filled_bytes = len(unread)
        self._read_buffer[: len(unread)] = unread

    def _dispatch_frame(self, header: bytes, payload: memoryview) -> None:
        connection, mask = self._connection, header[-MASK_BYTES:]
        if header[0] != FINAL_BINARY_FRAME or not header[1] & MASK_BIT or connection.frames:
            connection.data_received(header + payload)
        elif payload.obj is self._read_buffer.obj:
            connection.enqueue_binary_message(apply_mask(payload, mask))
        else:
            _unmask_in_place(payload, mask)
            connection.enqueue_binary_message(payload)


def _parse_frame_sizes(data: memoryview) -> tuple[int, int] | None:
    """Return the header and payload size of the frame that starts `data`, or None if its header is incomplete."""
    if len(data) < 2:
        return None
    payload_bytes = data[1] & ~MASK_BIT
    length_end = 2 + EXTENDED_LENGTH_BYTES.get(payload_bytes, 0)
    header_bytes = length_end + (MASK_BYTES if data[1] & MASK_BIT else 0)
    if len(data) < header_bytes:
        return None
    return header_bytes, int.from_bytes(data[2:length_end]) if length_end > 2 else payload_bytes


def _unmask_in_place(payload: memoryview, mask: bytes) -> None:
    aligned_bytes = len(payload) - len(payload) % MASK_BYTES
    words = np.frombuffer(payload[:aligned_bytes], np.uint32)
    words ^= np.frombuffer(mask, np.uint32)
    payload[aligned_bytes:] = apply_mask(payload[aligned_bytes:], mask)
