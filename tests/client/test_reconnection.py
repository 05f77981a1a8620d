import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from handcue.client import Client, ServerError, UnavailableError
from handcue.client.retry_policy import RetryPolicy
from handcue.client.subscription import Subscription
from handcue.client.sync_client import run_subscription
from handcue.streaming.protocol.messages import Error, Pointer, Pose, Status
from handcue.streaming.sources.realtime import replay_in_real_time
from tests.support.clients import TcpProxy, make_gesture, run_scripted_server
from tests.support.frames import simulate_frames
from tests.support.messages import get_labels, read_until
from tests.support.processes import wait_until
from tests.support.servers import find_free_port, run_server


@pytest.fixture(scope="module")
def tap_frames():
    return simulate_frames("tap", fps=15, pause_s=1.2)


def get_types(messages):
    return [message.type for message in messages if message.type != "status"]


def send_messages(connection, *messages):
    for message in messages:
        connection.send(message.model_dump_json())


def drop_connection_after_two_frames(proxy, frames):
    yield from frames[:2]
    proxy.drop_connections()
    yield from replay_in_real_time(frames[2:])


def test_subscriber_resumes_without_loss_or_duplicate(client_class, server):
    proxy, direct_client, stream = TcpProxy(server.url), Client(server.url), f"resume-{client_class.__name__}"
    recordings = [simulate_frames(label, fps=15, pause_s=0.7) for label in ("tap", "shake", "grab")]
    messages = client_class(proxy.url).subscribe(stream)
    received = [next(messages)]
    for index, frames in enumerate(recordings):
        if index == 1:
            proxy.drop_connections()
        list(direct_client.publish(stream, frames))
        received += read_until(messages, type="gesture")
    assert (get_labels(received), get_types(received)) == (["tap", "shake", "grab"], ["gesture"] * 3)


def test_server_restart_is_reported_as_gap(client_class, tap_frames):
    with run_server(port=(port := find_free_port())) as first_server:
        messages = client_class(first_server.url).subscribe("camera")
        next(messages)
    with run_server({"camera": tap_frames}, port=port):
        assert get_types(read_until(messages, type="gesture")) == ["gap", "gesture"]


def test_live_publisher_reconnects(client_class, server, tap_frames):
    frames = drop_connection_after_two_frames(proxy := TcpProxy(server.url), tap_frames)
    messages = client_class(proxy.url).publish("live", frames, lossless=False)
    assert get_types(messages) == ["ready", "gap", "ready", "gesture", "done"]


def test_lossless_publisher_raises_on_lost_connection(client_class, server, tap_frames):
    frames = drop_connection_after_two_frames(proxy := TcpProxy(server.url), tap_frames)
    with pytest.raises(ServerError, match="closed"):
        list(client_class(proxy.url).publish(f"lossless-{client_class.__name__}", frames))


def test_subscriber_without_reconnect_raises_on_lost_connection(client_class, server):
    messages = client_class((proxy := TcpProxy(server.url)).url, reconnect=False).subscribe("no-reconnect")
    next(messages)
    proxy.drop_connections()
    with pytest.raises(UnavailableError, match="closed"):
        read_until(messages, type="gesture")


def test_wait_retries_until_server_starts(client_class, caplog):
    messages = client_class(f"127.0.0.1:{(port := find_free_port())}", wait=True).subscribe()
    with ThreadPoolExecutor(1) as pool:
        first_message = pool.submit(next, messages)
        wait_until(lambda: "Retrying" in caplog.text)
        with run_server(port=port):
            assert first_message.result(timeout=30).source == "waiting"


def test_rejected_subscription_is_not_retried(client_class, server):
    with pytest.raises(ServerError, match="wink"):
        next(client_class(server.url, wait=True).gestures(labels=["wink"]))


def test_rejected_token_is_not_retried(client_class):
    with (
        run_server(token="the-correct-token-of-this-server") as server,
        pytest.raises(ServerError, match=r"HTTP 403: .*token"),
    ):
        next(client_class(server.url, "wrong", wait=True).gestures())


def test_retryable_errors_after_handshake_increase_delay(client_class):
    connection_times_s = []

    def reject_four_times(connection):
        connection_times_s.append(time.monotonic())
        send_messages(connection, Error(message="Busy.", retry=True) if len(connection_times_s) <= 4 else Status())

    with run_scripted_server(reject_four_times) as url:
        next(client_class(url, wait=True).subscribe())
    assert connection_times_s[4] - connection_times_s[3] >= 0.4


def test_delay_doubles_to_five_seconds_and_resets_on_success():
    policy = RetryPolicy("http://127.0.0.1", wait=True, reconnect=True)
    delays_s = [next(policy.get_delays_s()) for _ in range(9)]
    assert delays_s[0] <= 0.1
    for delay_s, limit_s in zip(delays_s[1:], [0.2, 0.4, 0.8, 1.6, 3.2, 5, 5, 5], strict=True):
        assert limit_s / 2 <= delay_s <= limit_s
    policy.record_success()
    assert next(policy.get_delays_s()) <= 0.1


def test_lost_connection_cancels_press_and_ends_pose(client_class):
    events = [
        Pointer(hand_id=1, action="down", pointer=(0.5, 0.5), time=1),
        Pointer(hand_id=2, action="down", pointer=(0.2, 0.2), time=1),
        Pointer(hand_id=1, action="up", pointer=(0.5, 0.5), time=2),
        Pose(hand_id=2, label="fist", confidence=0.9, time=2, sequence=60),
    ]
    with run_scripted_server(lambda connection: send_messages(connection, *events)) as url:
        *received, cancel, pose_end, first_after_reconnection = islice(client_class(url).subscribe(), 7)
    assert [*received, first_after_reconnection] == [*events, events[0]]
    assert (cancel.action, cancel.hand_id, pose_end.label, pose_end.hand_id) == ("cancel", 2, None, 2)


@pytest.mark.parametrize("server_time_s", [1000.0, 4e9])
def test_event_age_does_not_depend_on_clock_difference(server_time_s):
    def add_time_header(_connection, _request, response):
        response.headers["Handcue-Unix-Time"] = str(server_time_s)

    gesture = make_gesture(unix_time=server_time_s - 60)
    with run_scripted_server(
        lambda connection: send_messages(connection, gesture), process_response=add_time_header
    ) as url:
        subscription = Subscription(Client(url).config, "camera", {})
        event_time_s = subscription.get_event_time_s(next(run_subscription(subscription)))
    assert time.monotonic() - event_time_s == pytest.approx(60, abs=10)
