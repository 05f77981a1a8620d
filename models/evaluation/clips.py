"""Accuracy on clips that are cut to one gesture."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from scipy.special import softmax

from handcue.models.data.samples import NO_VARIANT, Clip
from handcue.models.synthesis.keyframes import KeyframeClip
from handcue.models.synthesis.resampling import build_clip_input, resample_clip
from handcue.streaming.core.frames import Floats
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.core.zone import DEFAULT_ZONE, Zone
from handcue.streaming.inference.bundle import ONNX_CLIP, Bundle, Score
from handcue.streaming.inference.onnx_runtime import open_session
from handcue.streaming.protocol.messages import ClipPrediction
from handcue.streaming.recognition.gesture_decoder import ClassNames, select_top_class
from handcue.streaming.recognition.recognizer import Recognizer

ClipClassifier = Callable[[Clip], ClipPrediction | None]


@dataclass(frozen=True)
class WholeClipClassifier:
    """Classifies by the papers' protocol. `compute_logits` maps one clip's points and motion to its class logits."""

    compute_logits: Callable[[Floats, Floats], Floats]
    preprocessing: Preprocessing
    names: ClassNames

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self:
        session, manifest = open_session(bundle.directory / ONNX_CLIP, "cpu"), bundle.manifest
        return cls(
            lambda points_m, motion: session.run(None, {"points_m": points_m[None], "motion": motion[None]})[0][0],
            manifest.preprocessing,
            manifest,
        )

    def __call__(self, clip: Clip) -> ClipPrediction | None:
        if not (keyframes := KeyframeClip.from_clip(clip, self.preprocessing)):
            return None
        logits = self.compute_logits(
            *build_clip_input(*resample_clip(keyframes, self.preprocessing), self.preprocessing)
        )
        return select_top_class(softmax(logits).reshape(len(self.names.labels), -1), self.names)


def create_streaming_classifier(recognizer: Recognizer, zone: Zone = DEFAULT_ZONE) -> ClipClassifier:
    """Return a classifier that steps through each clip from a fresh state, at the recorded times."""
    return lambda clip: recognizer.recognize(clip.frames, zone).clip


def create_clip_classifier(bundle: Bundle, zone: Zone = DEFAULT_ZONE) -> ClipClassifier:
    if bundle.manifest.preprocessing.clip_frames:
        return WholeClipClassifier.from_bundle(bundle)
    return create_streaming_classifier(Recognizer.load(bundle.directory), zone)


def score_clips(classify_clip: ClipClassifier, clips: Sequence[Clip]) -> Score:
    return score_predictions(map(classify_clip, clips), clips)


def score_predictions(predictions: Iterable[ClipPrediction | None], clips: Sequence[Clip]) -> Score:
    """A clip with no prediction counts as wrong, and a clip with no variant needs only its label."""
    correct = [(clip, one) for clip, one in zip(clips, predictions, strict=True) if one and one.label == clip.label]
    variant_count = sum(clip.variant in (prediction.variant, NO_VARIANT) for clip, prediction in correct)
    return Score(clips=len(clips), accuracy=len(correct) / len(clips), variant_accuracy=variant_count / len(clips))
