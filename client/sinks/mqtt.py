"""MQTT, with an availability topic and optional Home Assistant discovery."""

import logging
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from handcue.client.sinks.base import DeliveryError, EventSink, LabelsByType, TargetUnavailableError
from handcue.client.sinks.home_assistant import create_discovery_messages, create_trigger_message
from handcue.streaming.core.errors import InputError
from handcue.streaming.protocol.messages import Event, Gesture, Pose

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEPALIVE_S = 10
PUBLISH_TIMEOUT_S = 1.0

logger = logging.getLogger(__name__)


class MqttSink(EventSink):
    """`url` is mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/PREFIX]. paho's own thread connects and reconnects."""

    def __init__(self, url: str, stream: str, *, home_assistant: bool = False, ca_file: Path | None = None) -> None:
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            prefix = unquote(parts.path).strip("/") or "handcue"
            has_reserved_character = {"?", "#"} & set(url) or {"+", "#", "\0"} & set(prefix)
            if parts.scheme not in DEFAULT_PORTS or not parts.hostname or has_reserved_character:
                raise ValueError
            port = parts.port or DEFAULT_PORTS[parts.scheme]
        except ValueError:
            raise InputError(
                "--mqtt must be mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/PREFIX], with no + or # in PREFIX. "
                "Percent-encode /, ? and # in the password."
            ) from None
        if ca_file and parts.scheme != "mqtts":
            raise InputError("--mqtt-ca-file needs an mqtts:// URL.")
        self.name = f"MQTT {parts.hostname}:{port}"
        self._base_topic = f"{prefix}/{quote(stream, safe='')}"
        self._availability_topic = f"{self._base_topic}/availability"
        self._home_assistant = home_assistant
        self._discovery_messages: dict[str, str] = {}
        self._last_failure = ""

        self._client = Client(CallbackAPIVersion.VERSION2)
        if parts.username:
            self._client.username_pw_set(unquote(parts.username), parts.password and unquote(parts.password))
        if parts.scheme == "mqtts":
            self._client.tls_set(ca_certs=str(ca_file) if ca_file else None)
        self._client.will_set(self._availability_topic, "offline", qos=1, retain=True)
        self._client.reconnect_delay_set(min_delay=1, max_delay=2)
        self._client.on_connect = self._on_connect
        self._client.on_connect_fail = lambda *_: self._log_failure(f"cannot connect ({sys.exception()})")
        self._client.on_disconnect = self._on_disconnect
        self._client.connect_async(parts.hostname, port, KEEPALIVE_S)
        self._client.loop_start()

    def send_event(self, event: Event) -> None:
        if not self._client.is_connected():
            raise TargetUnavailableError("the broker is not connected")
        self._publish_event_message(f"{self._base_topic}/{event.type}", event.model_dump_json())
        if self._home_assistant and isinstance(event, Gesture | Pose) and event.label:
            self._publish_event_message(*create_trigger_message(self._base_topic, event.type, event.label))

    def set_labels(self, labels: LabelsByType) -> None:
        if self._home_assistant:
            self._discovery_messages = create_discovery_messages(self._base_topic, labels)
            self._publish_discovery_messages()

    def close(self) -> None:
        with suppress(RuntimeError):  # Not connected: the broker has published the last will.
            self._client.publish(self._availability_topic, "offline", retain=True).wait_for_publish(PUBLISH_TIMEOUT_S)
        self._client.disconnect()

    def _publish_event_message(self, topic: str, payload: str) -> None:
        # QoS 0, because paho resends a QoS 1 message after a reconnection however old it is.
        try:
            info = self._client.publish(topic, payload)
            info.wait_for_publish(PUBLISH_TIMEOUT_S)
            if not info.is_published():
                raise DeliveryError(f"the broker accepted no data for {PUBLISH_TIMEOUT_S:g} s")
        except RuntimeError as error:
            raise DeliveryError(str(error)) from error

    def _publish_discovery_messages(self) -> None:
        for topic, payload in self._discovery_messages.items():
            self._client.publish(topic, payload, retain=True)

    def _on_connect(self, _client: Client, _user_data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self._log_failure(f"the broker rejected the connection ({reason})")
            return
        logger.info("%s: connected.", self.name)
        self._last_failure = ""
        self._publish_discovery_messages()
        self._client.publish(self._availability_topic, "online", retain=True)

    def _on_disconnect(self, _client: Client, _user_data: Any, _flags: Any, reason: ReasonCode, _: Any) -> None:
        if reason.is_failure and not self._last_failure:
            self._log_failure("the connection was lost, possibly with events in transit")

    def _log_failure(self, failure: str) -> None:
        if failure != self._last_failure:
            logger.warning("%s: %s. Retrying.", self.name, failure)
        self._last_failure = failure
