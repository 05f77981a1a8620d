import numpy as np
import pytest

from handcue.models.data.samples import AnnotatedSequence, DatasetSplit, GestureAnnotation
from handcue.models.datasets.shrec17 import LABEL_SCHEMA, SHREC17
from handcue.models.synthesis.skinning import SKIN_LAYOUT
from handcue.models.training.recipe import Recipe
from handcue.models.training.stream_dataset import StreamDataset
from handcue.streaming.core.preprocessing_config import Preprocessing
from tests.support.frames import simulate_joint_swipe

POINTS = Preprocessing(points=16)
RECIPE = Recipe(steps=32)


@pytest.fixture(scope="module")
def split(toy_shrec):
    return SHREC17.read(toy_shrec, "train")


def get_points(split, seed=0, epoch=0, index=3):
    dataset = StreamDataset(split, LABEL_SCHEMA, POINTS, RECIPE, seed)
    dataset.epoch = epoch
    return dataset[index].points_m


def test_stream_is_reproducible(split):
    np.testing.assert_array_equal(get_points(split), get_points(split))


@pytest.mark.parametrize("name", ["seed", "epoch", "index"])
def test_stream_depends_on_key(split, name):
    assert not np.array_equal(get_points(split, **{name: 1}), get_points(split))


def test_labels_follow_direction_under_mirroring(split):
    dataset, checked_labels = StreamDataset(split, LABEL_SCHEMA, POINTS, RECIPE, 0), set()
    for _, motion, targets, _ in map(dataset.__getitem__, range(40)):
        if targets.class_weights[1] > 0:  # The stream starts with a gesture, so its first steps are the stroke.
            label = LABEL_SCHEMA.labels[targets.classes[1] // 2]
            assert label == ("swipe_right" if motion[1:5, 0].mean() < 0 else "swipe_left")
            checked_labels.add(label)
    assert len(checked_labels) == 2


def test_depth_model_receives_gestures_of_joint_recordings(split):
    recording = AnnotatedSequence(tuple(simulate_joint_swipe(-1)), (GestureAnnotation("swipe_v", 0.8, 2.2),), 0)
    assert recording.frames[0].layout == SKIN_LAYOUT
    recipe = Recipe(steps=64, motion_datasets=("shrec21",))
    with_motion = split + DatasetSplit(auxiliary=(DatasetSplit(sequences=(recording,)),))
    streams = map(StreamDataset(with_motion, LABEL_SCHEMA, POINTS, recipe, 0).__getitem__, range(20))
    skinned = [stream for stream in streams if LABEL_SCHEMA.labels.index("swipe_v") in stream.targets.pulse_labels]
    assert skinned
    for stream in skinned:
        assert stream.points_m.shape == (64, 16, 3)
        assert 0.01 < stream.points_m.std() < 0.08


def test_non_gesture_recordings_alone_give_idle_streams():
    split = DatasetSplit(sequences=(AnnotatedSequence(tuple(simulate_joint_swipe(1)), (), 0),))
    preprocessing = Preprocessing(points=SKIN_LAYOUT.joints, layout=SKIN_LAYOUT)
    assert StreamDataset(split, LABEL_SCHEMA, preprocessing, Recipe(epoch_streams=1), 0)[0].targets.idle[15:].all()
