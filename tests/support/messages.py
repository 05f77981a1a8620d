"""Functions that extract values from events and server messages."""

import json


def get_gestures(messages):
    return [message for message in messages if message.type == "gesture"]


def get_labels(messages):
    """Return the labels of the gestures in `messages`, which are message objects, dicts or JSON lines."""
    return [fields["label"] for fields in map(_get_fields, messages) if fields["type"] == "gesture"]


def dump_without_ids(events):
    """Return `events` as dicts, without the fields that differ between two runs on the same frames."""
    return [event.model_dump(exclude={"id", "stream", "unix_time"}) for event in events]


def read_until(messages, **expected_fields):
    """Return the items of `messages` up to and including the first that has all `expected_fields`."""
    received = []
    for message in messages:
        received.append(message)
        if expected_fields.items() <= _get_fields(message).items():
            return received
    raise AssertionError(f"No message has {expected_fields}; received {received}.")


def _get_fields(message):
    return json.loads(message) if isinstance(message, str) else dict(message)
