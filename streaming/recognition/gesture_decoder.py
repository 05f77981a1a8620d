"""Conversion of one track's step scores to one event for each gesture."""

import math
import uuid
from collections import deque
from typing import Protocol

import numpy as np

from handcue.streaming.core.frames import Floats
from handcue.streaming.core.recognition_options import DEFAULT_OPTIONS, RecognitionOptions
from handcue.streaming.inference.bundle import Manifest
from handcue.streaming.protocol.messages import ClipPrediction, Gesture, Position
from handcue.streaming.recognition.frame_result import StepOutput as StepOutput

# After an event, the probability that a gesture has just ended must fall below this before another can fire.
REARM_THRESHOLD = 0.25
# The time for which positions are kept, to look up where a gesture started.
POSITION_HISTORY_S = 8


class ClassNames(Protocol):
    @property
    def labels(self) -> tuple[str, ...]: ...

    @property
    def variants(self) -> tuple[str, ...]: ...


def select_top_class(classes: Floats, names: ClassNames) -> ClipPrediction:
    """Return the most probable label in `classes` (labels, variants), and its most probable variant."""
    labels = classes.sum(1)
    label = labels.argmax()
    variant = classes[label].argmax()
    return ClipPrediction(label=names.labels[label], variant=names.variants[variant], confidence=min(labels[label], 1))


class GestureDecoder:
    """Fires when one label's confidence has reached its threshold for `manifest.decoder.steps` consecutive steps."""

    def __init__(self, manifest: Manifest, start_s: float, options: RecognitionOptions = DEFAULT_OPTIONS) -> None:
        self._manifest, self._start_s = manifest, start_s
        self._label, self._step_count = "", 0
        self._is_armed, self._earliest_start_s = True, -math.inf
        self._positions: deque[tuple[float, Position]] = deque(maxlen=round(POSITION_HISTORY_S * manifest.step_rate_hz))
        self.configure(options)

    def configure(self, options: RecognitionOptions) -> None:
        """Apply the thresholds and active labels of `options`. A gesture in progress continues."""
        settings, labels = self._manifest.decoder, self._manifest.labels
        self._thresholds = {
            label: options.get_threshold(label) or settings.label_thresholds.get(label, settings.threshold)
            for label in labels
            if options.labels is None or label in options.labels
        }
        self._min_threshold = min(self._thresholds.values(), default=math.inf)
        # The probabilities are not renormalized, or an inactive gesture would fire the most similar active one.
        self._active_mask = np.array([[label in self._thresholds] for label in labels], np.float32)

    def decode_step(self, step: StepOutput) -> list[Gesture]:
        scores = step.scores
        self._positions.append((step.time_s, step.position_m))
        self._is_armed |= scores.ended < REARM_THRESHOLD
        top_class = None
        if self._is_armed and scores.ended >= self._min_threshold:
            top_class = select_top_class(scores.classes * self._active_mask, self._manifest)
        if not top_class or top_class.confidence * scores.ended < self._thresholds.get(top_class.label, math.inf):
            self._step_count = 0
            return []
        self._step_count = self._step_count + 1 if top_class.label == self._label else 1
        self._label = top_class.label
        start_s = min(max(step.time_s - scores.started_ago_s, self._start_s), step.time_s)
        # A gesture can appear to end twice, as a swipe does at its far end and again after its return.
        if self._step_count < self._manifest.decoder.steps or start_s < self._earliest_start_s:
            return []
        self._is_armed, self._earliest_start_s = False, (start_s + step.time_s) / 2
        gesture = Gesture(
            id=uuid.uuid4().hex,
            label=top_class.label,
            variant=top_class.variant,
            confidence=top_class.confidence * scores.ended,
            position_m=step.position_m,
            start=start_s,
            end=max(step.time_s - max(scores.ended_ago_s, 0), start_s),
            time=step.time_s,
            sequence=step.sequence,
            hand_id=step.hand.hand_id,
            start_position_m=min(self._positions, key=lambda entry: abs(entry[0] - start_s))[1],
        )
        return [gesture]

    def close(self, time_s: float, sequence: int) -> list[Gesture]:
        """Discard the gesture in progress: half of an X resembles a swipe."""
        return []
