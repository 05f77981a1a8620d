"""Home Assistant's MQTT device triggers: https://www.home-assistant.io/integrations/device_trigger.mqtt/"""

import json
import re
from urllib.parse import quote

from handcue.client.sinks.base import LabelsByType

DISCOVERY_PREFIX = "homeassistant"


def create_trigger_message(base_topic: str, event_type: str, label: str) -> tuple[str, str]:
    """Return the topic and payload that fire the trigger of `label`."""
    # Percent-encoding keeps Home Assistant from reading braces in a label as a template.
    return f"{base_topic}/trigger", f"{event_type}/{quote(label, safe='')}"


def create_discovery_messages(base_topic: str, labels: LabelsByType) -> dict[str, str]:
    """Return the discovery payload of each label's trigger, by topic. All belong to one device."""
    device_id = "_".join(map(_encode_id, base_topic.split("/")))
    device = {"identifiers": [device_id], "name": base_topic.replace("/", " "), "manufacturer": "handcue"}
    messages = {}
    for event_type, type_labels in labels.items():
        for label in type_labels:
            topic, payload = create_trigger_message(base_topic, event_type, label)
            config = {"automation_type": "trigger", "type": event_type, "subtype": label, "device": device}
            config_topic = f"{DISCOVERY_PREFIX}/device_automation/{device_id}/{event_type}_{_encode_id(label)}/config"
            messages[config_topic] = json.dumps(config | {"topic": topic, "payload": payload})
    return messages


def _encode_id(text: str) -> str:
    """Map `text` one-to-one to the characters that a discovery id allows: [a-zA-Z0-9_-]."""
    return re.sub(r"[^a-zA-Z0-9_]", lambda match: "".join(f"-{byte:02x}" for byte in match[0].encode()), text)
