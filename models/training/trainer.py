"""Trains a network through Lightning. A run resumes from its last finished epoch."""

import logging
import sys
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint, RichProgressBar
from lightning.pytorch.loggers import TensorBoardLogger
from torch import Tensor, distributed
from torch.utils.data import DataLoader

from handcue.models.networks.clip_network import ClipNetwork
from handcue.models.networks.gesture_network import GestureNetwork
from handcue.models.networks.loading import Network
from handcue.models.training.base_module import TrainingModule
from handcue.models.training.checkpoints import (
    check_resumable,
    count_finished_epochs,
    load_checkpoint,
    load_network_weights,
)
from handcue.models.training.clip_module import ClipDataset, ClipModule
from handcue.models.training.job import TrainingJob
from handcue.models.training.metrics_log import MetricsLog
from handcue.models.training.output_directory import BEST_CHECKPOINT, LAST_CHECKPOINT
from handcue.models.training.run_options import DEFAULT_RUN_OPTIONS, RunOptions
from handcue.models.training.stream_dataset import StreamDataset
from handcue.models.training.stream_module import StreamModule
from handcue.streaming.core.errors import InputError

MAX_VALIDATION_INTERVAL = 5


def is_first_process() -> bool:
    """With several devices, every process runs the same command, and only the first writes files."""
    return not distributed.is_initialized() or distributed.get_rank() == 0


def train_network(
    job: TrainingJob,
    directory: Path,
    options: RunOptions = DEFAULT_RUN_OPTIONS,
    initial_weights: Mapping[str, Tensor] | None = None,
) -> Network:
    """Train with checkpoints and metrics in `directory`, and return the network in evaluation mode on the CPU."""
    if job.recipe.architecture.name == "deformable-pose-traversal" and not initial_weights and job.recipe.epochs > 1:
        job, initial_weights = _train_plain_stage(job, directory, options)
    recipe, class_count = job.recipe, job.label_schema.class_count
    torch.manual_seed(job.seed)
    dataset_type = ClipDataset if recipe.architecture.clip_frames else StreamDataset
    examples = dataset_type(job.train, job.label_schema, job.preprocessing, recipe, job.seed)
    network: Network
    if recipe.architecture.clip_frames:
        network = ClipNetwork(recipe.architecture, class_count, recipe.dropout)
        module: TrainingModule = ClipModule(network, recipe, examples, job.seed)
    else:
        network = GestureNetwork(recipe.architecture, class_count, recipe.dropout)
        module = StreamModule(network, recipe, examples, job.seed, len(job.label_schema.variants))
    network.load_state_dict(network.state_dict() | dict(initial_weights or {}))
    validation_loader = None
    if job.validation.clips:
        validation_examples = dataset_type(job.validation, job.label_schema, job.preprocessing, recipe, job.seed)
        validation_loader = DataLoader(validation_examples, recipe.batch)
    run_trainer(module, job, directory, options, validation_loader)
    return network


def _train_plain_stage(job: TrainingJob, directory: Path, options: RunOptions) -> tuple[TrainingJob, dict[str, Tensor]]:
    """Train the plain network that initializes a deformable one, as in the paper, for half of the epochs.

    Return the job of the remaining epochs and its initial weights. Extending a run lengthens only the second stage.
    """
    plain_directory, plain_epochs = directory / "plain", job.recipe.epochs // 2
    if (directory / LAST_CHECKPOINT).exists() and (plain_directory / LAST_CHECKPOINT).exists():
        plain_epochs = count_finished_epochs(load_checkpoint(plain_directory / LAST_CHECKPOINT))
        weights = load_network_weights(plain_directory / LAST_CHECKPOINT)
    else:
        plain_recipe = job.recipe.with_architecture(name="pose-traversal").model_copy(update={"epochs": plain_epochs})
        weights = train_network(replace(job, recipe=plain_recipe), plain_directory, options).state_dict()
    recipe = job.recipe.model_copy(update={"epochs": job.recipe.epochs - plain_epochs})
    # Another seed gives the second stage other examples.
    return replace(job, recipe=recipe, seed=job.seed + 2**31), weights


def run_trainer(
    module: TrainingModule,
    job: TrainingJob,
    directory: Path,
    options: RunOptions,
    validation_loader: DataLoader[Any] | None = None,
) -> None:
    """Fit `module`, from the checkpoint in `directory` if there is one. Ctrl+C raises KeyboardInterrupt."""
    if options.accelerator == "cuda" and torch.cuda.device_count() < options.devices:
        raise InputError(f"--device cuda needs {options.devices} GPUs, and PyTorch finds {torch.cuda.device_count()}.")
    identity, epochs = _compute_identity(module, job), module.recipe.epochs
    checkpoint_path, finished_epochs = directory / LAST_CHECKPOINT, 0
    if checkpoint_path.exists():
        check_resumable(directory, checkpoint := load_checkpoint(checkpoint_path), identity)
        finished_epochs = count_finished_epochs(checkpoint)
    module.save_hyperparameters(identity, logger=False)
    module.loader_workers = options.loader_workers
    for name in "lightning.pytorch", "lightning.fabric":
        logging.getLogger(name).setLevel(logging.WARNING)
    last_saver = ModelCheckpoint(
        directory, checkpoint_path.stem, save_on_train_epoch_end=True, enable_version_counter=False
    )
    best_saver = ModelCheckpoint(
        directory,
        Path(BEST_CHECKPOINT).stem,
        monitor="validation_loss" if validation_loader else "train_loss",
        save_weights_only=True,
        save_on_train_epoch_end=not validation_loader,
        enable_version_counter=False,
    )
    trainer = Trainer(
        max_epochs=epochs,
        accelerator=options.accelerator,
        devices=options.devices,
        precision="bf16-mixed" if options.bfloat16 else "32-true",
        callbacks=[MetricsLog(directory), best_saver, last_saver, RichProgressBar(leave=True)],
        logger=options.tensorboard and TensorBoardLogger(directory, "tensorboard", version=""),
        enable_model_summary=False,
        reload_dataloaders_every_n_epochs=1,
        use_distributed_sampler=False,
        # The largest interval that also validates the last epoch.
        check_val_every_n_epoch=max(
            interval for interval in range(1, MAX_VALIDATION_INTERVAL + 1) if epochs % interval == 0
        ),
        num_sanity_val_steps=0,
        limit_val_batches=None if validation_loader else 0,
    )
    if finished_epochs and trainer.is_global_zero:
        print(f"Resuming {directory} after epoch {finished_epochs} of {epochs}.", file=sys.stderr)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"lightning\.")  # Advice on worker counts and existing directories.
        # Gradients of saturated gates underflow to denormal numbers, which are slow on a CPU.
        torch.set_flush_denormal(True)
        try:
            resume_path = checkpoint_path if finished_epochs else None
            trainer.fit(module, val_dataloaders=validation_loader, ckpt_path=resume_path, weights_only=True)
        except SystemExit as error:
            if isinstance(error.__context__, KeyboardInterrupt):  # Lightning converts it.
                raise KeyboardInterrupt from None
            raise
        finally:
            torch.set_flush_denormal(False)
    module.network.cpu().eval()


def _compute_identity(module: TrainingModule, job: TrainingJob) -> dict[str, Any]:
    """Return the settings that must be equal for a run to resume."""
    checksum = sum(parameter.detach().double().abs().sum().item() for parameter in module.parameters())
    identity = job.get_identity() | {
        "recipe": job.recipe.model_dump(mode="json"),
        "initial_weights_checksum": round(checksum, 3),
    }
    identity.pop("architecture", None)
    return identity
