import numpy as np
import pytest

from handcue.models.poses.hand_shapes import HAND_SHAPES, sample_hands, sample_shape
from handcue.streaming.core.pose_labels import POSE_LABELS


@pytest.fixture(scope="module")
def hands():
    return sample_hands(2000, np.random.default_rng(0), 0.3)


def test_both_hands_are_sampled_equally(hands):
    assert np.mean(np.linalg.det(hands.rotations) > 0) == pytest.approx(0.5, abs=0.05)


def test_thumb_touches_index_fingertip_in_ok():
    shape = next(shape for shape in HAND_SHAPES if shape.label == "ok")
    joints_m = sample_shape(shape, 200, np.random.default_rng(0), 0).joints_m
    assert np.median(np.linalg.norm(joints_m[:, 4] - joints_m[:, 8], axis=1)) < 0.015


@pytest.mark.parametrize(("label", "y_sign"), [("thumb_up", -1), ("thumb_down", 1)])
def test_thumb_label_agrees_with_camera_y_axis(hands, label, y_sign):
    joints_m = hands.joints_m[hands.class_indices == POSE_LABELS.index(label)]
    assert set(np.sign(joints_m[:, 4, 1] - joints_m[:, 2, 1])) == {y_sign}


def test_open_palm_is_never_edge_on(hands):
    palm_normals = hands.rotations[hands.class_indices == POSE_LABELS.index("open_palm"), :, 2]
    assert np.abs(palm_normals[:, 2]).min() > 0.5
