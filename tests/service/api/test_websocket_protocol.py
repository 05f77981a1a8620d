import asyncio
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import uvicorn
from hypothesis import given
from hypothesis import strategies as st
from uvicorn.server import ServerState
from websockets.client import ClientProtocol
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from handcue.service import server as server_module
from handcue.service.api.websocket_protocol import READ_BUFFER_BYTES, BufferedWebSocketProtocol
from handcue.streaming.protocol import codec
from tests.support.frames import simulate_joint_swipe
from tests.support.messages import get_labels, read_until
from tests.support.processes import wait_until
from tests.support.servers import run_server
from tests.support.sockets import END, format_hello, get_metrics, open_socket, receive_messages, send_frames

PAYLOAD_SIZES = [0, 1, 125, 126, READ_BUFFER_BYTES - 8, READ_BUFFER_BYTES - 7, 65535, 65536, 65539]


@pytest.fixture(scope="module")
def quick_ping_server():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(server_module, "PING_INTERVAL_S", 0.05)
        monkeypatch.setattr(server_module, "PING_TIMEOUT_S", 0.5)
        with run_server() as server:
            yield server


async def receive_in_chunks(data, chunk_sizes):
    """Return the messages that an application receives if the socket delivers `data` in these chunks."""
    messages, is_accepted = [], asyncio.Event()

    async def record_messages(scope, receive, send):
        await receive()
        await send({"type": "websocket.accept"})
        is_accepted.set()
        while (message := await receive())["type"] == "websocket.receive":
            messages.append(message["text"] if "text" in message else bytes(message["bytes"]))

    state, config = ServerState(), uvicorn.Config(record_messages, log_config=None, proxy_headers=False)
    protocol = BufferedWebSocketProtocol(config=config, server_state=state, app_state={})
    protocol.connection_made(Mock(**{"is_closing.return_value": False, "get_extra_info.return_value": None}))
    protocol.data_received(ClientProtocol(parse_uri("ws://localhost/")).connect().serialize())
    await is_accepted.wait()
    chunk_sizes, offset = iter(chunk_sizes), 0
    while offset < len(data):
        buffer = protocol.get_buffer(-1)
        size = min(next(chunk_sizes, len(data)), len(buffer), len(data) - offset)
        buffer[:size] = data[offset : offset + size]
        protocol.buffer_updated(size)
        offset += size
    protocol.connection_lost(None)
    await asyncio.gather(*state.tasks)
    return messages


@given(
    st.lists(st.tuples(st.sampled_from(["binary", "text", "fragmented"]), st.sampled_from(PAYLOAD_SIZES)), max_size=5),
    st.lists(st.integers(1, 12) | st.integers(1, 70_000)),
)
def test_messages_arrive_intact_for_any_chunking(message_specs, chunk_sizes):
    frames, expected_messages = [], []
    for index, (kind, size) in enumerate(message_specs):
        payload = np.random.default_rng(index).integers(32, 127, size, np.uint8).tobytes()
        expected_messages.append(payload.decode() if kind == "text" else payload)
        if kind == "fragmented":
            first, last = Frame(Opcode.BINARY, payload[:3], fin=False), Frame(Opcode.CONT, payload[3:])
            frames += [first, Frame(Opcode.PING, b""), last]
        else:
            frames.append(Frame(Opcode.TEXT if kind == "text" else Opcode.BINARY, payload))
    data = b"".join(frame.serialize(mask=True) for frame in frames)
    assert asyncio.run(receive_in_chunks(data, chunk_sizes)) == expected_messages


@pytest.mark.parametrize(
    ("data", "close_code"),
    [
        (b"\x82\xff" + (codec.MAX_MESSAGE_BYTES + 1).to_bytes(8) + bytes(4), 1009),
        (Frame(Opcode.BINARY, b"unmasked").serialize(mask=False), 1002),
        (b"".join(Frame(Opcode.BINARY, b"a", fin=is_final).serialize(mask=True) for is_final in (False, True)), 1002),
    ],
    ids=["oversized", "unmasked", "interrupted fragments"],
)
def test_an_invalid_frame_closes_the_connection(server, data, close_code):
    with open_socket(server, "invalid/echo") as socket:
        socket.socket.sendall(data)
        with pytest.raises(ConnectionClosed, match=f"received {close_code}"):
            socket.recv(30)


def test_a_lossless_backlog_longer_than_the_ping_timeout_finishes(quick_ping_server):
    swipe = simulate_joint_swipe(1)
    frames = [replace(swipe[index % len(swipe)], time_s=index / 30) for index in range(60 * len(swipe))]
    with open_socket(quick_ping_server, "backlog/publish") as socket:
        socket.send(codec.create_hello(frames[0], lossless=True).model_dump_json())
        send_frames(socket, frames)
        socket.send(END)
        assert read_until(receive_messages(socket), type="done")[-1]["frames"] == len(frames)


def test_a_peer_that_does_not_answer_pings_is_dropped(quick_ping_server):
    with open_socket(quick_ping_server, "mute/events") as socket:
        socket.recv(30)
        socket.protocol.send_frame = lambda frame: None
        wait_until(lambda: not get_metrics(quick_ping_server)["handcue_subscribers",])
        del socket.protocol.send_frame
        socket.close_socket()


def test_fragmented_depth_frames_give_the_same_gestures(server, frames, labels):
    with open_socket(server, "fragments/publish") as socket:
        socket.send(format_hello())
        for data in map(codec.encode_frame, frames):
            socket.send([data[:131_000], data[131_000:]])
        socket.send(END)
        assert get_labels(read_until(receive_messages(socket), type="done")) == labels
