"""Key presses in the focused window, through pynput."""

import logging
import re
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from handcue.client.sinks.base import EventSink, LabelsByType
from handcue.streaming.core.errors import InputError, require_extra
from handcue.streaming.protocol.messages import Event, Gesture, Pose

logger = logging.getLogger(__name__)


def parse_key_bindings(bindings: Sequence[str]) -> dict[str, list[str]]:
    """Parse strings such as "swipe_right=ctrl+tab" into the key names of each label."""
    key_names = {}
    for binding in bindings:
        label, _, combination = binding.partition("=")
        if not label or not combination:
            raise InputError(f"--key must be LABEL=KEY, such as swipe_right=page_down; got {binding!r}.")
        if label in key_names:
            raise InputError(f"--key binds {label} twice.")
        key_names[label] = re.split(r"(?<=.)\+(?=.)", combination)
    return key_names


class KeyboardSink(EventSink):
    name = "Keys"
    max_age_s = 1.0

    def __init__(self, key_names: dict[str, list[str]]) -> None:
        self._keyboard = _import_keyboard_module()
        self._keys = {label: list(map(self._parse_key, names)) for label, names in key_names.items()}
        self._controller = self._keyboard.Controller()
        self._unknown_labels: set[str] = set()

    def accepts_event(self, event: Event) -> bool:
        return isinstance(event, Gesture | Pose) and event.label in self._keys

    def send_event(self, event: Event) -> None:
        assert isinstance(event, Gesture | Pose)
        *modifiers, key = self._keys[str(event.label)]
        controller, self._controller = self._controller or self._keyboard.Controller(), None
        with controller.pressed(*modifiers):
            controller.tap(key)
        # After an exception the next event gets a new controller, and with it a new connection to the display.
        self._controller = controller

    def set_labels(self, labels: LabelsByType) -> None:
        unknown_labels = set(self._keys).difference(*labels.values())
        if unknown_labels - self._unknown_labels:
            logger.warning(
                "--key: the stream does not produce %s. Its gestures are %s.",
                ", ".join(sorted(unknown_labels)),
                ", ".join(labels["gesture"]),
            )
        self._unknown_labels = unknown_labels

    def _parse_key(self, name: str) -> Any:
        special_keys = self._keyboard.Key.__members__
        if len(name) != 1 and name.lower() not in special_keys:
            raise InputError(f"--key: {name!r} is neither one character nor one of {', '.join(special_keys)}.")
        return name if len(name) == 1 else special_keys[name.lower()]


def _import_keyboard_module() -> ModuleType:
    try:
        with require_extra("keys"):
            from pynput import keyboard
    except ImportError as error:  # pynput connects to the display when it is imported.
        raise InputError("--key needs a desktop session. On Linux, DISPLAY must name a running X server.") from error
    return keyboard
