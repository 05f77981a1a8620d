from dataclasses import replace

import numpy as np
import pytest

from benchmarks.tracking_scenes import create_grab_scene
from handcue.streaming import PointsFrame
from handcue.streaming.recognition.pointer_filter import PointerFilter

CLOUD_M = np.random.default_rng(0).normal(0, 0.025, (100, 3)).astype(np.float32)


def filter_path(path_m, region_m=None):
    pointer_filter = PointerFilter(region_m, 1)
    return np.array(
        [pointer_filter.update_position(centre_m, CLOUD_M, index / 15) for index, centre_m in enumerate(path_m)]
    )


def create_still_frames(count):
    return [PointsFrame(CLOUD_M + np.array([0, 0, 0.5]), index / 15) for index in range(count)]


def get_actions(events):
    return [event.action for event in events if event.type == "pointer"]


@pytest.fixture(scope="module")
def grab_frames():
    return list(create_grab_scene(closing_s=0.5, rest_s=1).generate_frames(seed=0))


def test_pointer_rests_under_noise():
    positions = filter_path(np.random.default_rng(0).normal((0, 0, 0.5), 0.001, (100, 3)))[10:]
    assert np.abs(positions - positions.mean(0)).max() < 0.004


def test_pointer_follows_the_performer_within_two_percent():
    positions = filter_path(np.linspace((0, 0, 0.5), (-0.16, -0.06, 0.5), 10))
    assert positions[-1] == pytest.approx((0.9, 0.3), abs=0.02)


def test_swipe_is_not_shortened_by_a_change_of_hand_shape():
    pointer_filter = PointerFilter(None, 1)
    for index, share in enumerate([0] * 10 + [*np.linspace(0, 1, 8)]):
        _, y = pointer_filter.update_position((0, -0.12 * share, 0.5), CLOUD_M * (1 - 0.4 * share), index / 15)
    assert y == pytest.approx(0.1, abs=0.03)


def test_default_region_follows_a_hand_past_its_edge():
    positions = filter_path([(-x, 0, 0.5) for x in (*np.linspace(0, 0.6, 10), *[0.36] * 9)])
    assert (positions[9, 0], positions[-1, 0]) == pytest.approx((1, 0.5), abs=0.02)


def test_fixed_region_maps_absolute_positions():
    assert filter_path([(0.15, 0.05, 0.5)], (0.1, 0, 0.5, 0.25))[0] == pytest.approx((0.4, 0.7))


def test_pointer_does_not_move_when_the_fingers_close(recognizer, grab_frames):
    messages = recognizer.recognize(grab_frames, hands=True).hands
    positions = np.array([hand.pointer for message in messages if message.type == "hands" for hand in message.hands])
    assert np.ptp(positions[10:], axis=0).max() < 0.02


def test_closing_and_opening_press_and_release(recognizer, grab_frames):
    assert get_actions(recognizer.recognize(grab_frames, hands=True).hands) == ["down", "up"]


@pytest.mark.parametrize("cause", ["reset", "lost hand", "hands off"])
def test_press_is_cancelled(recognizer, grab_frames, cause):
    stream = recognizer.open_stream(hands=True)
    events = [event for frame in grab_frames[:33] for event in stream.process_frame(frame).events]
    if cause == "reset":
        events += stream.reset().events
    elif cause == "hands off":
        stream.configure(hands=False)
        events += stream.process_frame(grab_frames[33]).events
    else:
        blank_frames = [replace(frame, depth=np.zeros_like(frame.depth)) for frame in grab_frames[33:40]]
        events += [event for frame in blank_frames for event in stream.process_frame(frame).events]
    assert get_actions(events) == ["down", "cancel"]


def test_dwell_clicks_once_with_rising_progress(recognizer):
    messages = recognizer.recognize(create_still_frames(50), hands=True, select="dwell").hands
    progress = [message.hands[0].progress for message in messages[:15]]
    assert progress == pytest.approx(np.arange(15) / 15)
    assert get_actions(messages) == ["down", "up"]


def test_disengaged_hand_does_not_press(recognizer):
    messages = recognizer.recognize(create_still_frames(30), hands=True, select="dwell", wake="shake").hands
    assert (get_actions(messages), messages[20].hands[0].engaged) == ([], False)
