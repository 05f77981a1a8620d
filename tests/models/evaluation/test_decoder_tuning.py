import copy
from dataclasses import replace

from handcue.models.data.samples import AnnotatedSequence, GestureAnnotation
from handcue.models.evaluation.decoder_tuning import tune_decoder
from handcue.streaming import Recognizer
from handcue.streaming.inference.bundle import DecoderSettings
from tests.support.frames import simulate_joint_swipe


def make_sequences(count):
    frames = tuple(simulate_joint_swipe(-1))
    sequence = AnnotatedSequence(frames, (GestureAnnotation("swipe_right", 0, frames[-1].time_s),), 0)
    return [replace(sequence, subject=subject) for subject in range(count)]


def load_with_settings(settings):
    recognizer = copy.copy(Recognizer.load("skeleton"))
    recognizer.manifest = recognizer.manifest.model_copy(update={"decoder": settings})
    return recognizer


def test_tuning_replaces_settings_that_miss_every_gesture():
    sequences = make_sequences(6)
    settings = tune_decoder(load_with_settings(DecoderSettings(steps=100)), sequences)
    events = load_with_settings(settings).recognize(sequences[0].frames).events
    assert [event.label for event in events] == ["swipe_right"]


def test_tuning_keeps_settings_if_gain_is_within_chance():
    settings = DecoderSettings(steps=100)
    assert tune_decoder(load_with_settings(settings), make_sequences(2)) == settings
