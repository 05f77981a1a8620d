import numpy as np
import pytest

from handcue.models.data.samples import UNSCORED, GestureAnnotation, LabelSchema
from handcue.models.synthesis.keyframes import Keyframes
from handcue.models.synthesis.segment_sampler import Segment, SegmentSampler
from handcue.models.synthesis.sequence_generator import generate_recorded_sequence


def make_segment(times_s):
    """The hand moves along x only during its one gesture, from 10 to 11 s."""
    path_m = np.outer(np.clip(times_s - 10, 0, 1), (1, 0, 0)).astype(np.float32)
    shapes_m = np.broadcast_to(np.eye(3, dtype=np.float32), (len(times_s), 3, 3))
    return Segment(Keyframes(shapes_m, path_m, times_s, True), (GestureAnnotation("tap", 10, 11),))


@pytest.mark.parametrize(("start_s", "end_s", "labels"), [(9, 12, ["tap"]), (10.5, 12, [UNSCORED]), (2, 9, [])])
def test_cut_gesture_is_unscored(start_s, end_s, labels):
    annotations = make_segment(np.arange(0, 20, 0.02)).cut(start_s, end_s).annotations
    assert [annotation.label for annotation in annotations] == labels


def test_annotations_follow_speed_change_and_concatenation():
    sampler, gesture_count = SegmentSampler([make_segment(np.arange(8, 14, 0.02))]), 0
    for seed in range(10):
        sequence = generate_recorded_sequence(sampler, LabelSchema(("tap",)), 15, False, np.random.default_rng(seed))
        for gesture in (gesture for gesture in sequence.gestures if gesture.label == "tap"):
            start_m, end_m, later_m = sequence.sample_path(
                np.array([gesture.start_s, gesture.end_s, gesture.end_s + 0.1])
            )
            assert end_m[0] - start_m[0] > 0.5
            assert later_m[0] == pytest.approx(end_m[0], abs=0.05)
            gesture_count += 1
    assert gesture_count > 10


def test_segment_never_spans_long_gap():
    sampler = SegmentSampler([make_segment(np.r_[np.arange(0, 5, 0.02), np.arange(6, 12, 0.02)])])
    segments = [sampler.sample_segment(20, 0.5, np.random.default_rng(seed)) for seed in range(20)]
    assert max(np.diff(segment.keyframes.times_s).max() for segment in segments) < 0.05


def test_short_gap_is_untracked():
    sampler = SegmentSampler([make_segment(np.r_[np.arange(8, 10.4, 0.02), np.arange(10.7, 13, 0.02)])])
    sequence = generate_recorded_sequence(sampler, LabelSchema(("tap",)), 9, False, np.random.default_rng(0))
    gesture = sequence.gestures[0]
    times_s = np.interp([0.2, 0.55, 0.9], [0, 1], [gesture.start_s, gesture.end_s])
    assert sequence.is_tracked(times_s).tolist() == [True, False, True]
