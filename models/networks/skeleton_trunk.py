"""The pose encoder of Deformable Pose Traversal Convolution (the paper's Figure 2), up to its stacked LSTM."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from handcue.models.networks.architecture import PoseArchitecture
from handcue.models.networks.grouping import get_previous_frames
from handcue.models.networks.input_scaling import compute_clip_positions, compute_displacement
from handcue.models.networks.set_abstraction import Norm
from handcue.models.networks.skeleton_convolution import (
    ConvLSTMState,
    OffsetPredictor,
    PoseConvolution,
    pool_and_normalize,
)


class PoseState(NamedTuple):
    previous: Tensor
    """The previous pose (B, J, 3), which is all zero before the first."""
    offsets: ConvLSTMState | tuple[()]


class PoseTrunk(nn.Module):
    """Two convolutions, of `width` and twice `width` channels, each pooled by two."""

    def __init__(self, architecture: PoseArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        assert architecture.layout
        self.joint_count, channels = len(architecture.layout.parents), 2 * architecture.dimensions
        order = (
            list(range(self.joint_count)) if architecture.name == "pose-chain" else architecture.layout.get_traversal()
        )
        order += order[-1:] * (-len(order) % 4)  # Pad to a multiple of 4 for the two poolings.
        self.order = nn.Buffer(torch.tensor(order), persistent=False)
        self.norm = Norm(self.joint_count * channels)
        self.first = PoseConvolution(len(order), channels, architecture.width, architecture.kernel)
        self.second = PoseConvolution(len(order) // 2, architecture.width, 2 * architecture.width, 3)
        is_deformable = architecture.name == "deformable-pose-traversal"
        self.offsets = (
            OffsetPredictor(len(order), channels, architecture.offset_width, architecture.kernel)
            if is_deformable
            else None
        )
        self.out_features = len(order) // 4 * 2 * architecture.width

    def initial_state(self, batch: int) -> PoseState:
        previous = self.norm.weight.new_zeros(batch, self.joint_count, 3)
        return PoseState(previous, self.offsets.initial_state(batch) if self.offsets else ())

    def forward(self, joints: Tensor, motion: Tensor, state: PoseState) -> tuple[Tensor, PoseState]:
        """Map centred joints (B, T, J, 3) and motion (B, T, 4) to one vector (B, T, out_features) for each frame."""
        poses = self.build_traversal(joints, motion, state.previous)
        offsets, offset_state = self.offsets(poses, state.offsets) if self.offsets else (None, ())
        features = pool_and_normalize(self.second(pool_and_normalize(self.first(poses, offsets))))
        return features.flatten(2), PoseState(joints[:, -1], offset_state)

    def build_traversal(self, joints: Tensor, motion: Tensor, previous: Tensor) -> Tensor:
        """Return position and velocity channels (B, T, L, C). A clip is centred on its mean, a stream per frame."""
        previous_joints = get_previous_frames(previous, joints)
        has_previous = previous_joints.abs().flatten(2).amax(2).sign()[..., None, None]
        velocity = ((joints - previous_joints) * has_previous + compute_displacement(motion)) / motion[..., 3:, None]
        position = joints + compute_clip_positions(motion) if self.architecture.clip_frames else joints
        channels = torch.cat([part[..., : self.architecture.dimensions] for part in (position, velocity)], dim=-1)
        normalized: Tensor = self.norm(channels.flatten(2))
        return normalized.view(channels.shape).index_select(2, self.order)
