"""The training loop and ONNX export of the pose networks."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from handcue.models.export.onnx_writer import export_model
from handcue.models.poses.networks import ScoreHead
from handcue.models.poses.samples import PoseSamples, concatenate_samples
from handcue.models.training.muon import Muon
from handcue.streaming.core.frames import Floats
from handcue.streaming.poses.classes import CLASS_COUNT
from handcue.streaming.poses.classifier import INPUT_NAME, OUTPUT_NAME

LEARNING_RATE, WEIGHT_DECAY, LABEL_SMOOTHING = 6e-3, 0.05, 0.03
WARMUP_FRACTION = 0.03
LOG_INTERVAL_STEPS = 500

logger = logging.getLogger(__name__)


def compute_closure(curls: Tensor) -> Tensor:
    """Return the closure (N, 1) for finger `curls` (N, 4). The least curled finger dominates, so pointing is open."""
    return 0.75 * curls.amin(1, keepdim=True) + 0.25 * curls.mean(1, keepdim=True)


def train_network(
    network: nn.Module,
    sources: Sequence[tuple[PoseSamples, int]],
    augment: Callable[[Floats, np.random.Generator], Floats],
    step_count: int,
    rng: np.random.Generator,
) -> None:
    """Train `network` in place. Each of `sources` is a set of samples and the number of them in each batch."""
    matrices = [parameter for parameter in network.parameters() if parameter.ndim == 2]
    vectors = [parameter for parameter in network.parameters() if parameter.ndim != 2]
    optimizers = Muon(matrices, LEARNING_RATE, WEIGHT_DECAY), torch.optim.Adam(vectors, LEARNING_RATE)
    losses = []
    network.train()
    for step in range(step_count):
        batch = concatenate_samples(
            [samples.select_rows(rng.integers(len(samples.curls), size=count)) for samples, count in sources]
        )
        logits, curls = network(torch.from_numpy(augment(batch.points_m, rng))), torch.from_numpy(batch.curls)
        loss = functional.cross_entropy(
            logits[:, :CLASS_COUNT], torch.from_numpy(batch.class_indices), label_smoothing=LABEL_SMOOTHING
        ) + 2 * functional.binary_cross_entropy_with_logits(
            logits[:, CLASS_COUNT:], torch.cat([compute_closure(curls), curls], 1)
        )
        network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        progress = (step + 0.5) / step_count
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(progress / WARMUP_FRACTION, 1 - progress)
            optimizer.step()
        losses.append(loss.item())
        if len(losses) % LOG_INTERVAL_STEPS == 0:
            logger.info("Step %d of %d: loss %.3f", step + 1, step_count, np.mean(losses[-LOG_INTERVAL_STEPS:]))
    network.eval()


def export_network(network: nn.Module, features: Floats, path: Path) -> None:
    """Write `network` to `path` as ONNX with a batch size of 1. `features` is an example batch."""
    inputs = (torch.from_numpy(features[:1]),)
    model = export_model(ScoreHead(network).eval(), inputs, input_names=[INPUT_NAME], output_names=[OUTPUT_NAME])
    path.write_bytes(model.SerializeToString())
