"""The small trunk of the shipped depth bundles."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from handcue.models.networks.architecture import CompactArchitecture
from handcue.models.networks.grouping import pool_max
from handcue.models.networks.point_lstm import PointLSTM, PointLSTMPSS, PointLSTMState, SharedState
from handcue.models.networks.set_abstraction import InterFrame, InterFrameState, IntraFrame


class CompactState(NamedTuple):
    inter_frame: InterFrameState
    lstm: PointLSTMState | SharedState


class CompactTrunk(nn.Module):
    """One intra-frame layer, one inter-frame layer and one PointLSTM."""

    def __init__(self, architecture: CompactArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.embed = nn.Linear(3, architecture.width // 2)
        self.intra_frame = IntraFrame(architecture.width // 2, architecture.width, architecture.shape_points, k=6)
        self.inter_frame = InterFrame(architecture.width, architecture.width, architecture.lstm_points, k=3)
        sizes = architecture.width + 4, architecture.width
        self.lstm = PointLSTMPSS(*sizes) if architecture.name == "pointlstm-pss" else PointLSTM(*sizes, architecture.k)
        self.shape = nn.Linear(architecture.width, 2 * architecture.width, bias=False)
        self.lift = nn.Linear(2 * architecture.width, 2 * architecture.width, bias=False)
        self.out_features = 4 * architecture.width

    def initial_state(self, batch: int) -> CompactState:
        architecture = self.architecture
        return CompactState(
            self.inter_frame.initial_state(batch, architecture.shape_points),
            self.lstm.initial_state(batch, architecture.lstm_points),
        )

    def forward(self, points: Tensor, motion: Tensor, state: CompactState) -> tuple[Tensor, CompactState]:
        """Map points (B, T, N, 3) and motion (B, T, 4) to one vector (B, T, out_features) for each frame."""
        architecture = self.architecture
        shape = self.intra_frame(points, self.embed(points).relu_())
        motion_features, inter_frame = self.inter_frame(
            points[:, :, : architecture.shape_points], shape, state.inter_frame
        )
        point_motion = motion.unsqueeze(2).expand(-1, -1, architecture.lstm_points, -1)
        hidden, lstm = self.lstm(
            points[:, :, : architecture.lstm_points], torch.cat([motion_features, point_motion], dim=-1), state.lstm
        )
        lifted = self.lift(torch.cat([motion_features, hidden], dim=-1))
        return torch.cat([pool_max(self.shape(shape)), pool_max(lifted)], dim=-1), CompactState(inter_frame, lstm)
