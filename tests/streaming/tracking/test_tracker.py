import numpy as np
import pytest

from handcue.streaming import LAYOUTS, InputError, JointsFrame, PointsFrame, Zone
from handcue.streaming.core.layout_conversion import convert_joints
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.protocol.codec import decode_tracked_frame, encode_frame
from handcue.streaming.tracking.joint_normalization import JointNormalizer
from handcue.streaming.tracking.tracker import Tracker
from tests.support.frames import simulate_joint_swipe

POINTS, JOINTS = Preprocessing(points=16), Preprocessing(points=22, layout="shrec22")
SKELETON_M = simulate_joint_swipe(1)[0].joints_m
CLOUD_M = SKELETON_M - SKELETON_M.mean(0) + np.array([0, 0, 0.5])


def create_frames(hand_xs_m):
    """Return one frame of points for each list of x positions, at 15 fps."""
    return [
        PointsFrame.from_hands([CLOUD_M + np.array([x, 0, 0]) for x in xs], index / 15)
        for index, xs in enumerate(hand_xs_m)
    ]


def track_positions(frames, tracker=None, max_hands=2):
    """Return {hand id: x} for each frame."""
    tracker = tracker or Tracker(15, POINTS, Zone(), max_hands)
    return [
        {hand.hand_id: round(float(hand.centre_m[0]), 2) for hand in tracker.track_frame(frame).hands}
        for frame in frames
    ]


def test_hand_ids_do_not_depend_on_the_order_in_a_frame():
    assert track_positions(create_frames([[-0.2], [0.2, -0.2], [-0.2, 0.2]]))[1:] == [{1: -0.2, 2: 0.2}] * 2


def test_crossing_hands_keep_their_ids():
    assert track_positions(create_frames([[x, -x] for x in np.linspace(-0.2, 0.2, 10)]))[-1] == {1: 0.2, 2: -0.2}


def test_later_hand_does_not_take_a_track_whose_hand_is_briefly_missing():
    positions = track_positions(create_frames([[0], [0.2, 0], [0.2], [0.2], [0.2, 0]]), max_hands=1)
    assert positions == [{1: 0}, {1: 0}, {}, {}, {1: 0}]


def test_waiting_hand_is_tracked_after_the_first_expires():
    assert track_positions(create_frames([[0], [0.2, 0], *[[0.2]] * 6]), max_hands=1)[-2:] == [{}, {2: 0.2}]


@pytest.mark.parametrize(("missing_count", "expected_id"), [(4, 1), (5, 2)])
def test_track_expires_after_the_missing_timeout(missing_count, expected_id):
    assert track_positions(create_frames([[0], *[[]] * missing_count, [0]]))[-1] == {expected_id: 0}


@pytest.mark.parametrize("max_hands", [1, 2])
def test_second_tracker_reproduces_the_tracks_of_the_first(max_hands):
    frames = create_frames([[0], [0.3, 0], *[[0.3]] * 7, [0.3, -0.2], [], [-0.2]])
    client_tracker = Tracker(15, POINTS, Zone(), max_hands)
    decoded = [decode_tracked_frame(encode_frame(client_tracker.track_frame(frame)), 16) for frame in frames]
    assert track_positions(decoded, max_hands=max_hands) == track_positions(frames, max_hands=max_hands)


@pytest.mark.parametrize(
    ("zone", "max_hands", "expected_ids"),
    [(Zone(range_m=(0.3, 0.9)), 2, [1, 2]), (Zone(), 1, [1]), (Zone(tilt=10), 2, [3, 4])],
)
def test_configure_keeps_tracks_unless_the_orientation_changes(zone, max_hands, expected_ids):
    tracker, (first_frame, second_frame) = Tracker(15, POINTS, Zone()), create_frames([[-0.2, 0.2]] * 2)
    tracker.track_frame(first_frame)
    tracker.configure(zone, max_hands)
    assert list(track_positions([second_frame], tracker)[0]) == expected_ids


@pytest.mark.parametrize(("range_m", "expected_state"), [((0.1, 0.3), "too_far"), ((0.8, 2), "too_near")])
def test_points_outside_the_range_are_not_tracked(range_m, expected_state):
    tracked = Tracker(15, POINTS, Zone(range_m=range_m)).track_frame(PointsFrame(CLOUD_M, 0))
    assert (tracked.hands, tracked.state) == ((), expected_state)


def test_joints_have_no_default_range():
    assert Tracker(15, JOINTS, Zone()).track_frame(JointsFrame(SKELETON_M - 5, 0)).state == "found"


@pytest.mark.parametrize("layout_name", ["leap20", "mediapipe21"])
def test_other_hand_layouts_are_converted(layout_name):
    layout = LAYOUTS[layout_name]
    frame = JointsFrame(convert_joints(SKELETON_M, JOINTS.layout, layout), 0, 0, layout)
    (hand,) = Tracker(15, JOINTS, Zone()).track_frame(frame).hands
    np.testing.assert_allclose((hand.points_m + hand.centre_m)[3:], SKELETON_M[3:], atol=1e-6)
    assert not hand.points_m[JOINTS.layout.centre].any()


def test_missing_joint_is_filled_from_its_own_hand():
    tracker, hands_m = Tracker(15, JOINTS, Zone()), np.array([SKELETON_M, SKELETON_M * (-1, -1, 1) + (0.4, 0, 0)])
    tracker.track_frame(JointsFrame.from_hands(hands_m, 0))
    incomplete_m = hands_m.copy()
    incomplete_m[:, 9] = np.nan
    hands = tracker.track_frame(JointsFrame.from_hands(incomplete_m, 0.1)).hands
    np.testing.assert_allclose([hand.points_m + hand.centre_m for hand in hands], hands_m, atol=1e-6)


@pytest.mark.parametrize(
    ("preprocessing", "zone", "frame", "expected_cause"),
    [
        (POINTS, Zone(), JointsFrame(SKELETON_M, 0), "not joints"),
        (POINTS, Zone(roi=(0, 0, 9, 9)), PointsFrame(CLOUD_M, 0), "roi is in pixels"),
        (JOINTS, Zone(), PointsFrame(CLOUD_M, 0), "takes joints in the layout shrec22"),
        (JOINTS, Zone(), JointsFrame(SKELETON_M[:20], 0, 0, LAYOUTS["kinect20"]), "shrec22 .* not kinect20"),
        (JOINTS, Zone(), JointsFrame(SKELETON_M[:, :2], 0), "takes 3-D joints"),
    ],
)
def test_unsuitable_input_is_refused(preprocessing, zone, frame, expected_cause):
    with pytest.raises(InputError, match=expected_cause):
        Tracker(15, preprocessing, zone).track_frame(frame)


def test_joints_in_millimetres_are_refused():
    frames = [JointsFrame(SKELETON_M * 1000, index / 15) for index in range(3)]
    with pytest.raises(InputError, match=r"should be metres .*--unit"):
        track_positions(frames, Tracker(15, JOINTS, Zone()))


def test_two_people_become_the_difference_of_their_joints():
    first_m, second_m = np.random.default_rng(0).normal(0, 0.3, (2, 25, 3))
    normalizer = JointNormalizer(Preprocessing(points=25, layout="ntu25_pair", scale=10))
    pair, alone = (
        normalizer(JointsFrame(np.vstack([first_m, other_m]), 0)) for other_m in (second_m, second_m * np.nan)
    )
    np.testing.assert_allclose(pair.points_m, np.abs(first_m - second_m), atol=1e-6)
    np.testing.assert_allclose(pair.centre_m, (first_m[0] + second_m[0]) / 2, atol=1e-6)
    np.testing.assert_allclose(alone.points_m, first_m - first_m[0], atol=1e-6)
