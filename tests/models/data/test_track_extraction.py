import numpy as np

from handcue.models.data.track_extraction import extract_tracks
from handcue.streaming import Zone
from handcue.streaming.core.preprocessing_config import Preprocessing
from tests.support.frames import simulate_frames, simulate_joint_swipe


def test_gap_that_resets_serving_splits_the_track():
    frames = simulate_joint_swipe(1)
    del frames[60:72], frames[20:25]
    first, second = extract_tracks(frames, Preprocessing(points=22, layout="shrec22"))
    assert [frame.sequence for frame in (*first, *second)] == [frame.sequence for frame in frames]
    assert second[0].sequence == 72


def test_track_has_the_positions_that_serving_sees(recognizer):
    frames, zone = simulate_frames("tap", fps=15), Zone(tilt=20)
    (track,) = extract_tracks(frames, recognizer.manifest.preprocessing, zone)
    results = map(recognizer.open_stream(zone).process_frame, frames)
    expected_m = [hand.dense_points_m + hand.centre_m for result in results for hand in result.tracks]
    np.testing.assert_array_equal(np.concatenate([frame.points_m for frame in track]), np.concatenate(expected_m))
