import numpy as np
from scipy.spatial.transform import Rotation

from handcue.streaming.poses.features import compute_joint_features, rasterize_points

CENTRE_M = np.float32([0, 0, 0.6])
POINTS_M = np.random.default_rng(0).normal(0, 0.03, (200, 3)).astype(np.float32)


def test_joint_features_ignore_size_position_and_handedness():
    transformed_m = POINTS_M[:20] * np.float32([-0.7, 0.7, 0.7]) + CENTRE_M
    expected = compute_joint_features(POINTS_M[:20], False)
    np.testing.assert_allclose(compute_joint_features(transformed_m, False), expected, atol=1e-4)


def test_image_is_independent_of_direction_from_camera():
    rotation = Rotation.from_euler("xy", (20, -35), degrees=True).as_matrix().astype(np.float32)
    image = rasterize_points(POINTS_M @ rotation.T, rotation @ CENTRE_M)
    np.testing.assert_allclose(image, rasterize_points(POINTS_M, CENTRE_M), atol=1e-3)


def test_image_is_independent_of_point_count():
    image = rasterize_points(np.tile(POINTS_M, (3, 1)), CENTRE_M)
    np.testing.assert_allclose(image, rasterize_points(POINTS_M, CENTRE_M), atol=1e-4)


def test_image_ignores_distant_and_nan_points():
    outliers_m = np.float32([(5, 0, 0), (0, -0.13, 0), (np.nan, 0, 0), (0, 0, np.inf)])
    image = rasterize_points(np.concatenate([POINTS_M, outliers_m]), CENTRE_M)
    np.testing.assert_array_equal(image, rasterize_points(POINTS_M, CENTRE_M))
