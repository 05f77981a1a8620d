"""Writes a network as a bundle. Every model file is checked against PyTorch before it is copied there."""

import logging
import shutil
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from handcue.models.export.onnx_writer import write_onnx_clip, write_onnx_step
from handcue.models.export.parity_check import check_step_parity
from handcue.models.export.step_module import SingleStepModule
from handcue.models.export.torch_export import EXPORTED_PROGRAM_STEP, TORCHSCRIPT_STEP, WRITERS
from handcue.models.export.torch_runtime import TorchRuntime
from handcue.models.networks.clip_network import ClipNetwork
from handcue.models.networks.loading import Network
from handcue.streaming.inference.bundle import MANIFEST, ONNX_CLIP, ONNX_STEP, WEIGHTS, Bundle, Manifest

logger = logging.getLogger(__name__)


def export_bundle(
    network: Network,
    manifest: Manifest,
    directory: Path,
    *,
    pytorch_formats: bool = True,
    complete_bundle: Callable[[Bundle], Manifest] = lambda bundle: bundle.manifest,
) -> Bundle:
    """Write the ONNX model, the weights and the manifest, then step.pt2 and, where torch has TorchScript, step.pt.

    If the ONNX model fails its check, `directory` is unchanged. A PyTorch format that fails is logged and skipped.
    `complete_bundle` receives the ONNX bundle in a temporary directory, may add files, and returns the final manifest.
    """
    network.cpu().eval()
    # The exporters warn about their own internals, such as the flattened weights of nn.GRU.
    with tempfile.TemporaryDirectory() as temporary_name, torch.no_grad(), warnings.catch_warnings(action="ignore"):
        staging_directory = Path(temporary_name)
        if isinstance(network, ClipNetwork):
            write_onnx_clip(network, manifest.preprocessing, staging_directory / ONNX_CLIP)
        else:
            write_onnx_step(SingleStepModule(network, manifest), staging_directory / ONNX_STEP)
        weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
        np.savez_compressed(staging_directory / WEIGHTS, **weights)
        (staged_bundle := Bundle(staging_directory, manifest)).save_manifest()
        Bundle(staging_directory, manifest := complete_bundle(staged_bundle)).save_manifest()

        directory.mkdir(parents=True, exist_ok=True)
        for stale_name in EXPORTED_PROGRAM_STEP, TORCHSCRIPT_STEP:
            (directory / stale_name).unlink(missing_ok=True)
        # The manifest marks a complete bundle, so it is copied last.
        for path in sorted(staging_directory.iterdir(), key=lambda path: path.name == MANIFEST):
            shutil.copyfile(path, directory / path.name)
        if pytorch_formats and not isinstance(network, ClipNetwork):
            _write_pytorch_formats(SingleStepModule(network, manifest), manifest, staging_directory, directory)
    return Bundle(directory, manifest)


def _write_pytorch_formats(
    step_module: SingleStepModule, manifest: Manifest, staging_directory: Path, directory: Path
) -> None:
    for file_name, write_step in WRITERS.items():
        try:
            loaded_step = write_step(step_module, staging_directory / file_name)
            check_step_parity(file_name, TorchRuntime(loaded_step, manifest), step_module)
            shutil.copyfile(staging_directory / file_name, directory / file_name)
        except Exception as error:  # The exporters' errors have no common base class.
            logger.warning("%s was not written, and the ONNX bundle is complete without it: %s", file_name, error)
