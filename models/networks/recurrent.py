"""Recurrent layers over whole frames, whose state is one tensor with the batch first."""

import torch
from torch import Tensor, nn


class GRU(nn.GRU):
    def __init__(self, in_features: int, hidden_size: int) -> None:
        super().__init__(in_features, hidden_size, batch_first=True)

    def initial_state(self, batch: int) -> Tensor:
        return next(self.parameters()).new_zeros(batch, self.hidden_size)

    def forward(self, frames: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        outputs, state = super().forward(frames, state.unsqueeze(0))
        return outputs, state.squeeze(0)


class StackedLSTM(nn.LSTM):
    """The state (B, 2 * layers, H) holds each layer's hidden state, then each layer's cell."""

    def __init__(self, in_features: int, hidden_size: int, layers: int) -> None:
        super().__init__(in_features, hidden_size, layers, batch_first=True)
        for name, bias in self.named_parameters():
            if name.startswith("bias_ih"):  # The forget gate starts open.
                nn.init.ones_(bias[hidden_size : 2 * hidden_size])

    def initial_state(self, batch: int) -> Tensor:
        return next(self.parameters()).new_zeros(batch, 2 * self.num_layers, self.hidden_size)

    def forward(self, frames: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        hidden, cell = state.transpose(0, 1).contiguous().chunk(2)
        outputs, next_state = super().forward(frames, (hidden, cell))
        return outputs, torch.cat(next_state).transpose(0, 1)
