"""The network as a function of one frame and flat state tensors, which is the form that every format exports."""

import torch
from torch import Tensor, nn

from handcue.models.networks.gesture_network import GestureNetwork, Outputs
from handcue.streaming.inference.bundle import Manifest
from handcue.streaming.inference.runtime import BATCH

# torch.export specializes a dimension whose example size is 1.
EXAMPLE_BATCH_SIZE = 2


class SingleStepModule(nn.Module):
    """Maps points (B, N, 3), motion (B, 4) and the state tensors to `compute_scores`' result and the next state."""

    def __init__(self, network: GestureNetwork, manifest: Manifest) -> None:
        super().__init__()
        self.network = network
        self.variant_count, self.point_count = len(manifest.variants), manifest.preprocessing.points
        self.example_state = network.initial_state(EXAMPLE_BATCH_SIZE)
        self.eval()

    def forward(self, points_m: Tensor, motion: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        outputs, next_state = self.network(
            points_m.unsqueeze(1), motion.unsqueeze(1), self.example_state.unflatten(state)
        )
        return *(scores.squeeze(1) for scores in self.compute_scores(outputs)), *next_state.flatten().values()

    def compute_scores(self, outputs: Outputs) -> tuple[Tensor, Tensor]:
        """Return class probabilities (B, T, labels, variants) and timing (B, T, 3), in the order of `Scores`."""
        classes = torch.unflatten(outputs.classes.softmax(-1), -1, (-1, self.variant_count))
        return classes, torch.cat([outputs.ended.sigmoid().unsqueeze(-1), outputs.ago_s], dim=-1)

    def create_example_inputs(self) -> tuple[Tensor, ...]:
        zeros = self.example_state.memory.new_zeros
        points_m, motion = zeros(EXAMPLE_BATCH_SIZE, self.point_count, 3), zeros(EXAMPLE_BATCH_SIZE, 4) + 0.1
        return points_m, motion, *self.example_state.flatten().values()

    def get_dynamic_shapes(self) -> tuple[object, ...]:
        """Return the `dynamic_shapes` argument of `torch.export` that makes the batch dimension variable."""
        batch_axis = {0: torch.export.Dim(BATCH)}
        return batch_axis, batch_axis, (batch_axis,) * len(self.example_state.flatten())
