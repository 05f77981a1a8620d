"""The training targets for each step of a stream.

A gesture should cause exactly one pulse of the network's `ended` output. Its onset is latent: the targets give a
window of permitted onsets with a prior that favours early ones, and the loss sums over them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handcue.models.data.samples import UNSCORED, GestureAnnotation, LabelSchema
from handcue.models.synthesis.keyframes import Doubles
from handcue.streaming.core.frames import Floats

# A pulse lasts PULSE_STEPS. The RISE_STEPS before it and the FALL_STEPS after it have no loss.
RISE_STEPS, PULSE_STEPS, FALL_STEPS = 1, 4, 2
# Two pulses are separated by at least one step at which the output must be low, so that the decoder rearms.
MIN_ONSET_INTERVAL_STEPS = RISE_STEPS + PULSE_STEPS + FALL_STEPS + 1
MAX_ONSET_DELAY_S = 0.35
# The decrease of an onset's log prior for each second that it is later.
LATENESS_PENALTY_PER_S = 1.5
# How long after a gesture's end its class remains the target.
CLASS_HOLD_S = 0.7


class Targets(NamedTuple):
    """Each field has one row for each step."""

    classes: NDArray[np.int64]
    class_weights: Floats
    """Rises from 0 at a gesture's start to 1 at its end, and stays for CLASS_HOLD_S. It is 0 in a loose interval."""
    has_variant: Floats
    ended: Floats
    """1 for CLASS_HOLD_S after a gesture's end, unless its interval is loose."""
    idle: Floats
    """1 where the motion is known to be no gesture."""
    is_scored: Floats
    """0 where a pulse is neither right nor wrong."""
    onset_groups: NDArray[np.int64]
    """The 1-based index of the gesture whose pulse may start at this step, or 0."""
    onset_log_priors: Floats
    pulse_labels: NDArray[np.int64]
    """The label index of the gesture whose pulse may cover this step, or -1."""
    ago_s: Floats
    """The seconds (T, 2) since that gesture's start and end."""


def compute_targets(
    gestures: Iterable[GestureAnnotation],
    times_s: Doubles,
    label_schema: LabelSchema,
    early_firing: float,
    scored_from_s: float = 0,
) -> Targets:
    """Return the targets at `times_s`. A pulse may start in the last `early_firing` share of a gesture."""
    step_count = len(times_s)
    classes, onset_groups, pulse_labels = np.zeros((3, step_count), np.int64) - np.array([[0], [0], [1]])
    class_weights, has_variant, ended, onset_log_priors = np.zeros((4, step_count), np.float32)
    is_scored = (times_s >= scored_from_s).astype(np.float32)
    idle, ago_s = is_scored.copy(), np.zeros((step_count, 2), np.float32)
    windows: list[tuple[GestureAnnotation, int, int]] = []
    for gesture in sorted(gestures, key=lambda gesture: gesture.start_s):
        duration_s, since_end_s = gesture.end_s - gesture.start_s, times_s - gesture.end_s
        during = (times_s >= gesture.start_s) & (since_end_s < CLASS_HOLD_S)
        idle[during] = 0
        if gesture.label == UNSCORED or gesture.start_s < 0 or duration_s <= 0:
            is_scored[during] = 0
            continue
        if not gesture.is_loose:
            is_known_variant = gesture.variant in label_schema.variants
            variant = gesture.variant if is_known_variant else label_schema.variants[0]
            classes[during], has_variant[during] = (
                label_schema.get_class_index(gesture.label, variant),
                is_known_variant,
            )
            class_weights[during] = np.minimum(1 + since_end_s[during] / duration_s, 1) ** 2
            ended[during] = since_end_s[during] >= 0
        earliest_s = gesture.end_s - (0.9 if gesture.is_loose else early_firing) * duration_s
        first, stop = np.searchsorted(times_s, (earliest_s, gesture.end_s + MAX_ONSET_DELAY_S)).tolist()
        if windows:  # The pulses of successive gestures must not overlap.
            previous, previous_first, previous_last = windows[-1]
            previous_last = max(
                min(previous_last, first - MIN_ONSET_INTERVAL_STEPS), (previous_first + previous_last) // 2
            )
            windows[-1], first = (
                (previous, previous_first, previous_last),
                max(first, previous_last + MIN_ONSET_INTERVAL_STEPS),
            )
        if first < stop <= step_count - PULSE_STEPS:
            windows.append((gesture, first, stop - 1))
        else:
            is_scored[during & (times_s >= earliest_s)] = 0
    for group, (gesture, first, last) in enumerate(windows, 1):
        onsets, pulse = slice(first, last + 1), slice(first, last + PULSE_STEPS)
        log_priors = -LATENESS_PENALTY_PER_S * (times_s[onsets] - times_s[first])
        onset_groups[onsets], onset_log_priors[onsets] = group, log_priors
        pulse_labels[pulse] = label_schema.labels.index(gesture.label)
        ago_s[pulse] = (times_s[pulse, None] - (gesture.start_s, gesture.end_s)).clip(0)
    return Targets(
        classes, class_weights, has_variant, ended, idle, is_scored, onset_groups, onset_log_priors, pulse_labels, ago_s
    )
