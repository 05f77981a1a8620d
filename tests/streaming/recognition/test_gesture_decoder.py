import numpy as np
import pytest

from handcue.streaming.core.recognition_options import RecognitionOptions
from handcue.streaming.core.tracked_frame import TrackedHand
from handcue.streaming.inference.bundle import Bundle, DecoderSettings
from handcue.streaming.inference.runtime import Scores
from handcue.streaming.recognition.frame_result import StepOutput
from handcue.streaming.recognition.gesture_decoder import GestureDecoder

MANIFEST = Bundle.open("default").manifest.model_copy(update={"decoder": DecoderSettings(threshold=0.5, steps=2)})
HAND = TrackedHand(1, np.zeros((1, 3), np.float32), np.zeros(3, np.float32), np.zeros((1, 3), np.float32))


def make_steps(count=1, label="tap", end_probability=0.9, start_s=0):
    return [(label, end_probability, start_s)] * count


def decode_steps(steps, **options):
    """Return the label and time of each event for steps that are 0.1 s apart."""
    decoder, events = GestureDecoder(MANIFEST, 0, RecognitionOptions(**options)), []
    for index, (label, end_probability, start_s) in enumerate(steps):
        classes = np.zeros((len(MANIFEST.labels), 2), np.float32)
        classes[MANIFEST.labels.index(label)] = 0.3, 0.7
        scores = Scores(classes, end_probability, index / 10 - start_s, 0)
        events += decoder.decode_step(StepOutput(scores, (0, 0, 1), index / 10, index, HAND))
    return [(event.label, event.time) for event in events]


def test_decoder_fires_once_for_sustained_score():
    assert decode_steps(make_steps(end_probability=0.1) + make_steps(8)) == [("tap", 0.2)]


def test_decoder_resets_step_count_below_threshold():
    assert decode_steps(make_steps() + make_steps(end_probability=0.1) + make_steps()) == []


def test_decoder_resets_step_count_on_label_change():
    assert decode_steps(make_steps(label="tap") + make_steps(label="grab")) == []


@pytest.mark.parametrize(("second_start_s", "event_count"), [(0, 1), (0.6, 2)])
def test_second_pulse_fires_only_for_later_start(second_start_s, event_count):
    first = make_steps(4, end_probability=0.1) + make_steps(2)
    second = make_steps(4, end_probability=0.1, start_s=second_start_s) + make_steps(2, start_s=second_start_s)
    assert len(decode_steps(first + second)) == event_count


@pytest.mark.parametrize(("label", "event_count"), [("tap", 0), ("grab", 1)])
def test_threshold_applies_to_its_label_only(label, event_count):
    assert len(decode_steps(make_steps(3, label), threshold={"tap": 0.95})) == event_count


def test_inactive_label_fires_nothing():
    assert decode_steps(make_steps(3, "tap"), labels=("grab",)) == []
