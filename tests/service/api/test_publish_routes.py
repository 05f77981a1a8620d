import gc
import json
import re
import time
import weakref
from contextlib import suppress

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed

from handcue.client import Client, ServerError
from handcue.service.pipeline import publisher_session, stream_registry
from handcue.streaming.protocol import codec
from handcue.streaming.recognition.stream import Stream
from tests.support.frames import simulate_joint_swipe
from tests.support.messages import get_gestures, get_labels, read_until
from tests.support.processes import wait_until
from tests.support.servers import run_server
from tests.support.sockets import END, create_stream_name, format_hello, open_socket, receive_messages, send_frames


def publish_frames(server, frames, **hello_fields):
    """Return the messages, up to `done`, of a new stream that receives `frames`."""
    with open_socket(server, f"{create_stream_name()}/publish") as socket:
        socket.send(codec.create_hello(frames[0], lossless=True, **hello_fields).model_dump_json(exclude_unset=True))
        send_frames(socket, frames)
        socket.send(END)
        return read_until(receive_messages(socket), type="done")


@pytest.mark.parametrize(
    ("messages", "expected_cause"),
    [
        (["hi"], "Invalid JSON"),
        ([bytes(20)], "binary"),
        ([format_hello(intrinsics=None)], "intrinsics: Field required"),
        ([format_hello(kind="colour")], "kind"),
        ([format_hello(width=10**6)], "width"),
        ([format_hello(depth_scale=1000)], "depth_scale"),
        ([format_hello(mirror=True)], "mirror"),
        ([format_hello(range_m=[300, 900])], "metres"),
        ([format_hello(model="../pss")], "not one of default, "),
        ([format_hello(model="skeleton")], "joints"),
        ([format_hello(labels=["wave"])], "labels: 'wave'"),
        ([format_hello(), bytes(100)], "100 bytes.*320x240"),
        ([format_hello(), '{"type": "stop"}'], "'reset' or 'end'"),
        ([format_hello(roi=[900, 0, 9, 9]), bytes(16 + 2 * 320 * 240)], "outside the 320x240"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_gets_an_error_that_names_the_cause(server, messages, expected_cause):
    with open_socket(server, f"{create_stream_name()}/publish") as socket:
        for message in messages:
            socket.send(message)
        assert re.search(expected_cause, read_until(receive_messages(socket), type="error")[-1]["message"])
        with pytest.raises(ConnectionClosed, match="1008"):
            socket.recv(30)


def test_a_failed_stream_does_not_affect_another(server, frames, labels):
    with open_socket(server, "valid/publish") as valid_socket, open_socket(server, "failing/publish") as failing_socket:
        valid_socket.send(format_hello())
        failing_socket.send(format_hello(roi=[900, 0, 9, 9]))
        send_frames(valid_socket, frames[:50])
        send_frames(failing_socket, frames[:1])
        read_until(receive_messages(failing_socket), type="error")
        send_frames(valid_socket, frames[50:])
        valid_socket.send(END)
        assert get_labels(read_until(receive_messages(valid_socket), type="done")) == labels


def test_a_disconnect_flushes_nothing_and_is_reported(server, frames, labels):
    with open_socket(server, "cut/events") as subscriber:
        read_until(receive_messages(subscriber), source="waiting")
        with open_socket(server, "cut/publish") as publisher:
            publisher.send(format_hello())
            send_frames(publisher, frames)
        assert get_labels(read_until(receive_messages(subscriber), source="lost")) == labels[:-1]


def test_reset_discards_a_gesture_and_end_leaves_the_socket_usable(server, frames, labels):
    with open_socket(server, "again/publish") as socket:
        socket.send(format_hello())
        for controls, expected_labels in (["reset", "end"], labels[:-1]), (["end"], labels):
            send_frames(socket, frames)
            for control in controls:
                socket.send(json.dumps({"type": control}))
            assert get_labels(read_until(receive_messages(socket), type="done")) == expected_labels


def test_a_gesture_has_its_stream_name_and_unix_time(server, frames):
    start_time_s = time.time()
    gesture = get_gestures(Client(server.url).publish("stamped", frames))[0]
    assert gesture.stream == "stamped"
    assert start_time_s <= gesture.unix_time <= time.time()


def test_a_hello_sets_recognition_options(server, frames):
    ready, *messages = publish_frames(server, frames, labels=["grab"], max_hands=1)
    assert (ready["options"]["labels"], ready["options"]["max_hands"]) == (["grab"], 1)
    assert get_labels(messages) == ["grab"]


def test_the_model_is_selected_from_the_hello(server):
    ready, *messages = publish_frames(server, simulate_joint_swipe(1))
    assert (ready["name"], get_labels(messages)) == ("skeleton", ["swipe_left"])


def test_a_low_frame_rate_is_reported(server, frames):
    assert any(message.get("too_slow") for message in publish_frames(server, frames[::5]))


def test_a_silent_publisher_is_reported_as_lost_and_keeps_its_name(server, frames, monkeypatch):
    monkeypatch.setattr(publisher_session, "SOURCE_TIMEOUT_S", 0.1)
    with open_socket(server, "quiet/publish") as publisher:
        publisher.send(format_hello())
        send_frames(publisher, frames[:1])
        status = read_until(receive_messages(publisher), source="lost")[-1]
        assert {"name": "quiet", "status": status, "subscribers": 0} in httpx.get(f"{server.url}/v1/streams").json()
        with pytest.raises(ServerError, match="already has a publisher"):
            list(Client(server.url).publish("quiet", frames))


def test_a_lossless_publisher_may_pause_within_a_gesture(server, frames, labels, monkeypatch):
    monkeypatch.setattr(publisher_session, "SOURCE_TIMEOUT_S", 0.1)
    with open_socket(server, "paused/publish") as socket:
        socket.send(format_hello())
        send_frames(socket, frames[:-1])
        messages = read_until(receive_messages(socket), source="lost")
        send_frames(socket, frames[-1:])
        socket.send(END)
        assert get_labels(messages + read_until(receive_messages(socket), type="done")) == labels


def test_a_publisher_takes_over_from_its_own_id(server):
    with open_socket(server, "mine/publish") as old_socket, open_socket(server, "mine/publish") as new_socket:
        for socket in old_socket, new_socket:
            socket.send(format_hello(publisher_id="me"))
            read_until(receive_messages(socket), type="ready")
        assert "taken this stream over" in read_until(receive_messages(old_socket), type="error")[-1]["message"]


@pytest.mark.parametrize(("expiry_s", "expected_type"), [(600, "error"), (0, "ready")])
def test_another_publisher_takes_over_only_an_expired_lease(server, monkeypatch, expiry_s, expected_type):
    monkeypatch.setattr(stream_registry, "LEASE_EXPIRY_S", expiry_s)
    path = f"{create_stream_name()}/publish"
    with open_socket(server, path) as first_socket, open_socket(server, path) as second_socket:
        first_socket.send(format_hello())
        first_socket.recv(30)
        second_socket.send(format_hello())
        assert next(receive_messages(second_socket))["type"] == expected_type


def test_a_publisher_may_connect_while_the_previous_one_disconnects(server, monkeypatch):
    monkeypatch.setattr(stream_registry, "LEASE_RELEASE_TIMEOUT_S", 30)
    with open_socket(server, "relay/publish") as first_socket, open_socket(server, "relay/publish") as second_socket:
        first_socket.send(format_hello())
        first_socket.recv(30)
        second_socket.send(format_hello())
        second_socket.ping().wait()
        first_socket.close()
        assert next(receive_messages(second_socket))["type"] == "ready"


@pytest.mark.parametrize(
    ("hello_changes", "last_message", "last_type"),
    [({}, END, "done"), ({}, b"", "error"), ({"roi": [900, 0, 9, 9]}, END, "error")],
    ids=["end", "invalid message", "failed step"],
)
def test_a_stream_is_freed_without_the_garbage_collector(
    server, frames, monkeypatch, request, hello_changes, last_message, last_type
):
    streams, prepare_inputs = weakref.WeakSet(), Stream.prepare_inputs
    monkeypatch.setattr(Stream, "prepare_inputs", lambda self, frame: streams.add(self) or prepare_inputs(self, frame))
    gc.disable()
    request.addfinalizer(gc.enable)
    with open_socket(server, f"{create_stream_name()}/publish") as socket:
        socket.send(format_hello(**hello_changes))
        send_frames(socket, frames[:1])
        wait_until(lambda: streams or hello_changes)
        with suppress(ConnectionClosed):
            socket.send(last_message)
        read_until(receive_messages(socket), type=last_type)
    wait_until(lambda: not streams, timeout_s=5)


def test_an_idle_publisher_is_dropped():
    with run_server(idle_timeout_s=0.2) as server, open_socket(server, "idle/publish") as socket:
        socket.send(format_hello())
        assert "sent nothing" in read_until(receive_messages(socket), type="error")[-1]["message"]


def test_limits_refuse_further_clients_until_the_first_ones_leave():
    with run_server(max_streams=1, max_subscribers=1) as server:
        with open_socket(server, "a/publish") as publisher, open_socket(server, "a/events") as subscriber:
            publisher.send(format_hello())
            publisher.recv(30), subscriber.recv(30)
            for route in "publish", "events":
                with open_socket(server, f"b/{route}") as socket:
                    if route == "publish":
                        socket.send(format_hello())
                    error = next(receive_messages(socket))
                    assert ("limit of 1" in error["message"], error["retry"]) == (True, True)
        wait_until(lambda: httpx.get(f"{server.url}/v1/streams").json() == [])


@given(st.lists(st.sampled_from(["hello", "frame", "frame", "reset", "end", "junk", "short"]), max_size=8))
def test_messages_in_any_order_get_done_or_an_error(server, frames, order):
    messages = {
        "hello": format_hello(publisher_id="fuzz"),
        "frame": codec.encode_frame(frames[0]),
        "reset": '{"type": "reset"}',
        "end": END,
        "junk": "[]",
        "short": b"",
    }
    order = ["hello", *order, "end", "junk"]
    error_index = next(index for index, name in enumerate(order) if index and name in ("hello", "junk", "short"))
    with open_socket(server, "fuzz/publish") as socket:
        for name in order[: error_index + 1]:
            socket.send(messages[name])
        types = [message["type"] for message in read_until(receive_messages(socket), type="error")]
    assert [name for name in types if name != "status"] == [
        "ready",
        *["done"] * order[:error_index].count("end"),
        "error",
    ]
