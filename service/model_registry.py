"""The models that a server has loaded."""

from collections.abc import Callable

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import Frame
from handcue.streaming.inference.bundle import list_shipped_bundles, select_default_model
from handcue.streaming.protocol.handshake import Hello
from handcue.streaming.recognition.recognizer import Recognizer


class ModelRegistry:
    """Loads and warms up the operator's `model` and every shipped bundle."""

    def __init__(self, model: str | None, load_model: Callable[[str], Recognizer]) -> None:
        self._has_fixed_default = model is not None
        self.default = load_model(model or "default")
        self.recognizers = {self.default.info.name: self.default}
        self.recognizers |= {name: load_model(name) for name in list_shipped_bundles() if name not in self.recognizers}
        self.labels = {label for recognizer in self.recognizers.values() for label in recognizer.info.labels}
        for recognizer in self.recognizers.values():
            recognizer.warm_up()

    def select_recognizer(self, name: str | None, source: Frame | Hello) -> Recognizer:
        """Return the model `name`, or else the operator's, or else the shipped one that takes `source`."""
        if not name and self._has_fixed_default:
            return self.default
        return self.get_recognizer(name or select_default_model(source))

    def get_recognizer(self, name: str) -> Recognizer:
        """`name` comes from a client, so it is never used as a path."""
        if name not in self.recognizers:
            raise InputError(f"model {name[:80]!r} is not one of {', '.join(self.recognizers)}.")
        return self.recognizers[name]
