"""Publishing, subscribing and the REST methods, against a real server."""

import asyncio
import gc
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from handcue.client import AsyncClient, Client, ServerError
from handcue.streaming import InputError, JointsFrame, Zone, open_source
from handcue.streaming.core.recognition_options import RecognitionOptions
from tests.support.data import require_real_data
from tests.support.frames import simulate_frames, simulate_joint_swipe
from tests.support.messages import dump_without_ids, get_gestures, get_labels, read_until
from tests.support.servers import find_free_port, run_server


@pytest.fixture
def stream(request):
    """A stream name that no other test uses."""
    return f"client-{abs(hash(request.node.nodeid))}"


@pytest.fixture(scope="module")
def tap_frames():
    return simulate_frames("tap", fps=15, pause_s=0.7)


@pytest.fixture(scope="module")
def expected_result(recognizer, recording, labels):
    result = recognizer.recognize(open_source(recording))
    assert get_labels(result.events) == labels
    return result


@pytest.mark.parametrize(("send", "sent_fraction"), [("depth", 1), ("points", 0.5)])
def test_publisher_gets_same_gestures_as_library(
    client_class, server, stream, frames, expected_result, send, sent_fraction
):
    *messages, done = client_class(server.url).publish(stream, frames, send=send)
    assert dump_without_ids(get_gestures(messages)) == dump_without_ids(expected_result.events)
    assert (done.frames, done.gestures, done.dropped_frames) == (math.ceil(sent_fraction * len(frames)), 3, 0)


@pytest.mark.parametrize("send", ["depth", "points"])
def test_async_client_publishes_async_iterable(server, stream, frames, labels, send):
    async def generate_frames():
        for frame in frames:
            yield frame

    async def publish_frames():
        return [message async for message in AsyncClient(server.url).publish(stream, generate_frames(), send=send)]

    assert get_labels(asyncio.run(publish_frames())) == labels


def test_leaving_async_iteration_early_logs_no_error(server, caplog):
    async def get_first_message():
        async for message in AsyncClient(server.url).subscribe("early-exit"):
            return message
        return None

    assert asyncio.run(get_first_message()).source == "waiting"
    gc.collect()
    assert [record.message for record in caplog.records if record.name == "asyncio"] == []


def test_subscription_left_open_at_exit_prints_no_error(server):
    script = f"from handcue.client import Client; messages = Client({server.url!r}).subscribe('exit'); next(messages)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr == ""


def test_subscriber_gets_same_gestures_as_publisher(client_class, server, stream, tap_frames):
    messages = client_class(server.url).subscribe(stream)
    assert next(messages).source == "waiting"
    published_gestures = get_gestures(Client(server.url).publish(stream, tap_frames))
    assert get_gestures(read_until(messages, source="ended")) == published_gestures != []


def test_upload_gives_same_result_as_library(client_class, server, recording, expected_result):
    result = client_class(server.url).recognize(recording)
    assert (dump_without_ids(result.events), result.clip) == (
        dump_without_ids(expected_result.events),
        expected_result.clip,
    )


def test_upload_fields_take_sequences_and_mappings(server, recording):
    fields = {
        "range_m": (0.2, 1.2),
        "labels": ["grab", "swipe_right"],
        "threshold": {"swipe_right": 0.99999},
        "roi": None,
    }
    assert get_labels(Client(server.url).recognize(recording, **fields).events) == ["grab"]


def test_concurrent_publishers_do_not_affect_each_other(server, recognizer):
    recordings = [simulate_frames(label, fps=15) for label in ("tap", "swipe_left", "shake", "swipe_x")]
    expected_events = [dump_without_ids(recognizer.recognize(frames).events) for frames in recordings]

    def publish_recording(index):
        messages = Client(server.url).publish(
            f"s{index}", recordings[index % 4], send="depth" if index % 3 else "points"
        )
        return dump_without_ids(get_gestures(messages))

    with ThreadPoolExecutor(48) as pool:
        assert list(pool.map(publish_recording, range(48))) == expected_events * 12
    assert all(expected_events)


def test_filters_apply_to_their_own_subscriber_only(server, stream, frames, labels):
    client = Client(server.url)
    subscribers = [
        client.subscribe(stream, **options) for options in ({}, {"labels": ["grab", "tap"]}, {"min_confidence": 1})
    ]
    for subscriber in subscribers:
        next(subscriber)
    list(client.publish(stream, frames))
    assert [get_labels(read_until(subscriber, source="ended")) for subscriber in subscribers] == [labels, ["grab"], []]


@pytest.mark.parametrize(
    ("options", "expected_types"),
    [
        ({}, set()),
        ({"interim": True}, {"prediction"}),
        ({"poses": True}, {"pose"}),
        ({"hands": True}, {"hands", "pointer"}),
    ],
)
def test_optional_messages_are_sent_only_on_request(server, stream, frames, options, expected_types):
    client = Client(server.url)
    subscriber = client.subscribe(stream, **options)
    next(subscriber)
    published_types = {message.type for message in client.publish(stream, frames)}
    assert {message.type for message in read_until(subscriber, source="ended")} == {
        "status",
        "gesture",
        *expected_types,
    }
    assert published_types == {"ready", "status", "gesture", "done"}


def test_publisher_selects_model_zone_and_options(server, stream, tap_frames):
    options = RecognitionOptions(max_hands=3, select="dwell")
    ready, *messages, done = Client(server.url).publish(
        stream, tap_frames, model="pss", zone=Zone(range_m=(0.1, 0.3)), options=options, max_hands=1
    )
    assert (ready.name, ready.options.max_hands, ready.options.select) == ("pss", 1, "dwell")
    assert (messages[0].hand, done.steps) == ("too_far", 0)


@pytest.mark.parametrize(("max_hands", "expected_labels"), [(2, {"swipe_left", "swipe_right"}), (1, {"swipe_right"})])
def test_joints_of_several_hands_are_published(server, stream, max_hands, expected_labels):
    offset_m = (0.2, 0, 0)
    frames = [
        JointsFrame.from_hands(
            [first.joints_m - offset_m, second.joints_m + offset_m], first.time_s, first.sequence, first.layout
        )
        for first, second in zip(simulate_joint_swipe(-1), simulate_joint_swipe(1), strict=True)
    ]
    assert set(get_labels(Client(server.url).publish(stream, frames, max_hands=max_hands))) == expected_labels


def test_client_tracker_uses_server_range(tap_frames):
    with run_server(zone=Zone(range_m=(0.1, 0.3))) as server:
        _, status, *_, done = Client(server.url).publish("near", tap_frames)
    assert (status.hand, done.steps) == ("too_far", 0)


def test_settings_are_updated_read_and_reset(client_class, server, stream):
    client = client_class(server.url)
    initial_settings = client.get_settings(stream)
    assert client.update_settings(stream, tilt=20, labels=["tap"]) == initial_settings | {"tilt": 20, "labels": ["tap"]}
    assert client.get_settings(stream)["tilt"] == 20
    assert client.reset_settings(stream) == initial_settings


def test_invalid_setting_raises_error_that_names_it(client_class, server, stream):
    with pytest.raises(ServerError, match=r"HTTP 422: .*max_hands"):
        client_class(server.url).update_settings(stream, max_hands=0)


def test_client_tracker_follows_settings_change(server, stream, tap_frames):
    client, messages = Client(server.url), []

    def generate_frames():
        yield from tap_frames[:3]
        client.update_settings(stream, range_m=(0.1, 0.3))
        for index in range(3, 2000):  # Ends as soon as the change has taken effect.
            yield replace(tap_frames[2], time_s=index / 15, sequence=index)
            if getattr(messages[-1], "hand", None) == "too_far":
                return

    for message in client.publish(stream, generate_frames()):
        messages.append(message)
    assert "too_far" in [message.hand for message in messages if message.type == "status"]


def test_points_give_same_predictions_as_depth_across_gaps_and_time_jumps(server, frames):
    blank = [replace(frame, depth=frame.depth * 0) for frame in frames]
    interrupted = [*frames[:40], *blank[40:45], *frames[45:80], *blank[80:100], *frames[100:130], *frames[20:70]]

    def get_predictions(send):
        messages = Client(server.url).publish(f"gaps-{send}", interrupted, interim=True, send=send)
        return [message for message in messages if message.type == "prediction"]

    assert get_predictions("points") == get_predictions("depth") != []


def test_error_in_mid_stream_is_raised_with_its_cause(client_class, server, stream, tap_frames):
    frames_in_ms = [replace(frame, time_s=1000 * frame.time_s) for frame in tap_frames]
    with pytest.raises(ServerError, match="consecutive jumps"):
        list(client_class(server.url).publish(stream, frames_in_ms, send="depth"))


def test_exception_of_source_reaches_caller(client_class, server, stream, tap_frames):
    with pytest.raises(ZeroDivisionError):
        list(client_class(server.url).publish(stream, (tap_frames[1 // divisor] for divisor in (1, 1, 0))))


def test_publishing_no_frames_is_an_input_error(client_class, server):
    with pytest.raises(InputError, match="no frames"):
        list(client_class(server.url).publish("empty", []))


def test_unreachable_server_is_named_in_error(client_class, recording):
    client = client_class(url := f"http://127.0.0.1:{find_free_port()}")
    for send_request in lambda: next(client.gestures()), lambda: client.recognize(recording):
        with pytest.raises(ServerError, match=f"Cannot reach {url}.*handcue serve"):
            send_request()


@pytest.mark.parametrize("url", ["", "http://", "127.0.0.1:port", "http://127.0.0.1:99999", "http://127.0.0.1/#a"])
def test_invalid_server_url_is_rejected(url):
    with pytest.raises(ServerError, match="server must be a URL"):
        Client(url)


def test_real_clips_give_one_grab_each(server):
    metadata = {"intrinsics": (463.889, 463.889, 320, 240), "depth_scale": 0.001, "fps": 30, "mirrored": True}
    directories = sorted(require_real_data("shrec17_raw").glob("gesture_1/*/*/*"))
    client = Client(server.url)
    labels = [get_labels(client.publish(path.name, open_source(path, **metadata))) for path in directories]
    assert labels == [["grab"], ["grab"]]
