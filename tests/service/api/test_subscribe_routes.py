import base64
import io
import time
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from PIL import Image

from handcue.client import Client
from handcue.service.api import subscribe_routes
from handcue.service.pipeline import channel, preview_renderer, publisher_session
from handcue.streaming.protocol import codec
from handcue.streaming.protocol.handshake import HELLO
from handcue.streaming.recognition.stream import Stream
from tests.support.messages import get_gestures, read_until
from tests.support.sockets import END, create_stream_name, format_hello, open_socket, receive_messages, send_frames


def collect_event_types(server, frames, query):
    name = create_stream_name()
    with open_socket(server, f"{name}/events?{query}") as subscriber:
        subscriber.recv(30)
        list(Client(server.url).publish(name, frames, send="depth"))
        return {message["type"] for message in read_until(receive_messages(subscriber), source="ended")}


@pytest.mark.parametrize(
    ("path", "expected_cause"),
    [
        ("a/events?labels=swipe", "has the label 'swipe'"),
        ("a/events?min_confidence=80", "min_confidence"),
        ("a/preview?ack=maybe", "ack"),
        ("a%20b/events", "stream name"),
    ],
)
def test_an_invalid_subscription_gets_an_error_that_names_the_cause(server, path, expected_cause):
    with open_socket(server, path) as socket:
        assert expected_cause in read_until(receive_messages(socket), type="error")[-1]["message"]


@pytest.mark.parametrize("route", ["events", "preview", "frames"])
def test_an_idle_stream_sends_heartbeats(server, monkeypatch, route):
    monkeypatch.setattr(subscribe_routes, "HEARTBEAT_INTERVAL_S", 0.02)
    with open_socket(server, f"idle/{route}") as socket:
        assert [message["source"] for message in islice(receive_messages(socket), 3)] == ["waiting"] * 3


def test_the_handshake_has_the_server_time(server):
    start_time_s = time.time()
    with open_socket(server, "clock/events") as socket:
        assert start_time_s <= float(socket.response.headers["Handcue-Unix-Time"]) <= time.time()


@pytest.mark.parametrize(
    ("query", "expected_types"),
    [("", set()), ("interim=true", {"prediction"}), ("poses=true", {"pose"}), ("hands=true", {"hands", "pointer"})],
)
def test_a_subscriber_gets_only_the_optional_types_that_it_requests(server, frames, query, expected_types):
    assert collect_event_types(server, frames, query) == {"status", "gesture", *expected_types}


def test_a_new_subscriber_gets_the_pose_that_is_being_held(server, frames):
    still_frames = [replace(frames[0], time_s=index / 15) for index in range(20)]
    with open_socket(server, "held/publish") as publisher:
        publisher.send(format_hello(poses=True))
        send_frames(publisher, still_frames)
        pose = read_until(receive_messages(publisher), type="pose")[-1]
        with open_socket(server, "held/events?poses=true") as subscriber:
            assert list(islice(receive_messages(subscriber), 2))[1] == pose


def test_poses_and_the_pointer_are_computed_only_while_requested(server, frames, monkeypatch):
    computed_types, apply_outputs = set(), Stream.apply_outputs

    def record_event_types(stream, outputs):
        result = apply_outputs(stream, outputs)
        computed_types.update(event.type for event in result.events)
        return result

    with open_socket(server, "demand/publish") as publisher, open_socket(server, "demand/events") as observer:
        publisher.send(format_hello())
        with open_socket(server, "demand/events?hands=true&poses=true") as subscriber:
            subscriber.recv(30)
            send_frames(publisher, frames[:20])
            read_until(receive_messages(subscriber), type="hands")
        send_frames(publisher, frames[20:40])
        publisher.send(END)
        read_until(receive_messages(observer), source="ended")
        monkeypatch.setattr(Stream, "apply_outputs", record_event_types)
        send_frames(publisher, frames)
        publisher.send(END)
        read_until(receive_messages(observer), source="ended")
    assert computed_types == {"gesture"}


@pytest.mark.parametrize("failure", ["disconnect", "silence"])
def test_a_lost_publisher_cancels_a_press(server, frames, monkeypatch, failure):
    name = create_stream_name()
    monkeypatch.setattr(publisher_session, "SOURCE_TIMEOUT_S", 0.5 if failure == "silence" else 600)
    with (
        open_socket(server, f"{name}/events?hands=true") as subscriber,
        open_socket(server, f"{name}/publish") as socket,
    ):
        subscriber.recv(30)
        socket.send(format_hello())
        send_frames(socket, frames)  # They end with a closed hand.
        if failure == "disconnect":
            socket.close()
        messages = read_until(receive_messages(subscriber), source="lost")
    assert [message["action"] for message in messages if message["type"] == "pointer"][-2:] == ["down", "cancel"]


@pytest.mark.parametrize(("window_s", "expected_types"), [(600, ["gesture", "gesture"]), (-1, ["gap", "status"])])
def test_after_replays_recent_gestures_once_the_publisher_has_left(
    server, frames, monkeypatch, window_s, expected_types
):
    monkeypatch.setattr(channel, "REPLAY_WINDOW_S", window_s)
    monkeypatch.setattr(subscribe_routes, "HEARTBEAT_INTERVAL_S", 0.05)
    name = create_stream_name()
    first_gesture = get_gestures(Client(server.url).publish(name, frames))[0]
    time.sleep(0.1)  # The server releases the publisher's lease.
    with open_socket(server, f"{name}/events?after={first_gesture.id}") as socket:
        assert [message["type"] for message in islice(receive_messages(socket), 1, 3)] == expected_types


def test_previews_are_rendered_only_for_a_subscriber(server, frames, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(preview_renderer.Snapshot, "__init__", lambda *_: 1 / 0)
        list(Client(server.url).publish("watched", frames[:20], send="depth"))
    with open_socket(server, "watched/preview") as subscriber:
        list(Client(server.url).publish("watched", frames[:20], send="depth"))
        picture = read_until(receive_messages(subscriber), type="preview")[-1]["picture"]
    assert Image.open(io.BytesIO(base64.b64decode(picture.removeprefix("data:image/jpeg;base64,")))).size == (320, 240)


def test_an_acknowledged_preview_is_followed_by_the_newest(server, frames):
    with open_socket(server, "acked/preview?ack=true") as subscriber, open_socket(server, "acked/publish") as publisher:
        subscriber.recv(30)
        publisher.send(format_hello(interim=True))
        send_frames(publisher, frames[:1])
        read_until(receive_messages(subscriber), type="preview")
        send_frames(publisher, frames[1:40])
        last_frame = type(frames[0])(np.zeros_like(frames[0].depth), frames[0].camera, frames[42].time_s)
        send_frames(publisher, [last_frame])
        publisher.send('{"type": "reset"}')
        assert {message["type"] for message in read_until(receive_messages(subscriber), hand="lost")} == {"status"}
        subscriber.send("next")
        assert read_until(receive_messages(subscriber), type="preview")[-1]["hands"] == []


def test_the_frames_route_relays_every_frame_with_the_zone(server, frames):
    with open_socket(server, "relayed/frames") as subscriber, open_socket(server, "relayed/publish") as publisher:
        subscriber.recv(30)
        publisher.send(format_hello(tilt=10))
        send_frames(publisher, frames[:4])
        hello = HELLO.validate_json(subscriber.recv(30))
        relayed_frames = [codec.decode_frame(subscriber.recv(30), hello) for _ in range(4)]
    assert hello.tilt == 10
    assert np.array_equal([frame.depth for frame in relayed_frames], [frame.depth for frame in frames[:4]])


def test_the_frames_route_relays_tracked_hands_as_points(server, frames):
    with open_socket(server, "tracked/frames") as subscriber:
        subscriber.recv(30)
        list(Client(server.url).publish("tracked", frames[:4], send="points"))
        hello = HELLO.validate_json(subscriber.recv(30))
        assert 0.3 < codec.decode_frame(subscriber.recv(30), hello).points_m[:, 2].mean() < 0.8
