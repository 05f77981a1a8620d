import numpy as np
import pytest

from handcue.models.data.samples import UNSCORED, GestureAnnotation, LabelSchema
from handcue.models.training.feature_replay import FeatureReplayModel
from handcue.models.training.feature_streams import NON_GESTURE, STEPS_AFTER, STEPS_BEFORE, FeatureStream
from handcue.models.training.targets import compute_targets

TIMES_S = np.arange(96) / 15
GESTURE_STEPS = slice(15, 31)


def create_stream(label, rng):
    """Feature 0 is 5 during `a` and -5 during `b`, feature 1 oscillates in non-gesture motion, and feature 2 is 9
    in an unscored interval."""
    features = rng.normal(0, 0.05, (96, 16)).astype(np.float32)
    features[GESTURE_STEPS, {"a": 0, "b": 0, UNSCORED: 2}[label]] += {"a": 5, "b": -5, UNSCORED: 9}[label]
    features[45:, 1] += 3 * np.sin(np.arange(51) / 2 + rng.uniform(0, 7))
    annotation = GestureAnnotation(label, TIMES_S[15], TIMES_S[30])
    return FeatureStream(features, compute_targets([annotation], TIMES_S, LabelSchema(("a", "b")), 0.5))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A model that has been saved and loaded."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("replay") / "rehearsal.npz"
    FeatureReplayModel.from_streams([create_stream(label, rng) for label in ("a", "b", UNSCORED) * 20]).save(path)
    return FeatureReplayModel.load(path)


@pytest.mark.parametrize(("class_index", "expected"), [(0, 5), (1, -5)])
def test_sampled_gesture_has_features_and_duration_of_its_class(model, class_index, expected):
    segment = model.sample_segment(class_index, np.random.default_rng(0))
    assert segment.step_count == 15
    assert segment.features[STEPS_BEFORE:-STEPS_AFTER, 0] == pytest.approx(expected, abs=0.6)


def test_sampled_non_gestures_keep_idle_motion_and_omit_unscored_motion(model):
    rng = np.random.default_rng(0)
    features = np.stack([model.sample_segment(NON_GESTURE, rng).features for _ in range(50)])
    assert features[..., 1].std() == pytest.approx(3 / np.sqrt(2), rel=0.15)
    assert np.corrcoef(features[:, 1:, 1].ravel(), features[:, :-1, 1].ravel())[0, 1] > 0.8
    assert np.abs(features[..., [0, 2]]).max() < 1


def test_mapping_classes_keeps_non_gesture_components(model):
    assert set(model.map_classes(np.array([3, 6])).classes) == {NON_GESTURE, 3, 6}


def test_version_1_file_is_read_in_its_own_unit(model, tmp_path):
    arrays = vars(model) | {"courses": np.rint(model.courses * 32).astype(np.int16)}
    np.savez(tmp_path / "rehearsal.npz", format_version=1, **arrays)
    np.testing.assert_allclose(FeatureReplayModel.load(tmp_path / "rehearsal.npz").courses, model.courses)
