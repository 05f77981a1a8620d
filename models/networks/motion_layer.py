"""The inter-frame layer of the PointLSTM paper's baseline."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from handcue.models.networks.grouping import find_nearest, gather_max, get_next_frames, get_previous_frames
from handcue.models.networks.set_abstraction import Norm


class Cloud(NamedTuple):
    """Points (B, T, N, 3) and their features (B, T, N, C)."""

    points: Tensor
    features: Tensor


class MotionState(NamedTuple):
    """The previous frame's points (B, N, 3) and their B terms (B, N, C')."""

    points: Tensor
    projected: Tensor


class MotionLayer(nn.Module):
    """The maximum, over a centroid's k nearest points in frames t-1 and t, of the offset's embedding times the two
    features' embedding. With `look_ahead`, frame t+1 is searched too.

    Both embeddings split into a term for each point: W [x_j - x_i; lag] = P_j - Q_i and W [f_i; f_j] = A_i + B_j.
    """

    def __init__(self, in_features: int, out_features: int, k: int, look_ahead: bool = False) -> None:
        super().__init__()
        self.k, self.look_ahead = k, look_ahead
        self.offset = nn.Linear(4, out_features)
        self.own = nn.Sequential(nn.Linear(in_features, out_features, bias=False), Norm(out_features))
        self.neighbour = nn.Sequential(nn.Linear(in_features, out_features, bias=False), Norm(out_features))

    def initial_state(self, batch: int, points: int) -> MotionState:
        zeros = self.offset.weight.new_zeros
        return MotionState(zeros(batch, points, 3), zeros(batch, points, self.offset.out_features))

    def forward(self, centroids: Cloud, cloud: Cloud, state: MotionState, moved: Tensor) -> tuple[Tensor, MotionState]:
        """Return the centroids' features (B, T, M, C'). `moved` (B, T, 1, 3) is the displacement of each frame's
        origin from the previous frame's."""
        projected = self.neighbour(cloud.features)
        candidates, neighbours = self.search_window(centroids.points, cloud.points, state.points, moved)
        a = self.own(centroids.features).unsqueeze(-2)
        q = functional.linear(centroids.points, self.offset.weight[:, :3]).unsqueeze(-2)
        terms = self.offset(candidates), torch.cat(self.get_window(state.projected, projected), dim=2)
        pooled = gather_max(neighbours, *terms, combine=lambda p, b: (p - q).relu_() * (a + b).relu_())
        return pooled, MotionState(cloud.points[:, -1], projected[:, -1])

    def get_window(self, previous: Tensor, frames: Tensor) -> list[Tensor]:
        return [
            get_previous_frames(previous.to(frames.dtype), frames),
            frames,
            *([get_next_frames(frames)] if self.look_ahead else []),
        ]

    def search_window(
        self, centroids: Tensor, points: Tensor, previous: Tensor, moved: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the window's points and lags (B, T, 2N or 3N, 4), and each centroid's neighbours (B, T, M, k)."""
        before, now, *after = self.get_window(previous, points)
        frames = [before - moved, now, *(frame + get_next_frames(moved) for frame in after)]
        candidates = torch.cat(
            [functional.pad(frame, (0, 1), value=lag) for lag, frame in enumerate(frames, -1)], dim=2
        )
        return candidates, find_nearest(centroids, candidates[..., :3], min(self.k, candidates.shape[2]))
