"""Set abstraction within a frame and between frames: the paper's stages 1 and 2, in split-weight form.

Both compute max_j W [f_i; x_i - x_j; f_j] over a point's neighbours j. That is A_i + max_j B_j, so only B is gathered.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from handcue.models.networks.grouping import find_nearest, gather_max, get_previous_frames


class Norm(nn.BatchNorm1d):
    """Batch norm over the last axis."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(0, -2)).view(input.shape)


class Dense(nn.Module):
    """Linear, batch norm and ReLU over the last axis."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.linear = nn.Linear(in_features, out_features, bias=False)
        self.norm = Norm(out_features)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(self.norm(self.linear(features)))


class _Abstraction(nn.Module):
    def __init__(self, in_features: int, out_features: int, centroids: int, k: int) -> None:
        super().__init__()
        self.centroids, self.k = centroids, k
        self.own = nn.Linear(3 + in_features, out_features, bias=False)
        self.neighbour = nn.Linear(3 + in_features, out_features, bias=False)
        self.norm = Norm(out_features)

    def pool_neighbours(self, inputs: Tensor, candidates: Tensor, projected: Tensor) -> Tensor:
        # Points arrive in farthest-point order, so the first few already cover the hand.
        centroids = inputs[:, :, : self.centroids]
        pooled = self.own(centroids) + gather_max(find_nearest(centroids[..., :3], candidates, self.k), projected)
        return torch.relu(self.norm(pooled))


class IntraFrame(_Abstraction):
    """Pools over the k nearest points of each centroid in the same frame."""

    def forward(self, points: Tensor, features: Tensor) -> Tensor:
        """Map points (B, T, N, 3) and features (B, T, N, C) to features (B, T, centroids, C')."""
        inputs = torch.cat([points, features], dim=-1)
        return self.pool_neighbours(inputs, points, self.neighbour(inputs))


class InterFrameState(NamedTuple):
    """The previous frame's points (B, N, 3) and their B terms (B, N, C')."""

    points: Tensor
    projected: Tensor


class InterFrame(_Abstraction):
    """Pools over the k nearest points of each centroid in the previous frame."""

    def initial_state(self, batch: int, points: int) -> InterFrameState:
        zeros = self.own.weight.new_zeros
        return InterFrameState(zeros(batch, points, 3), zeros(batch, points, self.own.out_features))

    def forward(self, points: Tensor, features: Tensor, state: InterFrameState) -> tuple[Tensor, InterFrameState]:
        """Map points (B, T, N, 3) and features (B, T, N, C) to features (B, T, centroids, C')."""
        inputs = torch.cat([points, features], dim=-1)
        projected = self.neighbour(inputs)
        pooled = self.pool_neighbours(
            inputs, get_previous_frames(state.points, points), get_previous_frames(state.projected, projected)
        )
        return pooled, InterFrameState(points[:, -1], projected[:, -1])
