"""The shipped depth models on simulated depth frames."""

from dataclasses import replace

import numpy as np
import pytest

from handcue.streaming import Camera, DepthFrame, Recognizer, Zone
from handcue.streaming.sources.simulated import GESTURES, SimulatedSource
from tests.support.frames import simulate_frames
from tests.support.messages import get_labels

LABELS = ["swipe_right", "rotate_clockwise"]


@pytest.fixture(scope="module")
def depth_frames():
    return simulate_frames(*LABELS, fps=15)


@pytest.mark.parametrize("model", ["default", "pss"])
def test_each_simulated_gesture_fires_once_within_its_interval(model):
    source = SimulatedSource(fps=15)
    events = Recognizer.load(model).recognize(source).events
    assert get_labels(events) == list(GESTURES)
    assert len({event.id for event in events}) == len(events)
    for event, performed in zip(events, source.performed, strict=True):
        assert event.start <= event.end <= event.time
        assert performed.start < event.time < performed.end + 0.7
        assert 0.4 < event.position_m[2] < 0.7
    start_errors_s = [event.start - performed.start for event, performed in zip(events, source.performed, strict=True)]
    assert np.median(np.abs(start_errors_s)) < 0.3
    assert np.abs(start_errors_s).max() < 1


@pytest.mark.parametrize("label", ["swipe_left", "tap", "grab"])
def test_six_repeats_fire_six_events(recognizer, label):
    assert get_labels(recognizer.recognize(simulate_frames(*[label] * 6, fps=15)).events) == [label] * 6


def test_still_hand_is_found_and_fires_nothing(recognizer):
    results = list(recognizer.open_stream().process_frames(simulate_frames(pause_s=30, fps=15)))
    assert {result.hand_state for result in results[:-1]} == {"found"}
    assert not [event for result in results for event in result.events]


@pytest.mark.parametrize("depth_mm", [0, 10, 600, 25_000, 65_535])
def test_uniform_frames_have_no_hand(recognizer, depth_frames, depth_mm):
    recognition = recognizer.recognize(
        replace(frame, depth=np.full_like(frame.depth, depth_mm)) for frame in depth_frames
    )
    assert (recognition.events, recognition.clip) == ([], None)


@pytest.mark.parametrize("depth_mm", [10, 25_000, 65_535])
def test_one_far_or_near_frame_changes_no_label(recognizer, depth_frames, depth_mm):
    frames = list(depth_frames)
    for index in 0, 20:
        frames[index] = replace(frames[index], depth=np.full_like(frames[index].depth, depth_mm))
    assert get_labels(recognizer.recognize(frames).events) == LABELS


@pytest.mark.parametrize("fps", [15, 25, 60, 90])
def test_frame_rate_changes_neither_labels_nor_step_rate(recognizer, fps):
    frames, stream = simulate_frames("swipe_v", "tap", fps=fps), recognizer.open_stream()
    assert get_labels(list(stream.play(frames))) == ["swipe_v", "tap"]
    assert stream.step_count / frames[-1].time_s == pytest.approx(15, abs=2)


@pytest.mark.parametrize(
    ("mirrored", "expected_labels"), [(True, LABELS), (False, ["swipe_left", "rotate_counterclockwise"])]
)
def test_flipped_image_needs_the_mirrored_flag(recognizer, depth_frames, mirrored, expected_labels):
    camera = depth_frames[0].camera.model_copy(update={"mirrored": mirrored})
    frames = [replace(frame, depth=frame.depth[:, ::-1], camera=camera) for frame in depth_frames]
    assert get_labels(recognizer.recognize(frames).events) == expected_labels


@pytest.mark.parametrize("rotate", [90, 180, 270])
def test_rotate_corrects_a_rotated_camera(recognizer, depth_frames, rotate):
    height, width = np.rot90(depth_frames[0].depth, rotate // 90).shape
    camera = Camera(width=width, height=height, intrinsics=(230, 230, width / 2, height / 2), depth_scale=0.001)
    frames = [DepthFrame(np.rot90(frame.depth, rotate // 90), camera, frame.time_s) for frame in depth_frames]
    assert get_labels(recognizer.recognize(frames, Zone(rotate=rotate)).events) == LABELS


@pytest.mark.parametrize(
    ("zone", "expected_state"),
    [
        (Zone(range_m=(0.1, 0.3)), "too_far"),
        (Zone(range_m=(0.8, 2)), "too_near"),
        (Zone(roi=(240, 0, 80, 240)), "lost"),
    ],
)
def test_hand_outside_the_zone_is_not_stepped(recognizer, depth_frames, zone, expected_state):
    stream = recognizer.open_stream(zone)
    states = [result.hand_state for result in stream.process_frames(depth_frames)]
    assert (states[0], stream.step_count) == (expected_state, 0)


def test_gesture_may_leave_the_zone_briefly(recognizer, depth_frames):
    assert get_labels(recognizer.recognize(depth_frames, Zone(roi=(110, 70, 100, 100))).events) == LABELS
