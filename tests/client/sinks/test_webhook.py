import time
from contextlib import closing

import pytest

from handcue.client.sinks.base import TargetUnavailableError
from handcue.client.sinks.webhook import WebhookSink
from handcue.client.sinks.worker import SinkWorker
from handcue.streaming import InputError
from tests.support.clients import make_gesture
from tests.support.processes import wait_until
from tests.support.servers import find_free_port
from tests.support.targets import run_webhook_receiver


def test_event_is_posted_as_json():
    with run_webhook_receiver() as (url, requests), closing(WebhookSink(f"{url}/hook?id=1")) as sink:
        sink.send_event(gesture := make_gesture("次へ"))
        assert next(requests) == ("/hook?id=1", "application/json", gesture.model_dump(mode="json"))


def test_sink_works_again_after_target_restarts():
    with closing(WebhookSink(f"http://127.0.0.1:{(port := find_free_port())}")) as sink:
        for label in "tap", "grab":
            with pytest.raises(TargetUnavailableError):
                sink.send_event(make_gesture())
            with run_webhook_receiver(port) as (_, requests):
                sink.send_event(make_gesture(label))
                assert next(requests)[2]["label"] == label


def test_error_status_is_logged_without_secrets_and_not_retried(caplog):
    with run_webhook_receiver(status_code=500) as (url, requests):
        sink = WebhookSink(url.replace("//", "//user:secret@") + "/secret")
        with closing(sink), closing(SinkWorker(sink)) as worker:
            for label in "tap", "grab":
                worker.put_event(make_gesture(label), time.monotonic())
            assert [next(requests)[2]["label"] for _ in range(2)] == ["tap", "grab"]
            wait_until(lambda: "HTTP 500" in caplog.text)
    assert "secret" not in caplog.text


@pytest.mark.parametrize("url", ["localhost:8123/hook", "ftp://localhost", "http://", "http://localhost:99999"])
def test_invalid_url_is_rejected(url):
    with pytest.raises(InputError, match="--webhook"):
        WebhookSink(url)
