"""Training of a served model on streams."""

from typing import Any

from torch import Tensor

from handcue.models.networks.gesture_network import GestureNetwork, NetworkState
from handcue.models.training.base_module import SeededDataset, TrainingModule
from handcue.models.training.recipe import Recipe
from handcue.models.training.stream_loss import compute_stream_loss


class StreamModule(TrainingModule):
    network: GestureNetwork

    def __init__(
        self, network: GestureNetwork, recipe: Recipe, dataset: SeededDataset, seed: int, variant_count: int
    ) -> None:
        super().__init__(network, recipe, dataset, seed)
        self._variant_count = variant_count
        self._previous_state: NetworkState | None = None

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()
        self._previous_state = None

    def loss(self, batch: Any) -> tuple[Tensor, Tensor]:
        """`batch` is a collated StreamBatch."""
        batch_size = len(batch.points_m)
        state = self.network.initial_state(batch_size)
        if self._previous_state and self.training:
            # Continuing from another stream's final state trains the states that a long stream reaches.
            state = state.unflatten(
                tensor[:batch_size].detach() * batch.is_continuation.view(-1, *[1] * (tensor.ndim - 1))
                for tensor in self._previous_state.flatten().values()
            )
        outputs, self._previous_state = self.network(batch.points_m, batch.motion, state)
        return compute_stream_loss(outputs, batch.targets, self._variant_count, self.recipe.label_smoothing)
