"""Convolution along a skeleton, plain and deformable (Weng et al., ECCV 2018). Channels are the last axis."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from handcue.models.networks.grouping import gather_rows
from handcue.models.networks.point_lstm import update_lstm


class PoseConvolution(nn.Module):
    """Eq. 3 or, with offsets, Eq. 4-5. The traversal is a loop, so the padding is circular."""

    def __init__(self, length: int, in_channels: int, out_channels: int, kernel: int, bias: bool = True) -> None:
        super().__init__()
        self.taps = nn.Buffer(torch.arange(length)[:, None] + torch.arange(kernel) - kernel // 2, persistent=False)
        self.linear = nn.Linear(kernel * in_channels, out_channels, bias=bias)

    def forward(self, poses: Tensor, offsets: Tensor | None = None) -> Tensor:
        """Map poses (..., L, C) and offsets (..., L, kernel) to (..., L, C')."""
        length = len(self.taps)
        if offsets is None:
            samples = poses.index_select(-2, self.taps.flatten() % length)
        else:
            # floor(i) + 1 replaces Eq. 5's ceiling, with which an integer offset would have no gradient.
            integer_offsets = offsets.floor()
            lower_indices = (self.taps + integer_offsets.long()) % length
            slopes = poses.index_select(-2, torch.arange(1, length + 1, device=poses.device) % length) - poses
            fractions = (offsets - integer_offsets).unsqueeze(-1)
            samples = gather_rows(poses, lower_indices) + fractions * gather_rows(slopes, lower_indices)
        outputs: Tensor = self.linear(samples.reshape(*poses.shape[:-1], -1))
        return outputs


class ConvLSTMState(NamedTuple):
    """Both are (B, L, H)."""

    hidden: Tensor
    cell: Tensor


class OffsetPredictor(nn.Module):
    """Eq. 6-7: a ConvLSTM along the traversal predicts the offsets, which are initialized to zero.

    Eq. 6 is misprinted (h for the previous cell, and x twice in the output gate), so this is the standard ConvLSTM.
    """

    def __init__(self, length: int, in_channels: int, hidden_size: int, kernel: int) -> None:
        super().__init__()
        self.from_pose = PoseConvolution(length, in_channels, 4 * hidden_size, 3)
        self.from_hidden = PoseConvolution(length, hidden_size, 4 * hidden_size, 3, bias=False)
        self.head = nn.Linear(hidden_size, kernel)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def initial_state(self, batch: int) -> ConvLSTMState:
        shape = batch, len(self.from_pose.taps), self.head.in_features
        return ConvLSTMState(self.head.weight.new_zeros(shape), self.head.weight.new_zeros(shape))

    def forward(self, poses: Tensor, state: ConvLSTMState) -> tuple[Tensor, ConvLSTMState]:
        """Map poses (B, T, L, C) to offsets (B, T, L, kernel)."""
        (hidden, cell), outputs = state, []
        for pose_gates in self.from_pose(poses).unbind(1):
            # Contiguous gates are several times faster to process than strided slices of each row.
            gates = (gate.contiguous() for gate in (pose_gates + self.from_hidden(hidden)).chunk(4, dim=-1))
            hidden, cell = update_lstm(gates, cell)
            outputs.append(hidden)
        return self.head(torch.stack(outputs, dim=1)), ConvLSTMState(hidden, cell)


def pool_and_normalize(features: Tensor) -> Tensor:
    """Apply the rest of a TCN layer to features (..., L, C) of even length: max pooling with stride 2, ReLU,
    and division of each position's channels by their maximum."""
    pooled = functional.relu(torch.maximum(*torch.unflatten(features, -2, (-1, 2)).unbind(-2)))
    return pooled / (pooled.amax(-1, keepdim=True) + 1e-5)
