"""Selection of the decoder's settings on validation sequences."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Self

from handcue.models.data.samples import AnnotatedSequence, GestureAnnotation
from handcue.models.evaluation.event_metrics import SequenceResult, list_confusions
from handcue.models.evaluation.sequence_runner import prepare_input
from handcue.streaming.core.zone import DEFAULT_ZONE, Zone
from handcue.streaming.inference.bundle import DecoderSettings, Manifest
from handcue.streaming.recognition.frame_result import StepOutput
from handcue.streaming.recognition.gesture_decoder import GestureDecoder
from handcue.streaming.recognition.recognizer import Recognizer

THRESHOLDS, STEP_COUNTS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8), (1, 2, 3, 4)


@dataclass(frozen=True)
class RecordedSteps:
    """The model's outputs on one sequence, which can be decoded again with other settings."""

    tracks: Sequence[Sequence[StepOutput]]
    annotations: tuple[GestureAnnotation, ...]
    duration_s: float

    @classmethod
    def record(cls, recognizer: Recognizer, sequence: AnnotatedSequence, zone: Zone = DEFAULT_ZONE) -> Self:
        frames, annotations, duration_s = prepare_input(sequence, recognizer.manifest)
        tracks: dict[int, list[StepOutput]] = {}
        for result in recognizer.open_stream(zone).process_frames(frames):
            for step in result.predictions:
                tracks.setdefault(step.hand.hand_id, []).append(step)
        return cls(list(tracks.values()), annotations, duration_s)

    def decode(self, manifest: Manifest, settings: DecoderSettings) -> SequenceResult:
        manifest, events = manifest.model_copy(update={"decoder": settings}), []
        for steps in self.tracks:
            decoder = GestureDecoder(manifest, steps[0].time_s)
            events += [event for step in steps for event in decoder.decode_step(step)]
        return SequenceResult(self.annotations, sorted(events, key=lambda event: event.time), self.duration_s)


def count_errors(results: Iterable[SequenceResult]) -> int:
    """Return the number of missed gestures plus false events. A wrong label is one of each."""
    confusions = list_confusions(results)
    return sum(bool(performed) + bool(recognized) for performed, recognized in confusions if performed != recognized)


def tune_decoder(
    recognizer: Recognizer, sequences: Iterable[AnnotatedSequence], zone: Zone = DEFAULT_ZONE
) -> DecoderSettings:
    """Return the settings with the fewest errors, if they beat the model's current ones by more than chance."""
    recordings = [RecordedSteps.record(recognizer, sequence, zone) for sequence in sequences]
    current = recognizer.manifest.decoder

    @cache
    def count_errors_with(threshold: float, step_count: int) -> int:
        settings = current.model_copy(update={"threshold": threshold, "steps": step_count})
        return count_errors(recording.decode(recognizer.manifest, settings) for recording in recordings)

    # The nearest settings come first, so that a tie changes the least.
    grid = sorted(
        product(THRESHOLDS, STEP_COUNTS),
        key=lambda pair: 10 * abs(pair[0] - current.threshold) + abs(pair[1] - current.steps),
    )
    threshold, step_count = min(grid, key=lambda pair: count_errors_with(*pair))
    current_errors = count_errors_with(current.threshold, current.steps)
    if current_errors - count_errors_with(threshold, step_count) <= 2 + math.sqrt(current_errors):
        return current
    return current.model_copy(update={"threshold": threshold, "steps": step_count})
