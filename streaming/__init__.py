"""Gesture recognition in process, with no server and no PyTorch.

The public names load on first use, so that importing a subpackage does not load ONNX Runtime or Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from handcue.streaming.core.errors import InputError as InputError
    from handcue.streaming.core.frames import Camera as Camera
    from handcue.streaming.core.frames import DepthFrame as DepthFrame
    from handcue.streaming.core.frames import Frame as Frame
    from handcue.streaming.core.frames import JointsFrame as JointsFrame
    from handcue.streaming.core.frames import PointsFrame as PointsFrame
    from handcue.streaming.core.layouts import LAYOUTS as LAYOUTS
    from handcue.streaming.core.layouts import Layout as Layout
    from handcue.streaming.core.recognition_options import RecognitionOptions as RecognitionOptions
    from handcue.streaming.core.zone import Zone as Zone
    from handcue.streaming.formats.npz import save_recording as save_recording
    from handcue.streaming.protocol.messages import Gesture as Gesture
    from handcue.streaming.protocol.messages import Hands as Hands
    from handcue.streaming.protocol.messages import Pointer as Pointer
    from handcue.streaming.protocol.messages import Pose as Pose
    from handcue.streaming.protocol.messages import Recognition as Recognition
    from handcue.streaming.recognition.frame_result import FrameResult as FrameResult
    from handcue.streaming.recognition.recognizer import Recognizer as Recognizer
    from handcue.streaming.recognition.stream import Stream as Stream
    from handcue.streaming.sources import open_source as open_source

_NAMES_BY_MODULE = {
    "core.errors": ("InputError",),
    "core.frames": ("Camera", "DepthFrame", "Frame", "JointsFrame", "PointsFrame"),
    "core.layouts": ("LAYOUTS", "Layout"),
    "core.recognition_options": ("RecognitionOptions",),
    "core.zone": ("Zone",),
    "formats.npz": ("save_recording",),
    "protocol.messages": ("Gesture", "Hands", "Pointer", "Pose", "Recognition"),
    "recognition.frame_result": ("FrameResult",),
    "recognition.recognizer": ("Recognizer",),
    "recognition.stream": ("Stream",),
    "sources": ("open_source",),
}
_MODULE_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_BY_NAME)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
