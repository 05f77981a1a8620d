"""Per-label results of held-out recordings through the decoder, and the thresholds that they suggest."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from handcue.models.evaluation.decoder_tuning import RecordedSteps
from handcue.models.evaluation.event_metrics import Confusion, list_confusions
from handcue.streaming.inference.bundle import DecoderSettings, Manifest

# In order of preference. Other people's gestures score lower than held-out takes, so a tie selects a low threshold.
CANDIDATE_THRESHOLDS = (0.4, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class LabelResult:
    performed_count: int
    detected_count: int
    false_count: int
    """The events with this label during non-gesture motion or another gesture, and repeated events."""
    confused_with: str | None
    """The other label that its gestures were most often recognized as."""


def summarize_labels(confusions: Iterable[Confusion], labels: Sequence[str]) -> dict[str, LabelResult]:
    """Return the results of each of `labels` that was performed or recognized."""
    counts, results = Counter(confusions), {}
    for label in labels:
        recognized_as = Counter({actual: count for (expected, actual), count in counts.items() if expected == label})
        false_count = sum(count for (expected, actual), count in counts.items() if expected != label == actual)
        other_labels = [other for other, _ in recognized_as.most_common() if other not in (None, label)]
        if recognized_as or false_count:
            confused_with = next(iter(other_labels), None)
            results[label] = LabelResult(recognized_as.total(), recognized_as[label], false_count, confused_with)
    return results


def tune_label_thresholds(
    recordings: Sequence[RecordedSteps], manifest: Manifest, labels: Sequence[str]
) -> DecoderSettings:
    """Return the manifest's decoder with the threshold of fewest missed and false events for each of `labels`.

    Labels seldom compete at the same step, so one decoding pass for each candidate serves all of them.
    """

    def apply_thresholds(thresholds: dict[str, float]) -> DecoderSettings:
        return manifest.decoder.model_copy(update={"label_thresholds": manifest.decoder.label_thresholds | thresholds})

    error_counts: dict[str, dict[float, int]] = {label: {} for label in labels}
    for threshold in CANDIDATE_THRESHOLDS:
        settings = apply_thresholds(dict.fromkeys(labels, threshold))
        confusions = list_confusions(recording.decode(manifest, settings) for recording in recordings)
        for label in labels:
            error_counts[label][threshold] = sum(
                (expected == label) != (actual == label) for expected, actual in confusions
            )
    return apply_thresholds({label: min(counts, key=counts.__getitem__) for label, counts in error_counts.items()})
