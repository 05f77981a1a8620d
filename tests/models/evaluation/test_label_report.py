from types import SimpleNamespace

import numpy as np

from handcue.models.data.samples import GestureAnnotation
from handcue.models.evaluation.decoder_tuning import RecordedSteps
from handcue.models.evaluation.label_report import LabelResult, summarize_labels, tune_label_thresholds
from handcue.service.cli.fine_tune import list_advice
from handcue.streaming.inference.bundle import Bundle
from handcue.streaming.inference.runtime import Scores
from handcue.streaming.recognition.frame_result import StepOutput

MANIFEST = Bundle.open("skeleton").manifest


def record_pulse(label, confidence, *, is_performed):
    classes = np.zeros((len(MANIFEST.labels), len(MANIFEST.variants)), np.float32)
    classes[MANIFEST.labels.index(label), 0] = 1
    scores, hand = Scores(classes, confidence, 0.5, 0), SimpleNamespace(hand_id=1)
    steps = [StepOutput(scores, (0, 0, 0.5), 1 + index / 15, index, hand) for index in range(6)]
    return RecordedSteps([steps], (GestureAnnotation(label, 0.5, 1.0),) * is_performed, 2)


def test_each_label_gets_threshold_between_its_false_and_true_events():
    recordings = [
        record_pulse("tap", 0.95, is_performed=True),
        record_pulse("tap", 0.65, is_performed=False),
        record_pulse("grab", 0.35, is_performed=True),
    ]
    assert tune_label_thresholds(recordings, MANIFEST, ["tap", "grab"]).label_thresholds == {"tap": 0.7, "grab": 0.3}


def test_summary_counts_wrong_label_as_missed_and_as_false():
    confusions = [("a", "a"), ("a", None), ("a", "b"), (None, "b")]
    assert summarize_labels(confusions, ["a", "b", "c"]) == {
        "a": LabelResult(3, 1, 0, "b"),
        "b": LabelResult(0, 0, 2, None),
    }


def test_advice_is_given_only_for_weak_labels():
    assert list_advice("wave", LabelResult(2, 2, 0, None)) == []
    assert list_advice("wave", LabelResult(2, 0, 0, None))[0].startswith("wave never fired. Record ten more takes")
    assert "none/" in list_advice("wave", LabelResult(2, 2, 1, None))[0]
