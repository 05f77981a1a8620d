"""The `export` command."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from handcue.streaming.core.errors import InputError, require_extra
from handcue.streaming.inference.bundle import REHEARSAL, Bundle


def export(
    model: Annotated[str, typer.Argument(help="A shipped bundle's name, or a bundle's directory.")],
    output_directory: Annotated[Path, typer.Option("--out", help="The new bundle's directory.")],
    checkpoint: Annotated[
        Path | None, typer.Option(help="A checkpoint of the bundle's run, such as best.ckpt, whose weights to use.")
    ] = None,
) -> None:
    """Write step.onnx, step.pt2 and, with torch 2.15 or older, TorchScript's step.pt from a bundle's weights."""
    source = Bundle.open(model)
    if output_directory.exists() and any(output_directory.iterdir()):
        raise InputError(f"{output_directory} is not empty. Choose a new --out.")
    with require_extra("train"):
        from handcue.models.export.bundle_export import export_bundle
        from handcue.models.networks.loading import load_network
        from handcue.models.training.checkpoints import load_network_weights

    network, manifest = load_network(source), source.manifest
    if checkpoint:
        try:
            network.load_state_dict(load_network_weights(checkpoint))
        except RuntimeError as error:
            raise InputError(f"{checkpoint} does not hold the network of {source.name}: {error}") from error
        manifest = manifest.model_copy(update={"scores": {}})
    export_bundle(network, manifest, output_directory)
    # The replay model describes the features of the bundle's own weights.
    if not checkpoint and (source.directory / REHEARSAL).exists():
        shutil.copyfile(source.directory / REHEARSAL, output_directory / REHEARSAL)
    file_names = ", ".join(sorted(path.name for path in output_directory.iterdir()))
    typer.echo(f"Wrote {file_names} to {output_directory}. The exported files agree with PyTorch.")
