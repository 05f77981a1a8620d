"""The shipped pose networks, on simulated and real hands."""

import numpy as np
import pytest

from handcue.models.datasets.shrec21 import SHREC21
from handcue.models.poses.hand_model import HAND_LAYOUT
from handcue.models.poses.hand_shapes import sample_hands
from handcue.models.poses.samples import simulate_point_samples
from handcue.streaming import LAYOUTS, DepthFrame, Layout
from handcue.streaming.core.layout_conversion import convert_joints
from handcue.streaming.core.pose_labels import POSE_LABELS
from handcue.streaming.poses.classes import CLASS_COUNT
from handcue.streaming.poses.classifier import load_pose_classifier
from handcue.streaming.simulation.body_model import HandPose, build_arm, build_hand, build_torso
from handcue.streaming.simulation.depth_renderer import DepthRenderer
from tests.support.data import require_real_data
from tests.support.frames import SMALL_CAMERA

CENTRE_M = np.float32([0, 0, 0.6])
FIST = HandPose(pointer=0.95, others=0.95, thumb=0.9, spread=0)
# The simulator's hand is not the hand model that the networks are trained on.
SIMULATOR_POSES = {
    "open": (HandPose(), "open_palm"),
    "fingers_together": (HandPose(spread=0), "open_palm"),
    "fist": (FIST, "fist"),
    "point": (FIST._replace(pointer=0), "point"),
    "thumb_side": (FIST._replace(thumb=0, roll=-25), "thumb_side"),
    "thumb_up": (FIST._replace(thumb=0, roll=60), "thumb_up"),
    "thumb_down": (FIST._replace(thumb=0, roll=-120), "thumb_down"),
    "half_closed": (HandPose(pointer=0.45, others=0.45, thumb=0.4), None),
    "index_and_thumb": (FIST._replace(pointer=0, thumb=0), None),
}


def classify_simulator_pose(recognizer, pose, mirrored=False):
    """Return the pose scores of the hand that the detector finds in a simulated depth frame."""
    camera = SMALL_CAMERA.model_copy(update={"mirrored": mirrored})
    torso = build_torso(np.array([0.17, 0.02, 0.93]))
    renderer = DepthRenderer(camera, torso, wall_m=2.5, noise_m=0.003, rng=np.random.default_rng(0))
    capsules, wrist_m = build_hand(pose, np.array([-0.03, 0.06, 0.6]))
    depth = renderer.capture(np.concatenate([capsules, build_arm(wrist_m, np.array([-0.02, 0.09, 0.93]))]))
    [step] = recognizer.open_stream(poses=True).process_frame(DepthFrame(depth, camera, 0)).predictions
    return step.pose_scores


def get_label(scores):
    return (*POSE_LABELS, None)[scores.probabilities.argmax()]


def compute_class_recalls(classifier, hands_m, class_indices):
    predicted = np.array([classifier.classify_hand(hand_m, CENTRE_M).probabilities.argmax() for hand_m in hands_m])
    return np.array([np.mean(predicted[class_indices == index] == index) for index in range(CLASS_COUNT)])


@pytest.mark.parametrize("mirrored", [False, True], ids=["right_hand", "left_hand"])
@pytest.mark.parametrize("name", SIMULATOR_POSES)
def test_simulator_hand_gets_its_label(recognizer, name, mirrored):
    pose, expected_label = SIMULATOR_POSES[name]
    assert get_label(classify_simulator_pose(recognizer, pose, mirrored)) == expected_label


@pytest.mark.parametrize(("name", "low", "high"), [("open", 0, 0.1), ("point", 0, 0.4), ("fist", 0.8, 1)])
def test_closure_of_simulator_hand(recognizer, name, low, high):
    assert low <= classify_simulator_pose(recognizer, SIMULATOR_POSES[name][0]).closure <= high


@pytest.mark.parametrize("layout_name", ["shrec22", "leap20", "mediapipe21"])
def test_every_class_is_recognized_from_simulated_joints(layout_name):
    hands, layout = sample_hands(1000, np.random.default_rng(101), 0), LAYOUTS[layout_name]
    joints_m = convert_joints(hands.joints_m.astype(np.float32), HAND_LAYOUT, layout)
    assert compute_class_recalls(load_pose_classifier(layout), joints_m, hands.class_indices).min() > 0.85


def test_every_class_is_recognized_from_simulated_points():
    samples = simulate_point_samples(600, np.random.default_rng(101))
    assert compute_class_recalls(load_pose_classifier(None), samples.points_m, samples.class_indices).min() > 0.7


def test_real_leap_joints_get_annotated_pose():
    poses = {"one": "thumb_up", "two": "victory", "three": "three", "four": "four", "ok": "ok", "menu": "open_palm"}
    clips = [
        clip for clip in SHREC21.read(require_real_data("shrec21"), "validation", "joints").clips if clip.label in poses
    ]
    classifier = load_pose_classifier(LAYOUTS["leap20"])
    labels = [get_label(classifier.classify_hand(clip.frames[len(clip.frames) // 2].array, CENTRE_M)) for clip in clips]
    assert set(labels) == set(poses.values())
    assert labels == [poses[clip.label] for clip in clips]


@pytest.mark.parametrize("layout_name", ["kinect20", "ntu25"])
def test_body_layout_has_no_classifier(layout_name):
    assert load_pose_classifier(LAYOUTS[layout_name]) is None


def test_unnamed_layout_with_hand_parents_is_classified_as_named_layout():
    joints_m = sample_hands(1, np.random.default_rng(0), 0).joints_m[0]
    layouts = HAND_LAYOUT, Layout(parents=HAND_LAYOUT.parents)
    expected, scores = (load_pose_classifier(layout).classify_hand(joints_m, CENTRE_M) for layout in layouts)
    np.testing.assert_array_equal(scores.probabilities, expected.probabilities)


@pytest.mark.parametrize("layout", [None, HAND_LAYOUT], ids=["points", "joints"])
def test_degenerate_hand_gets_finite_scores(layout):
    scores = load_pose_classifier(layout).classify_hand(np.zeros((21, 3), np.float32), np.zeros(3, np.float32))
    assert scores.probabilities.sum() == pytest.approx(1)
    assert 0 <= scores.closure <= 1
