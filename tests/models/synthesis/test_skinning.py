import numpy as np
import pytest

from handcue.models.synthesis.joint_augmentation import vary_hand
from handcue.models.synthesis.skinning import SKIN_LAYOUT, build_skin, sample_skin
from handcue.streaming.simulation.body_model import HandPose, build_hand, extract_joints

JOINTS_M = extract_joints(*build_hand(HandPose(), np.zeros(3))).astype(np.float32)
JOINTS_M -= JOINTS_M[SKIN_LAYOUT.centre]


def test_sampled_points_lie_on_near_side_of_sphere():
    points_m = sample_skin(np.float32([[[0, 0, 0.5, 0.03] * 2]]), 100, 0)[0]
    assert np.linalg.norm(points_m - (0, 0, 0.5), axis=1) == pytest.approx(0.03, abs=1e-4)
    assert points_m[:, 2].max() <= 0.5
    assert len(np.unique(points_m, axis=0)) == 100


def test_skin_covers_every_joint():
    points_m = sample_skin(build_skin(JOINTS_M[None], np.random.default_rng(0)), 600, 0)[0]
    assert np.linalg.norm(JOINTS_M[:, None, :2] - points_m[:, :2], axis=2).min(1).max() < 0.006


def test_varied_hand_keeps_wrist_path():
    path_m = np.outer(np.linspace(0, 0.2, 10), (1, 0, 0)).astype(np.float32)
    shapes_m = np.tile(JOINTS_M, (10, 1, 1))
    varied_m, varied_path_m = vary_hand(shapes_m, path_m, np.arange(10) / 15, SKIN_LAYOUT, np.random.default_rng(2))
    np.testing.assert_allclose(varied_m[:, 0] + varied_path_m, shapes_m[:, 0] + path_m, atol=1e-6)
    assert np.abs(varied_m - shapes_m).max() > 0.005
