import numpy as np
import pytest

from handcue.streaming.core.landmarks import deproject_landmarks, project_joints

LANDMARKS = np.random.default_rng(0).uniform((0.55, 0.3, -0.05), (0.7, 0.5, 0.05), (21, 3)).astype(np.float32)
LANDMARKS[:, 2] -= LANDMARKS[0, 2]


def test_projection_inverts_deprojection():
    joints_m = deproject_landmarks(LANDMARKS, (640, 480))
    np.testing.assert_allclose(project_joints(joints_m, (640, 480)), LANDMARKS, atol=1e-5)


def test_joints_do_not_depend_on_resolution():
    expected_m = deproject_landmarks(LANDMARKS, (640, 480))
    np.testing.assert_allclose(deproject_landmarks(LANDMARKS, (1280, 960)), expected_m, atol=1e-6)


def test_half_the_apparent_size_is_twice_the_distance():
    near_m, far_m = deproject_landmarks([LANDMARKS, LANDMARKS / 2], (640, 480))
    assert far_m[9, 2] == pytest.approx(2 * near_m[9, 2])
    np.testing.assert_allclose(far_m - far_m[9], near_m - near_m[9], atol=1e-6)


@pytest.mark.parametrize("value", [np.nan, 0])
def test_missing_hand_is_nan(value):
    assert np.isnan(deproject_landmarks(np.full((21, 3), value), (640, 480))).all()
