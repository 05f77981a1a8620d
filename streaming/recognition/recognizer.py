"""A loaded bundle, which opens streams."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np

from handcue.streaming.core.errors import require_extra
from handcue.streaming.core.frames import Frame
from handcue.streaming.core.recognition_options import DEFAULT_OPTIONS, RecognitionOptions
from handcue.streaming.core.zone import DEFAULT_ZONE, Zone
from handcue.streaming.inference.bundle import ONNX_STEP, Bundle
from handcue.streaming.inference.onnx_runtime import OnnxRuntime
from handcue.streaming.inference.runtime import Device, ModelRuntime
from handcue.streaming.poses.classifier import warm_up_pose_kernels
from handcue.streaming.protocol.messages import Event, ModelInfo, Prediction, Recognition
from handcue.streaming.recognition.frame_result import StepOutput
from handcue.streaming.recognition.gesture_decoder import select_top_class
from handcue.streaming.recognition.stream import Stream
from handcue.streaming.recognition.track_decoder import DecoderConfig
from handcue.streaming.tracking.tracker import warm_up_kernels


class Recognizer:
    """Immutable, so streams and threads may share it."""

    def __init__(self, bundle: Bundle, runtime: ModelRuntime) -> None:
        self.manifest = manifest = bundle.manifest
        self._bundle, self.runtime = bundle, runtime
        fields = manifest.model_dump(include=set(ModelInfo.model_fields))
        self.info = ModelInfo(name=bundle.name, threshold=manifest.decoder.threshold, **fields)

    @classmethod
    def load(cls, model: str | Path = "default", device: Device = "cpu") -> Self:
        """Load a shipped bundle by its name, or any bundle by its directory."""
        bundle = Bundle.open(model).require_causal()
        if device == "cpu":
            return cls(bundle, OnnxRuntime(bundle.directory / ONNX_STEP))
        with require_extra("gpu"):
            from handcue.streaming.inference.onnx_batched_runtime import OnnxBatchedRuntime

        return cls(bundle, OnnxBatchedRuntime(bundle.directory / ONNX_STEP, device))

    def open_stream(
        self,
        zone: Zone = DEFAULT_ZONE,
        options: RecognitionOptions = DEFAULT_OPTIONS,
        *,
        poses: bool = False,
        hands: bool = False,
        **option_values: Any,
    ) -> Stream:
        """Return the state for one source. `option_values` override single fields of `zone` and `options`.

        With `poses` its results hold Pose events, and with `hands` Hands and Pointer events.
        """
        zone_values = {name: option_values.pop(name) for name in Zone.model_fields if name in option_values}
        zone = zone.override(Zone.from_values(**zone_values))
        options = options.override(RecognitionOptions.from_values(**option_values))
        return Stream(self._bundle, self.runtime, zone, DecoderConfig(options, poses, hands))

    def recognize(
        self,
        frames: Iterable[Frame],
        zone: Zone = DEFAULT_ZONE,
        options: RecognitionOptions = DEFAULT_OPTIONS,
        **stream_options: Any,
    ) -> Recognition:
        """Return a recording's events, and its most probable label as one gesture. The keywords are `open_stream`'s."""
        votes = np.zeros((len(self.manifest.labels), len(self.manifest.variants)), np.float32)
        events: list[Event] = []
        for result in self.open_stream(zone, options, **stream_options).process_frames(frames):
            events += result.events
            for step in result.predictions:
                votes += step.scores.classes * (step.scores.ended**2 + 1e-9)
        return Recognition(
            events=[event for event in events if event.type == "gesture"],
            clip=select_top_class(votes / votes.sum(), self.manifest) if votes.any() else None,
            poses=[event for event in events if event.type == "pose"],
            hands=[event for event in events if event.type == "hands" or event.type == "pointer"],
        )

    def warm_up(self) -> None:
        """Load the compiled kernels, which all models share, so that no live frame waits for them."""
        warm_up_kernels()
        warm_up_pose_kernels()

    def create_prediction(self, step: StepOutput) -> Prediction:
        return Prediction(
            scores=dict(zip(self.manifest.labels, step.scores.classes.sum(1).tolist(), strict=True)),
            ended=step.scores.ended,
            position_m=step.position_m,
            time=step.time_s,
            sequence=step.sequence,
            hand_id=step.hand.hand_id,
        )
