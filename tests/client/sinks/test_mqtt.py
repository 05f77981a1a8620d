import json
import re
import subprocess
from contextlib import closing
from itertools import islice

import pytest

from handcue.client.sinks.base import TargetUnavailableError
from handcue.client.sinks.mqtt import MqttSink
from handcue.streaming import InputError
from tests.support.clients import make_gesture
from tests.support.processes import require_program, wait_until
from tests.support.servers import find_free_port
from tests.support.targets import run_mosquitto, subscribe_mqtt

ONLINE, OFFLINE = (("handcue/desk/availability", payload) for payload in ("online", "offline"))


@pytest.fixture
def port(tmp_path):
    with run_mosquitto(tmp_path, port := find_free_port()):
        yield port


@pytest.fixture(scope="module")
def secure_broker(tmp_path_factory):
    """The port and certificate of a broker that requires TLS, and the user `ann` with the password `p@ss/#1`."""
    directory, port = tmp_path_factory.mktemp("tls"), find_free_port()
    certificate, key, passwords = (directory / name for name in ("certificate.pem", "key.pem", "passwords"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([require_program("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True)
    subprocess.run([require_program("mosquitto_passwd"), "-c", "-b", passwords, "ann", "p@ss/#1"], check=True)
    with run_mosquitto(directory, port, f"certfile {certificate}", f"keyfile {key}", f"password_file {passwords}"):
        yield port, certificate


def test_event_is_published_as_json_between_online_and_offline(port):
    gesture = make_gesture()
    with subscribe_mqtt(port, "#") as messages:
        with closing(MqttSink(f"mqtt://127.0.0.1:{port}", "desk")) as sink:
            assert next(messages) == ONLINE
            sink.set_labels({"gesture": ["tap"]})
            sink.send_event(gesture)
        assert list(islice(messages, 2)) == [("handcue/desk/gesture", gesture.model_dump_json()), OFFLINE]


def test_url_path_sets_topic_prefix_and_stream_name_stays_one_level(port):
    with subscribe_mqtt(port, "#") as messages, closing(MqttSink(f"127.0.0.1:{port}/home/hall", "a/#")):
        assert next(messages) == ("home/hall/a%2F%23/availability", "online")


def test_each_label_gets_its_own_home_assistant_trigger(port):
    labels = ["swipe_left", "次へ", "a/#", "a-2f-23", "{{ 1 }}"]
    with closing(MqttSink(f"127.0.0.1:{port}", "desk.1", home_assistant=True)) as sink:
        sink.set_labels({"gesture": labels})
        with subscribe_mqtt(port, "homeassistant/#") as messages:
            configs = {topic: json.loads(payload) for topic, payload in islice(messages, len(labels))}
        assert sorted(config["subtype"] for config in configs.values()) == sorted(labels)
        for topic, config in configs.items():
            assert re.fullmatch(r"homeassistant/device_automation/[\w-]+/[\w-]+/config", topic, re.ASCII)
            assert (config["automation_type"], config["type"]) == ("trigger", "gesture")
            assert config["device"]["identifiers"] == ["handcue_desk-2e1"]
            assert "{" not in config["payload"]
            with subscribe_mqtt(port, config["topic"]) as messages:
                sink.send_event(make_gesture(config["subtype"]))
                assert next(messages)[1] == config["payload"]


def test_discovery_and_availability_are_restored_after_broker_restarts(tmp_path, caplog):
    with closing(MqttSink(f"127.0.0.1:{(port := find_free_port())}", "desk", home_assistant=True)) as sink:
        sink.set_labels({"gesture": ["tap"]})
        for failure in "cannot connect", "connection was lost":
            wait_until(lambda failure=failure: failure in caplog.text)
            with pytest.raises(TargetUnavailableError):
                sink.send_event(make_gesture())
            with run_mosquitto(tmp_path, port), subscribe_mqtt(port, "#") as messages:
                assert {topic for topic, _ in islice(messages, 2)} == {
                    "homeassistant/device_automation/handcue_desk/gesture_tap/config",
                    ONLINE[0],
                }


def test_tls_and_credentials_are_used(secure_broker):
    port, certificate = secure_broker

    def configure_client(client):
        client.tls_set(str(certificate))
        client.username_pw_set("ann", "p@ss/#1")

    url = f"mqtts://ann:p%40ss%2F%231@127.0.0.1:{port}"
    with subscribe_mqtt(port, "#", configure_client) as messages, closing(MqttSink(url, "desk", ca_file=certificate)):
        assert next(messages) == ONLINE


def test_wrong_password_is_logged_without_its_value(secure_broker, caplog):
    port, certificate = secure_broker
    with closing(MqttSink(f"mqtts://ann:secret@127.0.0.1:{port}", "desk", ca_file=certificate)):
        wait_until(lambda: "Not authorized" in caplog.text)
    assert "secret" not in caplog.text


def test_untrusted_certificate_is_rejected(secure_broker, caplog):
    with closing(MqttSink(f"mqtts://127.0.0.1:{secure_broker[0]}", "desk")):
        wait_until(lambda: "CERTIFICATE_VERIFY_FAILED" in caplog.text)


@pytest.mark.parametrize(
    "url", ["http://127.0.0.1", "mqtt://", "mqtt://127.0.0.1:x", "mqtt://127.0.0.1/a/+", "mqtt://ann:se#cret@127.0.0.1"]
)
def test_invalid_url_is_rejected(url):
    with pytest.raises(InputError, match="--mqtt must be"):
        MqttSink(url, "desk")
