import numpy as np
import pytest
from scipy.spatial.distance import cdist

from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.tracking.point_sampling import sample_points

CLOUD_M = np.random.default_rng(0).uniform((-0.05, -0.08, 0.48), (0.05, 0.08, 0.52), (200, 3)).astype(np.float32)


def sample_cloud(cloud_m, point_count=20, region="hand"):
    return sample_points(cloud_m.astype(np.float32), Preprocessing(points=point_count, region=region))


def test_each_sample_is_farthest_from_the_earlier_samples():
    hand = sample_cloud(CLOUD_M)
    centred_m = CLOUD_M - CLOUD_M.mean(0)
    for index in range(1, 20):
        expected_m = centred_m[cdist(centred_m, hand.points_m[:index]).min(1).argmax()]
        assert hand.points_m[index] == pytest.approx(expected_m, abs=1e-5)


def test_background_behind_a_hand_is_cropped():
    background_m = CLOUD_M[:90] + np.array([0, 0, 0.3])
    np.testing.assert_allclose(
        sample_cloud(np.vstack([background_m, CLOUD_M])).points_m, sample_cloud(CLOUD_M).points_m
    )


@pytest.mark.parametrize("region", ["hand", "body"])
@pytest.mark.parametrize("point", [(0, 0, 0), (np.nan, 0, 0.5), (np.inf, 0, 0.5), (0, 0, 1000), (1000, 0, 0.5)])
def test_invalid_or_stray_point_is_ignored(point, region):
    hand = sample_cloud(np.vstack([point, CLOUD_M]), region=region)
    np.testing.assert_allclose(hand.points_m, sample_cloud(CLOUD_M, region=region).points_m)


def test_small_cloud_is_repeated():
    assert len(np.unique(sample_cloud(CLOUD_M[:10], 64).points_m, axis=0)) == 10


@pytest.mark.parametrize("point_count", [0, 3])
def test_too_few_points_are_no_hand(point_count):
    assert sample_cloud(CLOUD_M[:point_count]) is None
