"""The Lightning module that all training shares: data loading, the step, the optimizers and their schedule."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader, Dataset, Sampler

from handcue.models.training.muon import Muon
from handcue.models.training.recipe import Recipe

MAX_GRADIENT_NORM = 2.0
# The linear schedule starts at INITIAL_RATE_FACTOR of the learning rate, and peaks after WARMUP_FRACTION of the steps.
INITIAL_RATE_FACTOR, WARMUP_FRACTION = 0.04, 0.05


class SeededDataset(Dataset[Any], ABC):
    """An example depends only on the seed, `epoch` and its index, so a run can resume."""

    epoch = 0

    @abstractmethod
    def __len__(self) -> int: ...


class _EpochIndexedDataset(Dataset[Any]):
    """Takes (epoch, index) keys, so that a persistent worker's copy of the dataset follows the epoch."""

    def __init__(self, dataset: SeededDataset) -> None:
        self._dataset = dataset

    def __getitem__(self, key: tuple[int, int]) -> Any:
        self._dataset.epoch, index = key
        return self._dataset[index]


class _EpochSampler(Sampler[tuple[int, int]]):
    def __init__(self, indices: list[int], get_epoch: Callable[[], int]) -> None:
        self._indices, self._get_epoch = indices, get_epoch

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        epoch = self._get_epoch()
        return ((epoch, index) for index in self._indices)


class TrainingModule(LightningModule, ABC):
    loader_workers: int | None = None
    """See `RunOptions.loader_workers`."""

    def __init__(self, network: nn.Module, recipe: Recipe, examples: SeededDataset, seed: int) -> None:
        super().__init__()
        self.network, self.recipe, self.examples, self.seed = network, recipe, examples, seed
        self.automatic_optimization = False

    @abstractmethod
    def loss(self, batch: Any) -> tuple[Tensor, Tensor]:
        """Return the loss and the classification accuracy. The first field of `batch` has a row per example."""

    def train_dataloader(self) -> DataLoader[Any]:
        # Called before each epoch. No random state crosses an epoch, so a resumed run equals an uninterrupted one.
        torch.manual_seed(self.seed * 100_003 + self.current_epoch)
        return self._loader

    @cached_property
    def _loader(self) -> DataLoader[Any]:
        """One loader serves the whole run, so each worker receives the pickled dataset only once."""
        worker_count = self.loader_workers
        if worker_count is None:
            worker_count = 0 if self.device.type == "cpu" else (os.process_cpu_count() or 1) // self.trainer.num_devices
        # Every process takes the same number of steps, so the last ones may repeat the first examples.
        indices = (np.arange(self._example_count) * self.trainer.world_size + self.global_rank) % len(self.examples)
        return DataLoader(
            _EpochIndexedDataset(self.examples),
            self._batch_size,
            sampler=_EpochSampler(indices.tolist(), lambda: self.current_epoch),
            num_workers=worker_count,
            persistent_workers=worker_count > 0,
            pin_memory=self.device.type == "cuda",
            # Batch norm rejects a last batch of one example.
            drop_last=self._example_count > self._batch_size and self._example_count % self._batch_size == 1,
            generator=torch.Generator(),
        )

    @property
    def _example_count(self) -> int:
        """Examples per epoch and device."""
        return math.ceil(len(self.examples) / self.trainer.world_size)

    @property
    def _batch_size(self) -> int:
        """Examples per step and device."""
        return math.ceil(self.recipe.batch / self.trainer.world_size)

    def training_step(self, batch: Any) -> Tensor:
        loss = self._compute_and_log_loss("train", batch)
        self.zero_grad()
        self.manual_backward(loss)
        torch.nn.utils.clip_grad_norm_(self.parameters(), MAX_GRADIENT_NORM)
        optimizers = self.optimizers()
        for optimizer in optimizers if isinstance(optimizers, list) else [optimizers]:
            optimizer.step()
        for config in self.trainer.lr_scheduler_configs:
            config.scheduler.step()  # type: ignore[call-arg]
        return loss

    def validation_step(self, batch: Any) -> None:
        self._compute_and_log_loss("validation", batch)

    def _compute_and_log_loss(self, stage: str, batch: Any) -> Tensor:
        loss, accuracy = self.loss(batch)
        metrics = {f"{stage}_loss": loss, f"{stage}_accuracy": accuracy}
        self.log_dict(metrics, prog_bar=True, on_step=False, on_epoch=True, batch_size=len(batch[0]), sync_dist=True)
        return loss

    def configure_optimizers(self) -> OptimizerLRScheduler:
        learning_rate, weight_decay = self.recipe.learning_rate, self.recipe.weight_decay
        parameters = {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}
        optimizers: list[torch.optim.Optimizer]
        if self.recipe.optimizer == "adam":
            optimizers = [torch.optim.Adam(parameters.values(), learning_rate, weight_decay=weight_decay, fused=True)]
        else:
            # The hidden matrices converge in fewer epochs with Muon. Adam takes the other parameters.
            matrices, others = list[Tensor](), list[Tensor]()
            for name, parameter in parameters.items():
                is_hidden_matrix = parameter.ndim == 2 and min(parameter.shape) > 8 and "head" not in name
                (matrices if is_hidden_matrix else others).append(parameter)
            optimizers = [
                Muon(matrices, learning_rate, weight_decay),
                torch.optim.Adam(others, learning_rate, fused=True),
            ]
        # A checkpoint stores only LambdaLR's step, so an extended run follows the longer schedule.
        return optimizers, [LambdaLR(optimizer, self._compute_rate_factor) for optimizer in optimizers]

    def _compute_rate_factor(self, step: int) -> float:
        steps_per_epoch = math.ceil(self._example_count / self._batch_size)
        if self.recipe.milestones is not None:
            return 0.1 ** sum(step >= epoch * steps_per_epoch for epoch in self.recipe.milestones)
        step_count = self.recipe.epochs * steps_per_epoch
        peak_step = max(WARMUP_FRACTION * (step_count + 1) - 1, 0.5)
        return float(np.interp(step, (0, peak_step, step_count), (INITIAL_RATE_FACTOR, 1, 0)))
