"""Metrics of gesture events on continuous sequences."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from handcue.models.data.samples import UNSCORED, GestureAnnotation
from handcue.streaming.protocol.messages import Gesture

# An event belongs to a gesture from the gesture's start until this long after its end.
MAX_DELAY_S = 0.7
# The performed label and the recognized one, with None for no gesture.
Confusion = tuple[str | None, str | None]


@dataclass(frozen=True)
class SequenceResult:
    annotations: Sequence[GestureAnnotation]
    events: Sequence[Gesture]
    duration_s: float

    @property
    def scored_annotations(self) -> list[GestureAnnotation]:
        return [annotation for annotation in self.annotations if annotation.label != UNSCORED]


class SceneScore(BaseModel, frozen=True):
    """For scenes that hold either gestures or none. Every event but a gesture's first correct one is false."""

    gestures: int
    detection_rate: float
    false_per_gesture: float
    idle_minutes: float
    false_per_idle_minute: float | None
    median_delay_s: float | None
    levenshtein_accuracy: float


class RecordingScore(BaseModel, frozen=True):
    """For recordings that mix gestures and non-gesture motion. Events in UNSCORED intervals are ignored."""

    gestures: int
    detection_rate: float | None
    wrong_per_gesture: float | None
    """The events during a gesture that have another label or repeat it."""
    non_gesture_minutes: float
    false_per_minute: float | None
    """The events during non-gesture motion."""
    median_delay_s: float | None
    levenshtein_accuracy: float | None


class SpanScore(BaseModel, frozen=True):
    """SHREC'21's protocol: an event detects a gesture, once, if it has its label and overlaps over half of it.

    Every other event is false. Both rates are for each true gesture, averaged over the labels.
    """

    span_detection_rate: float
    span_false_per_gesture: float


def match_events(result: SequenceResult) -> Iterator[tuple[GestureAnnotation | None, Gesture | None]]:
    """Yield each scored gesture with its event or None, and then each remaining event with None."""
    annotations, unmatched = result.scored_annotations, list(result.events)
    matches: dict[int, Gesture] = {}
    # Correct labels are matched first, since the intervals of successive gestures can overlap.
    for needs_label in (True, False):
        for index, annotation in enumerate(annotations):
            events = (event for event in unmatched if event.label == annotation.label or not needs_label)
            if index not in matches and (match := next((one for one in events if _is_during(one, [annotation])), None)):
                unmatched.remove(match)
                matches[index] = match
    yield from ((annotation, matches.get(index)) for index, annotation in enumerate(annotations))
    unscored = [annotation for annotation in result.annotations if annotation.label == UNSCORED]
    yield from ((None, event) for event in unmatched if not _is_during(event, unscored))


def list_confusions(results: Iterable[SequenceResult]) -> list[Confusion]:
    return [
        (annotation.label if annotation else None, event.label if event else None)
        for result in results
        for annotation, event in match_events(result)
    ]


def score_scenes(results: Sequence[SequenceResult]) -> SceneScore:
    active = [result for result in results if result.annotations]
    idle = [result for result in results if not result.annotations]
    gesture_count, delays_s = sum(len(result.annotations) for result in active), _list_delays(active)
    idle_minutes = sum(result.duration_s for result in idle) / 60
    return SceneScore(
        gestures=gesture_count,
        detection_rate=len(delays_s) / gesture_count,
        false_per_gesture=(sum(len(result.events) for result in active) - len(delays_s)) / gesture_count,
        idle_minutes=idle_minutes,
        false_per_idle_minute=sum(len(result.events) for result in idle) / idle_minutes if idle else None,
        median_delay_s=float(np.median(delays_s)) if delays_s else None,
        levenshtein_accuracy=1 - sum(map(_count_edits, active)) / gesture_count,
    )


def score_recordings(results: Sequence[SequenceResult]) -> RecordingScore:
    gesture_count, delays_s = sum(len(result.scored_annotations) for result in results), _list_delays(results)
    event_count = sum(label is not None for _, label in list_confusions(results))
    false_count = sum(not _is_during(event, result.annotations) for result in results for event in result.events)
    minutes = sum(result.duration_s - _measure_gesture_time(result.annotations) for result in results) / 60
    return RecordingScore(
        gestures=gesture_count,
        detection_rate=len(delays_s) / gesture_count if gesture_count else None,
        wrong_per_gesture=(event_count - false_count - len(delays_s)) / gesture_count if gesture_count else None,
        non_gesture_minutes=max(minutes, 0),
        false_per_minute=false_count / minutes if minutes > 0 else None,
        median_delay_s=float(np.median(delays_s)) if delays_s else None,
        levenshtein_accuracy=1 - sum(map(_count_edits, results)) / gesture_count if gesture_count else None,
    )


def score_spans(results: Iterable[SequenceResult]) -> SpanScore:
    true_counts, detected_counts, event_counts = Counter[str](), Counter[str](), Counter[str]()
    for result in results:
        unmatched = list(result.events)
        event_counts.update(event.label for event in unmatched)
        for annotation in result.scored_annotations:
            true_counts[annotation.label] += 1
            if match := next((event for event in unmatched if _covers_half(event, annotation)), None):
                unmatched.remove(match)
                detected_counts[annotation.label] += 1
    detected, events = (
        float(np.mean([counts[label] / count for label, count in true_counts.items()]))
        for counts in (detected_counts, event_counts)
    )
    return SpanScore(span_detection_rate=detected, span_false_per_gesture=events - detected)


def compute_edit_distance(expected: Sequence[str], actual: Sequence[str]) -> int:
    row = list(range(len(actual) + 1))
    for row_index, expected_label in enumerate(expected, 1):
        previous_row, row = row, [row_index]
        for column, actual_label in enumerate(actual, 1):
            substitution = previous_row[column - 1] + (expected_label != actual_label)
            row.append(min(previous_row[column] + 1, row[column - 1] + 1, substitution))
    return row[-1]


def _count_edits(result: SequenceResult) -> int:
    events = sorted((event for _, event in match_events(result) if event), key=lambda event: event.time)
    return compute_edit_distance([one.label for one in result.scored_annotations], [event.label for event in events])


def _list_delays(results: Iterable[SequenceResult]) -> list[float]:
    """Return the seconds from each detected gesture's end to its event."""
    return [
        event.time - annotation.end_s
        for result in results
        for annotation, event in match_events(result)
        if annotation and event and annotation.label == event.label
    ]


def _measure_gesture_time(annotations: Iterable[GestureAnnotation]) -> float:
    """Return the seconds in which an event belongs to any of `annotations`."""
    total_s, covered_until_s = 0.0, -np.inf
    for start_s, end_s in sorted((one.start_s, one.end_s + MAX_DELAY_S) for one in annotations):
        total_s += max(end_s - max(start_s, covered_until_s), 0)
        covered_until_s = max(covered_until_s, end_s)
    return total_s


def _is_during(event: Gesture, annotations: Iterable[GestureAnnotation]) -> bool:
    return any(annotation.start_s <= event.time <= annotation.end_s + MAX_DELAY_S for annotation in annotations)


def _covers_half(event: Gesture, annotation: GestureAnnotation) -> bool:
    overlap_s = min(event.end, annotation.end_s) - max(event.start, annotation.start_s)
    return event.label == annotation.label and overlap_s > abs(annotation.end_s - annotation.start_s) / 2
