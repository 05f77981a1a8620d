"""The PointLSTM paper's five stages (its Figure 3), with a PointLSTM replacing any of the first four."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from handcue.models.networks.architecture import PaperArchitecture
from handcue.models.networks.grouping import find_nearest, find_sparsest, gather_rows, pool_max
from handcue.models.networks.input_scaling import compute_clip_positions, compute_displacement
from handcue.models.networks.motion_layer import Cloud, MotionLayer
from handcue.models.networks.point_lstm import PointLSTM, PointLSTMPSS
from handcue.models.networks.recurrent import StackedLSTM
from handcue.models.networks.set_abstraction import Dense, Norm

LSTM_STAGES = {"pointlstm-raw": 0, "pointlstm-early": 1, "pointlstm-middle": 2, "pointlstm-pss": 2, "pointlstm-late": 3}
DENSITY_NEIGHBOUR = 7


class ShapeLayer(nn.Module):
    """Stage 1: the maximum, over a point's k nearest in its frame, of an MLP on the direction to them."""

    def __init__(self, out_features: int, k: int) -> None:
        super().__init__()
        self.k = k
        self.mlp = nn.Sequential(Dense(3, out_features // 2), nn.Linear(out_features // 2, out_features, bias=False))
        self.norm = Norm(out_features)

    def initial_state(self, batch: int, points: int) -> tuple[()]:
        return ()

    def forward(self, points: Tensor) -> Tensor:
        offsets = gather_rows(points, find_nearest(points, points, min(self.k, points.shape[2]))) - points.unsqueeze(-2)
        directions = offsets / offsets.norm(dim=-1, keepdim=True).clamp(min=1e-12)
        return torch.relu(self.norm(pool_max(self.mlp(directions))))


class PaperState(NamedTuple):
    raw: Any
    early: Any
    middle: Any
    late: Any
    last: Any


class PaperTrunk(nn.Module):
    def __init__(self, architecture: PaperArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.stages: Any = nn.ModuleList(self._create_stage(index) for index in range(4))
        self.out_features = architecture.width * (4 if architecture.name == "baseline-lstm" else 16)
        self.last = (
            StackedLSTM(8 * architecture.width, self.out_features, 1) if architecture.name == "baseline-lstm" else None
        )
        self.lift = nn.Identity() if self.last else nn.Linear(8 * architecture.width, self.out_features, bias=False)

    def _create_stage(self, index: int) -> nn.Module:
        architecture = self.architecture
        in_features, out_features = architecture.width * 2 ** (index - 1) if index else 0, architecture.width * 2**index
        if index != LSTM_STAGES.get(architecture.name):
            if not index:
                return ShapeLayer(out_features, architecture.neighbours[0])
            return MotionLayer(
                in_features, out_features, architecture.neighbours[index], look_ahead=bool(architecture.clip_frames)
            )
        if architecture.shared_states or architecture.name == "pointlstm-pss":
            return PointLSTMPSS(in_features + 4, out_features)
        return PointLSTM(in_features + 4, out_features, architecture.k, architecture.grouping == "aligned")

    def initial_state(self, batch: int) -> PaperState:
        counts = (self.architecture.points >> max(index - 1, 0) for index in range(4))
        raw, early, middle, late = (
            stage.initial_state(batch, count) for stage, count in zip(self.stages, counts, strict=True)
        )
        return PaperState(raw, early, middle, late, self.last.initial_state(batch) if self.last else ())

    def forward(self, points: Tensor, motion: Tensor, state: PaperState) -> tuple[Tensor, PaperState]:
        """Map points (B, T, N, 3) and motion (B, T, 4) to one vector (B, T, out_features) for each frame."""
        cloud, moved, states = Cloud(points, points[..., :0]), compute_displacement(motion), list(state)
        for index, stage in enumerate(self.stages):
            if isinstance(stage, ShapeLayer):
                cloud = Cloud(points, stage(points))
            elif isinstance(stage, MotionLayer):
                centroids = self._downsample(cloud)
                features, states[index] = stage(centroids, cloud, state[index], moved)
                cloud = Cloud(centroids.points, features)
            else:
                position = self._encode_position(cloud.points, motion)
                inputs = (
                    cloud.points,
                    torch.cat([cloud.features, position], dim=-1) if index else position,
                    state[index],
                )
                features, states[index] = stage(*inputs, moved) if isinstance(stage, PointLSTM) else stage(*inputs)
                cloud = self._downsample(Cloud(cloud.points, features)) if index else Cloud(points, features)
        pooled = pool_max(self.lift(cloud.features))
        if self.last:
            pooled, states[-1] = self.last(pooled, state.last)
        return pooled, PaperState(*states)

    def _downsample(self, cloud: Cloud) -> Cloud:
        count = cloud.points.shape[2] // 2
        if self.architecture.sampling == "farthest":
            return Cloud(*(values[:, :, :count] for values in cloud))
        indices = find_sparsest(cloud.points, count, min(DENSITY_NEIGHBOUR, count))
        return Cloud(*(gather_rows(values, indices).squeeze(-2) for values in cloud))

    def _encode_position(self, points: Tensor, motion: Tensor) -> Tensor:
        """Return the LSTM's extra input (B, T, N, 4): each point's position and time in the clip, as in the authors'
        code. The causal form has no clip, and uses the centre's motion."""
        if not (frames := self.architecture.clip_frames):
            return motion.unsqueeze(2).expand(-1, -1, points.shape[2], -1)
        time = torch.linspace(-1, 1, frames, device=points.device).view(-1, 1, 1).expand(*points.shape[:3], 1)
        return torch.cat([(points + compute_clip_positions(motion)) / 2, time], dim=-1)
