import numpy as np
import pytest

from handcue.streaming.core.pose_labels import POSE_LABELS
from handcue.streaming.poses.classes import CLASS_COUNT, NO_POSE_INDEX
from handcue.streaming.poses.classifier import PoseScores
from handcue.streaming.poses.decoder import PoseDecoder


def decode_labels(labels, *, probability=0.95, speeds_m_s=0.0, rate_hz=15):
    """Return the (time, label) of each change, for one step for each of `labels`."""
    decoder, changes = PoseDecoder(), []
    positions_m = np.cumsum(np.broadcast_to(speeds_m_s, len(labels))) / rate_hz
    for step, (label, x_m) in enumerate(zip(labels, positions_m, strict=True)):
        probabilities = np.full(CLASS_COUNT, (1 - probability) / (CLASS_COUNT - 1), np.float32)
        probabilities[POSE_LABELS.index(label) if label else NO_POSE_INDEX] = probability
        if change := decoder.push(PoseScores(probabilities, 0), np.float32([x_m, 0, 0.5]), step / rate_hz):
            changes.append((step / rate_hz, change.label))
    return changes


def list_labels(changes):
    return [label for _, label in changes]


@pytest.mark.parametrize("rate_hz", [10, 15, 60])
def test_held_pose_starts_once_after_hold_duration(rate_hz):
    [(time_s, label)] = decode_labels(["ok"] * 2 * rate_hz, rate_hz=rate_hz)
    assert label == "ok"
    assert 0.3 <= time_s <= 0.4


def test_brief_shape_starts_no_pose():
    assert decode_labels([None] * 5 + ["ok"] * 4 + [None] * 10) == []


def test_uncertain_shape_starts_no_pose():
    assert decode_labels(["ok"] * 30, probability=0.4) == []


def test_moving_hand_starts_no_pose():
    assert decode_labels(["open_palm"] * 30, speeds_m_s=0.2) == []


def test_pose_persists_when_hand_starts_moving():
    assert list_labels(decode_labels(["fist"] * 30, speeds_m_s=[0] * 10 + [0.5] * 20)) == ["fist"]


def test_pose_persists_through_two_misclassified_steps():
    assert list_labels(decode_labels(["fist"] * 10 + ["point"] * 2 + ["fist"] * 10)) == ["fist"]


def test_pose_ends_soon_after_shape_ends():
    _, (time_s, label) = decode_labels(["fist"] * 15 + [None] * 15)
    assert label is None
    assert 1 < time_s <= 1.25


def test_new_pose_follows_end_of_previous_pose():
    assert list_labels(decode_labels(["fist"] * 15 + ["victory"] * 15)) == ["fist", None, "victory"]
