import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.data import default_collate

from handcue.models.data.samples import UNSCORED, GestureAnnotation, LabelSchema
from handcue.models.training.stream_loss import compute_pulse_loss
from handcue.models.training.targets import PULSE_STEPS, compute_targets

LABEL_SCHEMA = LabelSchema(("tap", "grab"))
TIMES_S = np.arange(100) / 10
TAP = GestureAnnotation("tap", 2, 3)


def compute_total_loss(gestures, pulse_onsets, label_index=0):
    """Return the summed loss of a confident network with a pulse at each step in `pulse_onsets`."""
    ended_logits, label_logits = torch.full((1, len(TIMES_S)), -15.0), torch.zeros(1, len(TIMES_S), 2)
    label_logits[..., label_index] = 15
    for onset in pulse_onsets:
        ended_logits[0, onset : onset + PULSE_STEPS] = 15
    targets = default_collate([compute_targets(gestures, TIMES_S, LABEL_SCHEMA, early_firing=0.5)])
    return compute_pulse_loss(ended_logits, label_logits, targets).item() * len(TIMES_S)


@pytest.mark.parametrize("onset", [25, 30, 33])
def test_one_pulse_in_onset_window_has_low_loss(onset):
    assert compute_total_loss([TAP], [onset]) < 4


@pytest.mark.parametrize("onsets", [[], [18], [38], [25, 33], [30, 70]])
def test_missing_mistimed_or_additional_pulse_has_high_loss(onsets):
    assert compute_total_loss([TAP], onsets) > 25


def test_pulse_with_wrong_label_has_high_loss():
    assert compute_total_loss([TAP], [30], label_index=1) > 25


def test_earlier_pulse_has_lower_loss():
    assert compute_total_loss([TAP], [27]) < compute_total_loss([TAP], [32])


def test_loose_interval_permits_early_pulse():
    assert compute_total_loss([GestureAnnotation("tap", 2, 6, is_loose=True)], [26]) < 4


@pytest.mark.parametrize("onsets", [[], [25]])
def test_unscored_interval_has_no_loss(onsets):
    assert compute_total_loss([GestureAnnotation(UNSCORED, 2, 3)], onsets) < 0.01


def test_quick_repetitions_need_one_pulse_each():
    taps = [GestureAnnotation("tap", start_s, start_s + 0.5) for start_s in (2, 3, 4)]
    assert compute_total_loss(taps, [24, 34, 44]) < 8 < 25 < compute_total_loss(taps, [24, 44])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(-1, 10), st.floats(0.05, 3), st.booleans()), max_size=20))
def test_loss_is_not_negative_for_overlapping_gestures(rows):
    gestures = [GestureAnnotation("tap", start, start + length, is_loose=is_loose) for start, length, is_loose in rows]
    targets = compute_targets(gestures, TIMES_S, LABEL_SCHEMA, early_firing=0.5)
    first_onsets = np.unique(targets.onset_groups, return_index=True)[1][1:]
    assert compute_total_loss(gestures, first_onsets) > -0.01
