"""Compares an exported model with the network that it was exported from."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from handcue.models.export.step_module import SingleStepModule
from handcue.streaming.inference.runtime import ModelRuntime, StepInput

STEP_COUNT = 24
TOLERANCE = 1e-3


class ExportError(RuntimeError):
    """An exported model's outputs differ from the network's."""


def generate_random_inputs(step_count: int, point_count: int) -> tuple[Tensor, Tensor]:
    """Return seeded points (T, N, 3) and motion (T, 4) with the magnitudes of a real hand."""
    generator = torch.Generator().manual_seed(0)
    points_m = torch.randn(step_count, point_count, 3, generator=generator) * 0.04
    motion = torch.randn(step_count, 4, generator=generator) * 0.2
    motion[:, 3] = 1 / 15
    return points_m, motion


def check_outputs(file_name: str, actual: ArrayLike, expected: ArrayLike) -> None:
    # Written with `not <=`, so that NaN fails too.
    if not (max_error := np.abs(np.subtract(actual, expected)).max()) <= TOLERANCE:
        raise ExportError(f"{file_name} differs from PyTorch by {max_error:.2g}; the tolerance is {TOLERANCE}.")


@torch.no_grad()
def check_step_parity(file_name: str, runtime: ModelRuntime, step_module: SingleStepModule) -> None:
    """Compare `runtime`, run frame by frame, with one forward pass of the network over the whole sequence."""
    points_m, motion = generate_random_inputs(STEP_COUNT, step_module.point_count)
    outputs, _ = step_module.network(points_m[None], motion[None], step_module.network.initial_state(1))
    expected_rows = torch.cat([scores[0].flatten(1) for scores in step_module.compute_scores(outputs)], dim=1)
    state = runtime.initial_state()
    for frame_points_m, frame_motion, expected in zip(points_m, motion, expected_rows, strict=True):
        ((scores, state),) = runtime([StepInput(frame_points_m.numpy(), frame_motion.numpy(), state)])
        actual = [*scores.classes.flat, scores.ended, scores.started_ago_s, scores.ended_ago_s]
        check_outputs(file_name, actual, expected.numpy())
