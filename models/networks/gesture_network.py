"""The causal network that bundles serve: a trunk on each frame, a recurrent layer over time, and a linear head."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from handcue.models.networks.architecture import Architecture, PoseArchitecture
from handcue.models.networks.input_scaling import MOTION_SCALE, POINT_SCALE
from handcue.models.networks.recurrent import GRU, StackedLSTM
from handcue.models.networks.set_abstraction import Dense, Norm
from handcue.models.networks.trunks import create_trunk

# The head's outputs are the class logits, then `Outputs.ended` and the two columns of `Outputs.ago_s`.
TIMING_OUTPUT_COUNT = 3
TIMING_OUTPUTS = slice(-TIMING_OUTPUT_COUNT, None)


class Outputs(NamedTuple):
    """For each step: class logits (B, T, classes), the logit (B, T) that a gesture has just ended, and the
    seconds (B, T, 2) since that gesture's start and end."""

    classes: Tensor
    ended: Tensor
    ago_s: Tensor


class NetworkState(NamedTuple):
    trunk: Any
    """Tensors in nested named tuples. Their field names become the ONNX input names."""
    memory: Tensor

    def flatten(self) -> dict[str, Tensor]:
        """Return the tensors by name, in the order of an exported step's inputs."""
        return dict(_iterate_leaves(self.trunk, ())) | {"memory": self.memory}

    def unflatten(self, tensors: Iterable[Tensor]) -> NetworkState:
        """Return a state with this structure that holds `tensors`. This is the inverse of `flatten`."""
        remaining = iter(tensors)
        return NetworkState(_replace_leaves(self.trunk, remaining), next(remaining))


class GestureNetwork(nn.Module):
    """For points, a GRU replaces the paper's pooling over the whole clip. For joints, the LSTM is the paper's."""

    def __init__(self, architecture: Architecture, class_count: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.architecture, self.class_count = architecture, class_count
        width, frame_width = architecture.width, architecture.frame_width
        self.motion_scale = nn.Buffer(torch.tensor(MOTION_SCALE), persistent=False)
        self.trunk = create_trunk(architecture)
        self.path = Dense(4, width)
        self.pooled_norm = nn.Identity() if architecture.trunk == "pose" else Norm(self.trunk.out_features)
        self.frame = Dense(self.trunk.out_features + width, frame_width)
        self.memory = (
            StackedLSTM(frame_width, frame_width, architecture.layers)
            if isinstance(architecture, PoseArchitecture)
            else GRU(frame_width, frame_width)
        )
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(frame_width, class_count + TIMING_OUTPUT_COUNT)

    def initial_state(self, batch: int) -> NetworkState:
        return NetworkState(self.trunk.initial_state(batch), self.memory.initial_state(batch))

    def forward(self, points_m: Tensor, motion: Tensor, state: NetworkState) -> tuple[Outputs, NetworkState]:
        """Take centred points or joints (B, T, N, 3), and motion (B, T, 4): the centre's velocity in m/s and the
        seconds since the previous step."""
        features, trunk_state = self.encode_frames(points_m, motion, state.trunk)
        outputs, memory = self.decode_features(features, state.memory)
        return outputs, NetworkState(trunk_state, memory)

    def encode_frames(self, points_m: Tensor, motion: Tensor, trunk_state: Any) -> tuple[Tensor, Any]:
        """Return each frame's feature vector (B, T, frame_width), and the trunk's next state."""
        motion = motion * self.motion_scale
        pooled, trunk_state = self.trunk(points_m * POINT_SCALE, motion, trunk_state)
        pooled = self.dropout(self.pooled_norm(pooled).relu())
        return self.frame(torch.cat([pooled, self.path(motion)], dim=-1)), trunk_state

    def decode_features(self, features: Tensor, memory: Tensor) -> tuple[Outputs, Tensor]:
        """Run the recurrent layer and the head on the result of `encode_frames`."""
        hidden, memory = self.memory(features, memory)
        classes, ended, ago_s = self.head(self.dropout(hidden)).split([self.class_count, 1, 2], dim=-1)
        return Outputs(classes, ended.squeeze(-1), ago_s), memory


def _iterate_leaves(state: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Tensor]]:
    if isinstance(state, Tensor):
        yield "_".join(path), state
    else:
        for index, child in enumerate(state):
            yield from _iterate_leaves(child, (*path, state._fields[index]))


def _replace_leaves(state: Any, tensors: Iterator[Tensor]) -> Any:
    if isinstance(state, Tensor):
        return next(tensors)
    return type(state)(*[_replace_leaves(child, tensors) for child in state])
