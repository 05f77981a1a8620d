"""Writes the step in PyTorch's own formats. Each writer loads its file again and returns the loaded step."""

import io
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

import torch

from handcue.models.export.step_module import SingleStepModule
from handcue.models.export.torch_runtime import HAS_TORCHSCRIPT, StepFunction, trace_step

EXPORTED_PROGRAM_STEP, TORCHSCRIPT_STEP = "step.pt2", "step.pt"


def write_exported_program(step_module: SingleStepModule, path: Path) -> StepFunction:
    inputs = step_module.create_example_inputs()
    program = torch.export.export(step_module, inputs, dynamic_shapes=step_module.get_dynamic_shapes())
    for module in program.graph_module.modules():
        assert isinstance(module, torch.fx.GraphModule)
        for node in module.graph.nodes:
            node.meta.pop("stack_trace", None)  # It contains absolute source paths.
    torch.export.save(program, path)
    return torch.export.load(path).module()


def write_torchscript(step_module: SingleStepModule, path: Path) -> StepFunction:
    with warnings.catch_warnings(action="ignore"):  # TorchScript is deprecated in every release that has it.
        torch.jit.save(trace_step(step_module), buffer := io.BytesIO())  # type: ignore[attr-defined]
        # The archive's .debug_pkl members contain absolute source paths, and loading does not need them.
        with zipfile.ZipFile(buffer) as source, zipfile.ZipFile(path, "w") as target:
            for member in source.infolist():
                if not member.filename.endswith(".debug_pkl"):
                    target.writestr(member, source.read(member))
        loaded: StepFunction = torch.jit.load(path)  # type: ignore[attr-defined]
    return loaded


WRITERS: dict[str, Callable[[SingleStepModule, Path], StepFunction]] = {EXPORTED_PROGRAM_STEP: write_exported_program}
if HAS_TORCHSCRIPT:
    WRITERS[TORCHSCRIPT_STEP] = write_torchscript
