"""Loads a model on the runtime and device that the operator chose."""

from typing import TYPE_CHECKING, Literal

from handcue.streaming.core.errors import require_extra

if TYPE_CHECKING:
    from handcue.streaming.inference.runtime import Device
    from handcue.streaming.recognition.recognizer import Recognizer

Runtime = Literal["onnx", "torch", "torchscript"]


def load_model(model: str, device: Device = "cpu", runtime: Runtime = "onnx") -> Recognizer:
    # Imported here, so that commands that only need `Runtime` start quickly.
    from handcue.streaming.inference.bundle import Bundle
    from handcue.streaming.recognition.recognizer import Recognizer

    if runtime == "onnx":
        return Recognizer.load(model, device)
    with require_extra("train"):
        from handcue.models.export.torch_runtime import load_torch_runtime

    bundle = Bundle.open(model)
    return Recognizer(bundle, load_torch_runtime(bundle, device, torchscript=runtime == "torchscript"))
