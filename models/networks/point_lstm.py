"""PointLSTM and PointLSTM-PSS (Min et al., CVPR 2020)."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from handcue.models.networks.grouping import (
    find_nearest,
    gather_rows,
    get_previous_frames,
    pool_max,
    subtract_centroid,
)


class PointLSTMState(NamedTuple):
    """The previous frame's points (B, N, 3), and their hidden and cell states (B, N, H)."""

    points: Tensor
    hidden: Tensor
    cell: Tensor

    def detach(self) -> PointLSTMState:
        """Return the state without its autograd history, for truncated backpropagation through time."""
        return PointLSTMState(*(tensor.detach() for tensor in self))


class SharedState(NamedTuple):
    """The hidden and cell states (B, H) that all points of a frame share."""

    hidden: Tensor
    cell: Tensor

    def detach(self) -> SharedState:
        """Return the state without its autograd history, for truncated backpropagation through time."""
        return SharedState(*(tensor.detach() for tensor in self))


def update_lstm(gates: Iterable[Tensor], cell: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 1: return the hidden and cell states from the gates' pre-activations, in `torch.nn.LSTM`'s order."""
    input_gate, forget_gate, candidate, output_gate = gates
    cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
    return output_gate.sigmoid() * cell.tanh(), cell


def _check_shape(name: str, tensor: Tensor, *expected_shape: int | str) -> None:
    """A string in `expected_shape` names a dimension of any positive size."""
    if tensor.ndim != len(expected_shape) or not all(
        size > 0 if isinstance(expected, str) else size == expected
        for size, expected in zip(tensor.shape, expected_shape, strict=True)
    ):
        raise ValueError(f"{name} must have shape ({', '.join(map(str, expected_shape))}); got {tuple(tensor.shape)}.")


class _GateProjections(nn.Module):
    """An LSTM's gate matrix, split by the part of [x; f; h] that each block multiplies."""

    def __init__(self, in_features: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden_size = hidden_size
        self.from_points = nn.Linear(3, 4 * hidden_size, bias=False)
        self.from_features = nn.Linear(in_features, 4 * hidden_size)
        self.from_hidden = nn.Linear(hidden_size, 4 * hidden_size, bias=False)
        nn.init.ones_(self.from_features.bias[hidden_size : 2 * hidden_size])  # The forget gate starts open.

    def check_inputs(self, points: Tensor, features: Tensor) -> None:
        _check_shape("points", points, "batch", "frames", "points", 3)
        _check_shape("features", features, *points.shape[:3], self.from_features.in_features)

    def project_inputs(self, points: Tensor, features: Tensor) -> Tensor:
        weight = torch.cat([self.from_points.weight, self.from_features.weight], dim=1)
        return nn.functional.linear(torch.cat([points, features], dim=-1), weight, self.from_features.bias)


class PointLSTM(_GateProjections):
    """Eq. 3-4: each point continues the states of its k nearest points in the previous frame.

    The gates of a pair, W [x_i - x_j; f_i; h_j], are A_i + B_j with A = W_x x + W_f f and B = W_h h - W_x x.
    Both are computed once per point, which is exact and takes k times fewer multiplications.
    With `aligned`, neighbours are searched as if the two frames had the same centroid (Eq. 7).
    """

    def __init__(self, in_features: int, hidden_size: int, k: int = 16, aligned: bool = False) -> None:
        super().__init__(in_features, hidden_size)
        self.k, self.aligned = k, aligned

    def initial_state(self, batch: int, points: int) -> PointLSTMState:
        zeros = self.from_hidden.weight.new_zeros
        return PointLSTMState(*(zeros(batch, points, width) for width in (3, self.hidden_size, self.hidden_size)))

    def find_neighbours(self, points: Tensor, previous_points: Tensor) -> Tensor:
        """Return, for `points` (..., N, 3), the indices (..., N, k) of the previous points whose states they use."""
        if self.aligned:
            points, previous_points = subtract_centroid(points), subtract_centroid(previous_points)
        return find_nearest(points, previous_points, min(self.k, previous_points.shape[-2]))

    def forward(
        self, points: Tensor, features: Tensor, state: PointLSTMState | None = None, moved: Tensor | None = None
    ) -> tuple[Tensor, PointLSTMState]:
        """Map points (B, T, N, 3) and features (B, T, N, C) to hidden states (B, T, N, H). If each frame has its
        own origin, `moved` (B, T, 1, 3) is its displacement from the previous frame's origin."""
        self.check_inputs(points, features)
        batch_size, frame_count, point_count, _ = points.shape
        state = state or self.initial_state(batch_size, point_count)._replace(points=points[:, 0])
        # One frame may follow a frame with another number of points.
        _check_shape("state.points", state.points, batch_size, point_count if frame_count > 1 else "points", 3)
        _check_shape("state.hidden", state.hidden, *state.points.shape[:2], self.hidden_size)
        _check_shape("state.cell", state.cell, *state.hidden.shape)
        previous_points = get_previous_frames(state.points, points)
        previous_points = previous_points if moved is None else previous_points - moved
        neighbours = self.find_neighbours(points, previous_points)
        previous_weight = torch.cat([-self.from_points.weight, self.from_hidden.weight], dim=1)
        gates, outputs = self.project_inputs(points, features), []
        # Under autocast the gates have a narrower dtype, which the states must match.
        hidden, cell, previous_points = (tensor.to(gates.dtype) for tensor in (*state[1:], previous_points))
        frames = zip(gates.unbind(1), previous_points.unbind(1), neighbours.unbind(1), strict=True)
        for point_gates, frame_previous_points, frame_neighbours in frames:
            neighbour_gates = nn.functional.linear(torch.cat([frame_previous_points, hidden], dim=-1), previous_weight)
            hidden, cell = self._update_states(point_gates, neighbour_gates, cell, frame_neighbours)
            outputs.append(hidden)
        return torch.stack(outputs, dim=1), PointLSTMState(points[:, -1], hidden, cell)

    def _update_states(
        self, point_gates: Tensor, neighbour_gates: Tensor, cell: Tensor, neighbours: Tensor
    ) -> tuple[Tensor, Tensor]:
        # Splitting the gates before the gather copies k times less.
        terms = zip(point_gates.unsqueeze(-2).chunk(4, dim=-1), neighbour_gates.chunk(4, dim=-1), strict=True)
        hidden, cell = update_lstm((a + gather_rows(b, neighbours) for a, b in terms), gather_rows(cell, neighbours))
        return pool_max(hidden), pool_max(cell)


class PointLSTMPSS(_GateProjections):
    """Eq. 5-6: every point updates one shared state, and the updates are averaged."""

    def initial_state(self, batch: int, points: int) -> SharedState:
        zeros = self.from_hidden.weight.new_zeros
        return SharedState(zeros(batch, self.hidden_size), zeros(batch, self.hidden_size))

    def forward(self, points: Tensor, features: Tensor, state: SharedState | None = None) -> tuple[Tensor, SharedState]:
        """Map points (B, T, N, 3) and features (B, T, N, C) to each point's virtual hidden state (B, T, N, H)."""
        self.check_inputs(points, features)
        state, outputs = state or self.initial_state(points.shape[0], points.shape[2]), []
        _check_shape("state.hidden", state.hidden, points.shape[0], self.hidden_size)
        _check_shape("state.cell", state.cell, *state.hidden.shape)
        for point_gates in self.project_inputs(points, features).unbind(1):
            gates = point_gates + self.from_hidden(state.hidden).unsqueeze(1)
            hidden, cell = update_lstm(gates.chunk(4, dim=-1), state.cell.unsqueeze(1))
            state = SharedState(hidden.mean(1), cell.mean(1))
            outputs.append(hidden)
        return torch.stack(outputs, dim=1), state
