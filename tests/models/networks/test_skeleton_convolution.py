import math

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from handcue.models.networks.loading import load_network
from handcue.models.networks.skeleton_convolution import OffsetPredictor, PoseConvolution
from handcue.streaming.inference.bundle import Bundle
from tests.support.frames import simulate_joint_swipe

LENGTH, CHANNELS = 9, 4


@pytest.fixture
def layer():
    torch.manual_seed(0)
    return PoseConvolution(LENGTH, CHANNELS, 5, kernel=3)


@pytest.fixture
def poses(layer):
    return torch.randn(2, LENGTH, CHANNELS)


def convolve_reference(layer, poses):
    weight = layer.linear.weight.view(-1, 3, layer.linear.in_features // 3).mT
    return functional.conv1d(functional.pad(poses.mT, (1, 1), "circular"), weight, layer.linear.bias).mT


def test_zero_offsets_give_the_plain_convolution_exactly(layer, poses):
    assert torch.equal(layer(poses, torch.zeros(2, LENGTH, 3)), layer(poses))
    assert_close(layer(poses), convolve_reference(layer, poses))


def test_fractional_sampling_matches_equations_4_and_5(layer, poses):
    offsets, weight = 4 * torch.randn(2, LENGTH, 3), layer.linear.weight.view(-1, 3, CHANNELS)
    expected = layer.linear.bias.repeat(LENGTH, 1)
    for anchor in range(LENGTH):
        for n, tap in enumerate((-1, 0, 1)):
            i = anchor + tap + offsets[1, anchor, n].item()
            alpha = math.ceil(i) - i
            sample = alpha * poses[1, math.floor(i) % LENGTH] + (1 - alpha) * poses[1, math.ceil(i) % LENGTH]
            expected[anchor] += weight[:, n] @ sample
    assert_close(layer(poses, offsets)[1], expected)


def test_offsets_get_a_gradient_at_zero(layer, poses):
    offsets = torch.zeros(2, LENGTH, 3, requires_grad=True)
    layer(poses, offsets).sum().backward()
    assert offsets.grad.abs().min() > 0


def test_offset_predictor_matches_conv_lstm_and_starts_at_zero(poses):
    predictor = OffsetPredictor(LENGTH, CHANNELS, 6, kernel=3)
    offsets, state = predictor(poses[None], predictor.initial_state(1))
    hidden = cell = torch.zeros(1, LENGTH, 6)
    for pose in poses:
        gates = convolve_reference(predictor.from_pose, pose[None]) + convolve_reference(predictor.from_hidden, hidden)
        input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=-1)
        cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
        hidden = output_gate.sigmoid() * cell.tanh()
    assert_close(tuple(state), (hidden, cell))
    assert not offsets.any()


@torch.no_grad()
def test_trained_offsets_are_not_zero_and_follow_the_pose():
    network, offsets = load_network(Bundle.open("skeleton")), []
    network.trunk.offsets.register_forward_hook(lambda _, __, output: offsets.append(output[0][0]))
    joints = torch.stack(
        [torch.from_numpy(frame.joints_m - frame.joints_m[1]) for frame in simulate_joint_swipe(1)[::2]]
    )
    network(joints[None], torch.tensor([0, 0, 0, 1 / 15]).expand(1, len(joints), 4), network.initial_state(1))
    assert offsets[0].abs().mean() > 0.05
    assert offsets[0].std(0).mean() > 0.01
