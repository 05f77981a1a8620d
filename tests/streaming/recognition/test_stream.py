"""Several hands, options and engagement, on simulated joints."""

from dataclasses import replace

import numpy as np
import pytest

from handcue.streaming import LAYOUTS, InputError, JointsFrame, RecognitionOptions, Recognizer, Zone
from handcue.streaming.core.layout_conversion import convert_joints
from tests.support.frames import simulate_joint_swipe
from tests.support.messages import dump_without_ids, get_labels

LEFT, RIGHT = (np.array([frame.joints_m for frame in simulate_joint_swipe(direction)]) for direction in (1, -1))
REST = np.repeat(LEFT[:1], len(LEFT), axis=0)
MISSING = REST * np.nan
ASIDE_M = np.array([0.7, 0, 0])


@pytest.fixture(scope="module")
def skeleton():
    return Recognizer.load("skeleton")


def create_frames(*hands_m, layout_name="shrec22"):
    """Return frames at 30 fps, given the joints (T, J, 3) of each hand."""
    return [
        JointsFrame.from_hands(joints_m, index / 30, index, LAYOUTS[layout_name])
        for index, joints_m in enumerate(np.stack(hands_m, axis=1))
    ]


def recognize_labels(recognizer, *hands_m, **options):
    return get_labels(recognizer.recognize(create_frames(*hands_m), **options).events)


def test_each_hand_has_its_own_state_and_id(skeleton):
    events = skeleton.recognize(create_frames(RIGHT, LEFT + ASIDE_M + (0, 0, 0.1))).events
    assert {event.hand_id: event.label for event in events} == {1: "swipe_right", 2: "swipe_left"}


def test_second_hand_changes_no_event_of_the_first(skeleton):
    alone, accompanied = (
        skeleton.recognize(create_frames(*hands_m)).events for hands_m in ([RIGHT], [RIGHT, REST + 0.6])
    )
    assert dump_without_ids(accompanied) == dump_without_ids(alone) != []


@pytest.mark.parametrize(("max_hands", "expected_labels"), [(1, []), (2, ["swipe_left"])])
def test_max_hands_excludes_a_later_bystander(skeleton, max_hands, expected_labels):
    bystander_m = np.concatenate([MISSING[:4], LEFT[4:] + ASIDE_M])
    assert recognize_labels(skeleton, REST, bystander_m, max_hands=max_hands) == expected_labels


def test_crossing_hands_fire_nothing(skeleton):
    assert recognize_labels(skeleton, LEFT, RIGHT + np.array([0.3, 0, 0.06])) == []


def test_start_position_precedes_the_motion(skeleton):
    (event,) = skeleton.recognize(create_frames(LEFT + np.array([0.3, 0, 0]))).events
    assert event.start_position_m[0] == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize("first_lost_index", range(22, 50, 4))
def test_lost_frames_never_fire_another_gesture(skeleton, first_lost_index):
    frames = create_frames(LEFT)
    del frames[first_lost_index : first_lost_index + 12]
    assert set(get_labels(skeleton.recognize(frames).events)) <= {"swipe_left"}


def test_missing_joints_and_outliers_change_no_label(skeleton):
    joints_m = LEFT.copy()
    joints_m[1:][np.random.default_rng(0).random((len(LEFT) - 1, 22)) < 0.15] = np.nan
    joints_m[20::20], joints_m[[0, 30], 5] = np.nan, 50
    assert recognize_labels(skeleton, joints_m) == ["swipe_left"]


@pytest.mark.parametrize(
    ("options", "expected_labels"),
    [
        ({"labels": "swipe_right,tap"}, ["swipe_right"]),
        ({"threshold": "swipe_right=0.99999"}, ["swipe_left"]),
        ({"threshold": 0.99999}, []),
        ({"wake": "swipe_left"}, ["swipe_right"]),
        ({"wake": "swipe_left", "labels": "swipe_right"}, ["swipe_right"]),
        ({"wake": "swipe_left", "engagement_timeout_s": 1}, []),
        ({"wake": "fist"}, []),
        ({"wake": "open_palm"}, ["swipe_left", "swipe_right"]),
    ],
)
def test_options_select_the_gestures(skeleton, options, expected_labels):
    assert recognize_labels(skeleton, np.concatenate([LEFT, RIGHT]), **options) == expected_labels


def test_configure_applies_to_a_gesture_in_progress(skeleton):
    stream, frames = skeleton.open_stream(labels="tap"), create_frames(LEFT)
    assert not [event for frame in frames[:32] for event in stream.push(frame)]
    stream.configure(options=RecognitionOptions())
    assert get_labels(list(stream.play(frames[32:]))) == ["swipe_left"]


@pytest.mark.parametrize(
    "settings",
    [
        {"zone": Zone(tilt=10), "options": RecognitionOptions(labels="wave")},
        {"zone": Zone(roi=(0, 0, 9, 9)), "options": RecognitionOptions(max_hands=1)},
    ],
)
def test_invalid_configuration_changes_nothing(skeleton, settings):
    stream = skeleton.open_stream()
    stream.push(create_frames(REST)[0])
    with pytest.raises(InputError, match=r"wave|roi"):
        stream.configure(**settings)
    assert (stream.zone, stream.options) == (Zone(), RecognitionOptions())


def test_default_stream_has_only_gesture_events(skeleton):
    results = skeleton.open_stream().process_frames(create_frames(LEFT))
    assert {event.type for result in results for event in result.events} == {"gesture"}


def test_pose_ends_with_its_track(skeleton):
    poses = skeleton.recognize(create_frames(np.concatenate([REST[:40], MISSING[:20]])), poses=True).poses
    assert [pose.label for pose in poses] == ["open_palm", None]
    assert poses[1].time == pytest.approx(1.7, abs=0.1)


def test_frame_between_steps_is_skipped(skeleton):
    first, second = map(skeleton.open_stream().process_frame, create_frames(REST[:2]))
    assert (first.skipped, len(first.predictions), second.skipped, second.hand_state) == (False, 1, True, "found")


@pytest.mark.parametrize("interruption", ["reset", "jump forward", "jump back"])
def test_interruption_discards_the_unfinished_gesture(skeleton, interruption):
    stream, frames = skeleton.open_stream(), create_frames(LEFT)
    (expected,) = skeleton.recognize(frames).events
    for frame in frames[: expected.sequence]:
        stream.push(frame)
    if interruption == "reset":
        stream.reset()
    start_s = frame.time_s + {"jump forward": 0.6, "jump back": -3}.get(interruption, 0)
    assert not list(stream.play(replace(frame, time_s=start_s + index / 30) for index in range(1, 60)))


def test_flush_completes_a_gesture_that_ends_with_the_recording(skeleton):
    stream, frames = skeleton.open_stream(), create_frames(LEFT)
    (expected,) = skeleton.recognize(frames).events
    assert not [event for frame in frames[: expected.sequence] for event in stream.push(frame)]
    (event,) = stream.flush()
    assert (event.label, event.time) == ("swipe_left", frames[event.sequence].time_s)
    assert not stream.flush()


@pytest.mark.parametrize(("kind", "expected_cause"), [("image", "image landmarks, not metres"), ("world", "no swipe")])
def test_raw_mediapipe_landmarks_are_refused(skeleton, kind, expected_cause):
    joints_m = convert_joints(LEFT, LAYOUTS["shrec22"], LAYOUTS["mediapipe21"])
    image_landmarks = 2 * (joints_m - joints_m[:, :1]) + (0.5, 0.7, 0)
    landmarks = image_landmarks if kind == "image" else joints_m - joints_m.mean(1, keepdims=True)
    with pytest.raises(InputError, match=expected_cause):
        skeleton.recognize(create_frames(landmarks, layout_name="mediapipe21"))
