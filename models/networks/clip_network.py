"""The networks in the papers' form, which classify a whole clip."""

import torch
from torch import Tensor, nn

from handcue.models.networks.architecture import Architecture, PoseArchitecture
from handcue.models.networks.grouping import pool_max
from handcue.models.networks.input_scaling import MOTION_SCALE, POINT_SCALE
from handcue.models.networks.recurrent import StackedLSTM
from handcue.models.networks.set_abstraction import Dense, Norm
from handcue.models.networks.trunks import create_trunk


class ClipNetwork(nn.Module):
    """Pools point features by their maximum over time, and joint features by a stacked LSTM's last hidden state."""

    def __init__(self, architecture: Architecture, class_count: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.architecture = architecture
        self.motion_scale = nn.Buffer(torch.tensor(MOTION_SCALE), persistent=False)
        self.trunk, self.dropout = create_trunk(architecture), nn.Dropout(dropout)
        width, self.memory = self.trunk.out_features, None
        if isinstance(architecture, PoseArchitecture):
            self.frame, width = Dense(width, architecture.frame_width), architecture.frame_width
            self.memory = StackedLSTM(width, width, architecture.layers)
        self.norm = Norm(width)
        self.head = nn.Linear(width, class_count)

    def forward(self, points_m: Tensor, motion: Tensor) -> Tensor:
        """Map the inputs of `GestureNetwork` to class logits (B, classes)."""
        batch = points_m.shape[0]
        frames, _ = self.trunk(points_m * POINT_SCALE, motion * self.motion_scale, self.trunk.initial_state(batch))
        if self.memory:
            pooled = self.memory(self.frame(self.dropout(frames)), self.memory.initial_state(batch))[0][:, -1]
        else:
            pooled = pool_max(frames)
        logits: Tensor = self.head(self.dropout(self.norm(pooled)))
        return logits
