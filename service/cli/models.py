"""The `models` command."""

from json import dumps
from typing import Annotated

import typer

from handcue.models.networks.architecture import NAMES
from handcue.service.cli import options
from handcue.streaming.inference.bundle import list_shipped_bundles


def list_models(
    architectures: Annotated[bool, typer.Option("--architectures", help="List the trainable architectures.")] = False,
    json: options.Json = False,
) -> None:
    """List the shipped bundles."""
    for name in NAMES if architectures else list_shipped_bundles():
        typer.echo(dumps({"name": name}) if json else name)
