"""The model step on PyTorch, for `--runtime torch` and `--runtime torchscript`."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from handcue.models.export.step_module import SingleStepModule
from handcue.models.networks.loading import load_causal_network
from handcue.streaming.core.errors import InputError
from handcue.streaming.inference.bundle import Bundle, Manifest
from handcue.streaming.inference.runtime import Device, Scores, State, StepInput

HAS_TORCHSCRIPT = hasattr(torch.jit, "trace")
LAST_TORCHSCRIPT_RELEASE = "2.15"
StepFunction = Callable[..., Sequence[Tensor]]


class TorchRuntime:
    """Runs all pending streams as one batch. Each stream's state stays on `device`."""

    def __init__(self, step: StepFunction, manifest: Manifest, device: Device = "cpu", name: str = "PyTorch") -> None:
        self.provider = f"{name} on {device}"
        self._step, self._device, self._state_shapes = step, device, list(manifest.state_shapes.values())

    def initial_state(self) -> list[Tensor]:
        return [torch.zeros(shape, device=self._device) for shape in self._state_shapes]

    @torch.no_grad()
    def __call__(self, inputs: Sequence[StepInput]) -> list[tuple[Scores, State]]:
        if not inputs:
            return []
        points_m = torch.from_numpy(np.stack([item.points_m for item in inputs])).to(self._device)
        motion = torch.from_numpy(np.stack([item.motion for item in inputs])).to(self._device)
        state = map(torch.cat, zip(*(item.state for item in inputs), strict=True))
        classes, timing, *next_state = self._step(points_m, motion, *state)
        next_states = zip(*(torch.split(tensor, 1) for tensor in next_state), strict=True)
        rows = zip(classes.cpu().numpy(), timing.tolist(), next_states, strict=True)
        return [(Scores(probabilities, *times), list(tensors)) for probabilities, times, tensors in rows]


def load_torch_runtime(bundle: Bundle, device: Device = "cpu", *, torchscript: bool = False) -> TorchRuntime:
    """Build the step from weights.npz. Loading step.pt or step.pt2 would execute code from the file."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda needs a CUDA device, and PyTorch finds none.")
    # The scheduler parallelizes across streams, and TF32 would change which neighbours are selected.
    torch.set_num_threads(1)
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False  # cuDNN has its own setting, which covers the GRU and LSTM.
    step_module = SingleStepModule(load_causal_network(bundle).to(device), bundle.manifest)
    if torchscript:
        return TorchRuntime(trace_step(step_module), bundle.manifest, device, "TorchScript")
    return TorchRuntime(step_module, bundle.manifest, device)


@torch.no_grad()
def trace_step(step_module: SingleStepModule) -> StepFunction:
    if not HAS_TORCHSCRIPT:
        raise InputError(
            f"TorchScript needs torch {LAST_TORCHSCRIPT_RELEASE} or older, and torch {torch.__version__} is installed. "
            f'Use --runtime torch, or run: pip install "torch=={LAST_TORCHSCRIPT_RELEASE}.*"'
        )
    # The tracer warns of its deprecation and of each shape that it records as a constant.
    with warnings.catch_warnings(action="ignore"):
        traced: StepFunction = torch.jit.trace(step_module, step_module.create_example_inputs())  # type: ignore[attr-defined]
    return traced
