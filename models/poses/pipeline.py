"""The recipes of the two shipped pose networks."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from handcue.models.poses import samples
from handcue.models.poses.networks import create_joints_network, create_points_network
from handcue.models.poses.real_samples import load_shrec17_samples
from handcue.models.poses.training import export_network, train_network

POINT_SAMPLE_COUNT, POINT_STEP_COUNT, POINT_BATCH_SIZE = 220_000, 6_000, 128
JOINT_SAMPLE_COUNT, JOINT_STEP_COUNT = 300_000, 3_000
SIMULATED_JOINT_BATCH_SIZE, REAL_JOINT_BATCH_SIZE = 384, 48


def train_points_network(output_directory: Path, seed: int) -> nn.Module:
    """Train on simulated hands alone, and write points.onnx."""
    simulated = samples.simulate_point_samples(POINT_SAMPLE_COUNT, np.random.default_rng(seed))
    rng = np.random.default_rng([seed, 1])
    torch.manual_seed(seed)
    network = create_points_network()
    train_network(network, [(simulated, POINT_BATCH_SIZE)], samples.augment_points, POINT_STEP_COUNT, rng)
    export_network(network, samples.augment_points(simulated.points_m[:1], rng), output_directory / "points.onnx")
    return network


def train_joints_network(output_directory: Path, seed: int, shrec17_directory: Path, points_network: nn.Module) -> None:
    """Train on simulated hands and on SHREC'17's skeletons as labelled by `points_network`, and write joints.onnx."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = create_joints_network()
    simulated = samples.simulate_joint_samples(JOINT_SAMPLE_COUNT, rng)
    real = load_shrec17_samples(shrec17_directory, points_network, rng)
    sources = (simulated, SIMULATED_JOINT_BATCH_SIZE), (real, REAL_JOINT_BATCH_SIZE)
    augment = partial(samples.augment_joints, shrec22_count=REAL_JOINT_BATCH_SIZE)
    train_network(network, sources, augment, JOINT_STEP_COUNT, rng)
    export_network(network, samples.augment_joints(simulated.points_m[:1], rng), output_directory / "joints.onnx")
