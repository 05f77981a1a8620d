"""The two pose networks. Each returns the class logits, then the logits of the closure and of four finger curls."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from handcue.streaming.poses.classes import CLASS_COUNT
from handcue.streaming.poses.features import IMAGE_SIZE, JOINT_FEATURE_COUNT

OUTPUT_COUNT = CLASS_COUNT + 5


class Convolution(nn.Module):
    """Convolution, batch normalization and ReLU. The kernel is stored as a matrix, which Muon requires."""

    def __init__(self, input_channels: int, output_channels: int, kernel_size: int, stride: int) -> None:
        super().__init__()
        self.kernel_shape, self.stride = (output_channels, input_channels, kernel_size, kernel_size), stride
        self.kernel = nn.Linear(input_channels * kernel_size**2, output_channels, bias=False).weight
        self.normalization = nn.BatchNorm2d(output_channels)

    def forward(self, images: Tensor) -> Tensor:
        images = images.contiguous(memory_format=torch.channels_last) if self.training else images
        return functional.relu(
            self.normalization(functional.conv2d(images, self.kernel.view(self.kernel_shape), None, self.stride, 1))
        )


class ScoreHead(nn.Module):
    """The served form of `network`: the class probabilities, then the closure."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor) -> Tensor:
        logits = self.network(features)
        return torch.cat([logits[:, :CLASS_COUNT].softmax(1), logits[:, CLASS_COUNT : CLASS_COUNT + 1].sigmoid()], 1)


def create_joints_network(width: int = 128) -> nn.Module:
    return nn.Sequential(
        nn.BatchNorm1d(JOINT_FEATURE_COUNT),
        nn.Linear(JOINT_FEATURE_COUNT, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, OUTPUT_COUNT),
    )


def create_points_network() -> nn.Module:
    return nn.Sequential(
        Convolution(2, 24, 4, 2),
        Convolution(24, 24, 3, 1),
        Convolution(24, 48, 3, 2),
        Convolution(48, 48, 3, 1),
        Convolution(48, 64, 3, 2),
        nn.Flatten(),
        nn.Linear(64 * (IMAGE_SIZE // 8) ** 2, 128),
        nn.ReLU(),
        nn.Linear(128, OUTPUT_COUNT),
    )
