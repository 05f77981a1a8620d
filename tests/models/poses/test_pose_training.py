import numpy as np
import pytest
import torch

from handcue.models.data.samples import NO_VARIANT, Clip
from handcue.models.poses import samples
from handcue.models.poses.networks import OUTPUT_COUNT, create_joints_network, create_points_network
from handcue.models.poses.real_samples import label_skeletons
from handcue.models.poses.training import export_network, train_network
from handcue.streaming import JointsFrame, PointsFrame
from handcue.streaming.poses.classifier import PoseClassifier
from handcue.streaming.poses.features import FEATURE_LAYOUT


def train_points_briefly(seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = create_points_network()
    train_network(network, [(samples.simulate_point_samples(8, rng), 4)], samples.augment_points, 2, rng)
    return torch.nn.utils.parameters_to_vector(network.parameters())


def test_seed_determines_weights():
    weights = train_points_briefly(0)
    assert torch.equal(weights, train_points_briefly(0))
    assert not torch.equal(weights, train_points_briefly(1))


def test_trained_and_exported_network_classifies_unseen_hands(tmp_path):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    network, training_samples = create_joints_network(32), samples.simulate_joint_samples(4000, rng)
    train_network(network, [(training_samples, 128)], samples.augment_joints, 150, rng)
    export_network(network, samples.augment_joints(training_samples.points_m[:1], rng), tmp_path / "joints.onnx")
    classifier, test_samples = PoseClassifier(FEATURE_LAYOUT, tmp_path), samples.simulate_joint_samples(200, rng)
    predicted = [
        classifier.classify_hand(hand_m, np.zeros(3)).probabilities.argmax() for hand_m in test_samples.points_m
    ]
    assert np.mean(predicted == test_samples.class_indices) > 0.7


def test_skeleton_takes_stable_label_of_same_frame():
    points_m = np.random.default_rng(0).normal((0, 0, 0.5), 0.02, (50, 3))
    points_clip = Clip(tuple(PointsFrame(points_m, 0, sequence) for sequence in range(0, 10, 2)), "tap", NO_VARIANT, 1)
    joints_clip = Clip(
        tuple(JointsFrame(np.full((22, 3), index), 0, index) for index in range(10)), "tap", NO_VARIANT, 1
    )
    logits = 10 * torch.eye(OUTPUT_COUNT)[[0, 0, 0, 1, 1]]
    labelled = label_skeletons(points_clip, joints_clip, lambda images: logits)
    assert labelled.points_m[:, 0, 0] == pytest.approx([0, 2, 8])
    assert labelled.class_indices.tolist() == [0, 0, 1]
