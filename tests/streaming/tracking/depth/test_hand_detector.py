from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from benchmarks.tracking_scenes import NO_CAPSULES, PALM_OFFSET_M, Scene, build_limb, build_walker
from handcue.streaming import Camera, DepthFrame, Zone, open_source
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.simulation.body_model import HandPose, build_torso, create_capsule
from handcue.streaming.tracking.tracker import Tracker
from tests.support.data import require_real_data

NECK_M, WRIST_M = np.array([0.1, 0.0, 0.9]), np.array([-0.05, 0.08, 0.6])
PALM_M = WRIST_M + PALM_OFFSET_M
OBSTACLES = {
    "nothing": [],
    "desk edge": [create_capsule((-1, 0.2, 0.42), 0.03, (1, 0.2, 0.42), 0.03)],
    "monitor edge": [create_capsule((x, -1, 0.4), 0.02, (x, 1, 0.4), 0.02) for x in (0.2, 0.23, 0.26, 0.29)],
    "face 4 cm behind": build_torso(np.array([-0.04, 0.14, 0.735])),
    "chest 4 cm behind": build_torso(np.array([0.0, -0.22, 0.745])),
    "person behind": build_torso(np.array([-0.3, -0.2, 1.25])),
}


def build_person(home_m=WRIST_M, **pose):
    return np.vstack([build_torso(NECK_M), build_limb(HandPose(**pose), home_m, NECK_M)])


def render_frames(build_capsules, duration_s=1.0, **scene_fields):
    return Scene([], build_capsules, duration_s=duration_s, **scene_fields).generate_frames(seed=0)


def track_frames(frames, max_hands=2, **zone_fields):
    tracker = Tracker(1000, Preprocessing(points=64), Zone(**zone_fields), max_hands)
    return [tracker.track_frame(frame) for frame in frames]


def get_hand_ids(tracked_frames):
    return {hand.hand_id for tracked in tracked_frames for hand in tracked.hands}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_still_hand_is_tracked_steadily_without_its_forearm(obstacle):
    capsules = np.vstack([build_person(), *OBSTACLES[obstacle]])
    tracked_frames = track_frames(render_frames(lambda _: capsules))
    hands = [tracked.hands[0] for tracked in tracked_frames]
    centres_m = np.array([hand.centre_m for hand in hands])
    assert get_hand_ids(tracked_frames) == {1}
    assert np.abs(centres_m - PALM_M).max() < 0.025
    assert centres_m[2:].std(0).max() < 0.002
    assert max((hand.dense_points_m + hand.centre_m)[:, 1].max() for hand in hands) < WRIST_M[1] + 0.04


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_body_or_furniture_is_no_hand(obstacle):
    capsules = np.vstack([build_torso(NECK_M), *OBSTACLES[obstacle]])
    assert {tracked.state for tracked in track_frames(render_frames(lambda _: capsules, 0.6))} == {"lost"}


@pytest.mark.parametrize("direction", [1, -1])
def test_desk_does_not_end_at_the_blind_band_of_a_stereo_camera(direction):
    frame = next(render_frames(lambda _: np.array(OBSTACLES["desk edge"])))
    depth = frame.depth.copy()
    depth[:, :30] = 0
    assert track_frames([replace(frame, depth=depth[:, ::direction])])[0].state == "lost"


def test_walking_person_starts_no_track():
    assert get_hand_ids(track_frames(render_frames(lambda time_s: build_walker(time_s, 0.8, -0.1), 2.4))) == set()


@pytest.mark.parametrize(("max_hands", "expected_ids"), [(1, {1}), (2, {1, 2})])
def test_later_moving_hand_does_not_displace_a_still_hand(max_hands, expected_ids):
    def build_capsules(time_s):
        left_limb = build_limb(HandPose(up=0.05 * np.sin(5 * time_s)), (0.28, 0.08, 0.55), NECK_M, is_left=True)
        return np.vstack([build_person(), left_limb if time_s > 0.2 else NO_CAPSULES])

    tracked_frames = track_frames(render_frames(build_capsules, 4), max_hands)
    assert get_hand_ids(tracked_frames) == expected_ids
    assert tracked_frames[-1].hands[0].centre_m == pytest.approx(PALM_M, abs=0.025)


def test_fixed_object_yields_to_a_moving_hand():
    blob = create_capsule((0.17, -0.05, 0.33), 0.04, (0.17, 0.0, 0.33), 0.04)
    frames = render_frames(lambda time_s: np.vstack([build_person(right=0.15 * time_s), blob]))
    first, *_, last = track_frames(frames, max_hands=1)
    assert (first.hands[0].centre_m[2], last.hands[0].centre_m[2]) == pytest.approx((0.3, PALM_M[2]), abs=0.03)


def test_hand_nearer_than_the_minimum_range_keeps_its_position():
    frames = render_frames(lambda time_s: build_person(forward=min(0.2 * time_s, 0.26)), 1.6, min_range_m=0.34)
    (hand,) = track_frames(frames)[-1].hands
    assert (hand.hand_id, *hand.centre_m) == pytest.approx((1, *PALM_M[:2], 0.33), abs=0.03)


def test_hand_that_approaches_the_lens_is_too_near():
    frames = render_frames(lambda time_s: build_person((0, 0.07, 0.48), forward=min(0.33 * time_s, 0.33)), 3.5)
    assert {tracked.state for tracked in track_frames(frames)[-15:]} == {"too_near"}


def test_hand_beyond_two_metres_is_too_far():
    capsules = build_person() + np.tile([0, 0, 1.8, 0], 2)
    camera = Camera(width=640, height=480, intrinsics=(460, 460, 320, 240), depth_scale=0.001)
    assert track_frames(render_frames(lambda _: capsules, 0.1, camera=camera, noise_m=0.002))[0].state == "too_far"


def test_tilt_levels_the_hand_position():
    offset_m = np.array([0, 0.45, 0])
    capsules = build_person() + np.tile([*offset_m, 0], 2)
    (hand,) = track_frames(render_frames(lambda _: capsules, tilt=40), tilt=40)[-1].hands
    assert hand.centre_m == pytest.approx(PALM_M + offset_m, abs=0.04)


def test_real_clips_stay_inside_their_annotated_boxes():
    directories = sorted(require_real_data("shrec17_raw").glob("gesture_1/*/*/*"))
    assert directories
    for directory in directories:
        frames = open_source(directory, intrinsics=(463.889, 463.889, 320, 240), depth_scale=0.001, fps=30)
        for tracked, box in zip(track_frames(frames), np.loadtxt(directory / "general_informations.txt"), strict=True):
            (hand,) = tracked.hands
            offset_px = hand.centre_m[:2] / hand.centre_m[2] * 463.889 + (320, 240) - box[1:3]
            assert np.all((offset_px > 0) & (offset_px < box[3:]))


@pytest.mark.parametrize(
    ("name", "expected_palm_px"),
    [("other_0", (275, 290)), ("other_160", (335, 285)), ("palm_110", (300, 235)), ("palm_150", (310, 235))],
)
def test_real_still_has_one_hand(name, expected_palm_px):
    """The palm positions are model-labelled."""
    depth = np.array(Image.open(require_real_data("sr305_stills") / f"{name}.png"), np.uint16)
    camera = Camera(width=640, height=480, intrinsics=(476.007, 476.007, 313.683, 242.755), depth_scale=0.000125)
    (hand,) = track_frames([DepthFrame(depth, camera, 0)])[0].hands
    palm_px = hand.centre_m[:2] / hand.centre_m[2] * 476.007 + (313.683, 242.755)
    assert palm_px == pytest.approx(expected_palm_px, abs=25)


def test_real_senz3d_frames_have_one_hand_in_front_of_the_body():
    with np.load(require_real_data("senz3d.npz")) as data:
        camera = Camera(width=320, height=240, intrinsics=tuple(data["intrinsics"]), depth_scale=0.001)
        frames = [DepthFrame(depth.astype(np.uint16), camera, 0) for depth in data["depth"]]
    is_in_front = [[bool(hand.centre_m[2] < 0.55) for hand in track_frames([frame])[0].hands] for frame in frames]
    assert is_in_front == [[True]] * 110
