from types import SimpleNamespace

import pytest
from PIL import Image

from handcue.models.data.samples import UNSCORED, GestureAnnotation
from handcue.models.evaluation.confusion_plot import plot_confusion
from handcue.models.evaluation.event_metrics import (
    SequenceResult,
    compute_edit_distance,
    list_confusions,
    score_recordings,
    score_scenes,
    score_spans,
)


def make_events(*rows):
    return [SimpleNamespace(label=label, time=time) for label, time in rows]


def make_annotations(*rows):
    return [GestureAnnotation(*row) for row in rows]


def test_scene_score_counts_only_first_timely_event_with_correct_label():
    annotations = make_annotations(("tap", 1, 2), ("grab", 4, 5), ("pinch", 7, 8), ("shake", 10, 11))
    events = make_events(("tap", 2.1), ("tap", 2.3), ("pinch", 5.1), ("pinch", 8.8), ("shake", 11.3))
    score = score_scenes([SequenceResult(annotations, events, 12), SequenceResult([], make_events(("tap", 3)), 120)])
    assert dict(score) == pytest.approx(
        {
            "gestures": 4,
            "detection_rate": 0.5,
            "false_per_gesture": 0.75,
            "idle_minutes": 2,
            "false_per_idle_minute": 0.5,
            "median_delay_s": 0.2,
            "levenshtein_accuracy": 0.5,
        }
    )


def test_recording_score_separates_wrong_false_and_unscored_events():
    annotations = make_annotations(("tap", 1, 2.3), ("grab", 10, 11.3), (UNSCORED, 20, 21.3))
    events = make_events(("tap", 2.4), ("tap", 2.8), ("pinch", 11), ("shake", 21), ("tap", 50))
    score = score_recordings([SequenceResult(annotations, events, 126)])
    assert (score.gestures, score.detection_rate, score.wrong_per_gesture) == (2, 0.5, 1)
    assert (score.non_gesture_minutes, score.false_per_minute) == pytest.approx((2, 0.5))


def test_missed_gesture_does_not_take_event_of_next_gesture():
    result = SequenceResult(make_annotations(("grab", 1, 2), ("tap", 2.1, 2.5)), make_events(("tap", 2.6)), 5)
    assert list_confusions([result]) == [("grab", None), ("tap", "tap")]


def test_confusions_include_missed_gestures_and_false_events():
    result = SequenceResult(
        make_annotations(("tap", 1, 2), ("grab", 4, 5)), make_events(("pinch", 2.1), ("tap", 9)), 10
    )
    assert list_confusions([result]) == [("tap", "pinch"), ("grab", None), (None, "tap")]


def test_confusion_plot_depends_on_pairs(tmp_path):
    for name, recognized in ("correct", "tap"), ("missed", None):
        plot_confusion([("tap", recognized)], ["tap"], tmp_path / f"{name}.png")
    with Image.open(tmp_path / "correct.png") as correct, Image.open(tmp_path / "missed.png") as missed:
        assert correct.tobytes() != missed.tobytes()


def test_span_counts_once_if_label_matches_and_overlap_exceeds_half():
    annotations = make_annotations(("tap", 1, 2), ("tap", 4, 5), ("grab", 7, 9), ("grab", 12, 11))
    spans = ("tap", 1.4, 3), ("tap", 1, 2), ("tap", 4.6, 5), ("tap", 7, 9), ("grab", 7, 8.1), ("grab", 10, 13)
    events = [SimpleNamespace(label=label, start=start, end=end) for label, start, end in spans]
    score = score_spans([SequenceResult(annotations, events, 15)])
    assert (score.span_detection_rate, score.span_false_per_gesture) == (0.5, (3 / 2 + 1 / 2) / 2)


@pytest.mark.parametrize(
    ("expected", "actual", "distance"), [("abc", "abc", 0), ("abc", "", 3), ("kitten", "sitting", 3)]
)
def test_edit_distance(expected, actual, distance):
    assert compute_edit_distance(expected, actual) == distance
