"""Writes a network as ONNX, and checks the file against PyTorch."""

import logging
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from handcue.models.export.parity_check import check_outputs, check_step_parity, generate_random_inputs
from handcue.models.export.step_module import SingleStepModule
from handcue.models.export.view_elimination import eliminate_views
from handcue.models.networks.clip_network import ClipNetwork
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.inference.onnx_runtime import OnnxRuntime, open_session


def write_onnx_step(step_module: SingleStepModule, path: Path) -> None:
    state_names = list(step_module.example_state.flatten())
    model = export_model(
        step_module,
        step_module.create_example_inputs(),
        input_names=["points_m", "motion", *state_names],
        output_names=["classes", "timing", *(f"next_{name}" for name in state_names)],
        dynamic_shapes=step_module.get_dynamic_shapes(),
    )
    onnx.save(eliminate_views(model), path)
    check_step_parity(path.name, OnnxRuntime(path), step_module)


def write_onnx_clip(network: ClipNetwork, preprocessing: Preprocessing, path: Path) -> None:
    assert preprocessing.clip_frames
    points_m, motion = (rows[None] for rows in generate_random_inputs(preprocessing.clip_frames, preprocessing.points))
    model = export_model(network, (points_m, motion), input_names=["points_m", "motion"], output_names=["logits"])
    onnx.save(model, path)
    (logits,) = open_session(path, "cpu").run(None, {"points_m": points_m.numpy(), "motion": motion.numpy()})
    check_outputs(
        path.name, torch.from_numpy(logits).softmax(-1).numpy(), network(points_m, motion).softmax(-1).numpy()
    )


def export_model(module: nn.Module, inputs: tuple[Tensor, ...], **options: Any) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    program = torch.onnx.export(module, inputs, verbose=False, **options)
    assert program
    # The exporter records stack traces, which contain absolute source paths.
    ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto
