"""The options that `train` and `reproduce` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from handcue.models.networks.architecture import POSE_NAMES
from handcue.models.training.recipe import Recipe, load_recipe
from handcue.models.training.run_options import RunOptions
from handcue.service.cli.option_groups import Group
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.preprocessing_config import Region
from handcue.streaming.core.zone import DEFAULT_ZONE, Zone


@dataclass(frozen=True)
class RecipeChoice:
    recipe: Annotated[str | None, typer.Option(help="A shipped recipe's name, or a TOML file.")] = None
    architecture: Annotated[str | None, typer.Option(help="One of `handcue models --architectures`.")] = None
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a field of the recipe.")
    ] = None

    def load_recipe(self, points_default: str, joints_default: str, only_joints: bool = False) -> Recipe:
        """Load the chosen recipe, or else the default for the kind of data."""
        default = joints_default if only_joints or self.architecture in POSE_NAMES else points_default
        name_changes = [f"architecture.name={self.architecture}"] if self.architecture else []
        return load_recipe(self.recipe or default, [*name_changes, *(self.changes or [])])


def _create_run_options(
    device: Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="`auto` uses a GPU if there is one.")] = "auto",
    devices: Annotated[int, typer.Option(min=1, help="The number of GPUs or CPU processes that share a batch.")] = 1,
    bfloat16: Annotated[bool, typer.Option("--bfloat16", help="Use mixed precision.")] = False,
    workers: Annotated[
        int | None, typer.Option(min=0, help="Data loading processes.", show_default="0 on a CPU, all cores on a GPU")
    ] = None,
    tensorboard: Annotated[bool, typer.Option("--tensorboard", help="Log the metrics for TensorBoard too.")] = False,
) -> RunOptions:
    return RunOptions(device, devices, bfloat16, workers, tensorboard)


RecipeOptions = Annotated[RecipeChoice, Group(RecipeChoice)]
RunOptionGroup = Annotated[RunOptions, Group(_create_run_options)]
RegionOption = Annotated[Region | None, typer.Option(help="`body` is for arm gestures.", show_default="hand")]


def reject_custom_data_options(dataset: str, source_options: dict[str, Any], zone: Zone, **flags: object) -> None:
    """Raise InputError if an option that describes a user's recordings is given with --dataset."""
    zone_values = {name: value for name, value in zone if value != getattr(DEFAULT_ZONE, name)}
    values = source_options | zone_values | flags
    # --hand-model may be set in the environment for other commands.
    names = [name for name, value in values.items() if value is not None and name != "hand_model"]
    if names:
        option_names = ", ".join(f"--{name.replace('_', '-')}" for name in names)
        raise InputError(f"{option_names}: only for your own recordings. --dataset {dataset} defines its own input.")


@contextmanager
def explain_interruption(checkpoint_directory: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        message = f"Interrupted. Run the same command to resume from the last finished epoch in {checkpoint_directory}."
        typer.echo(message, err=True)
        raise typer.Exit(130) from None
