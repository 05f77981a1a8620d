"""The `train` command."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from handcue.models.training.output_directory import check_output_directory
from handcue.service.cli import options
from handcue.service.cli.training_options import (
    RecipeOptions,
    RegionOption,
    RunOptionGroup,
    explain_interruption,
    reject_custom_data_options,
)
from handcue.streaming.core.errors import require_extra
from handcue.streaming.inference.bundle import Bundle


def train(
    data: options.Data,
    output_directory: Annotated[Path, typer.Option("--out", help="The bundle's directory.")],
    dataset: options.Dataset = None,
    fold: options.Fold = None,
    init: Annotated[str | None, typer.Option(help="A bundle whose weights to start from.")] = None,
    keep_labels: Annotated[bool, typer.Option("--keep-labels", help="Add your gestures to the bundle's.")] = False,
    region: RegionOption = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
    *,
    choice: RecipeOptions,
    run_options: RunOptionGroup,
    source_options: options.SourceOptions,
    zone: options.InteractionZone,
) -> None:
    """Train a bundle on your own recordings or a public dataset. The same command resumes an interrupted run."""
    from handcue.models.datasets.registry import DATASETS
    from handcue.service.cli.fine_tune import CustomTraining

    base = Bundle.open(init) if init else None
    if not dataset:
        recipe = choice.load_recipe(default_name := "own-added" if keep_labels else "own", default_name)
        with explain_interruption(output_directory):
            training = CustomTraining(recipe, base, keep_labels, region, seed, run_options)
            bundle = training.train_bundle(data, source_options, zone, fold, output_directory)
    else:
        public_dataset = DATASETS[dataset]
        other_region = region if region != public_dataset.region else None
        reject_custom_data_options(dataset, source_options, zone, keep_labels=keep_labels or None, region=other_region)
        joints_default = {"shrec21": "shrec21", "ipn_hand": "ipn-hand"}.get(dataset, "skeleton-first")
        recipe = choice.load_recipe("default-first", joints_default, "points" not in public_dataset.entries)
        check_output_directory(output_directory, recipe.epochs)
        with explain_interruption(output_directory):
            with require_extra("train"):
                from handcue.models.training.job import TrainingJob
                from handcue.models.training.pipeline import train_bundle

            job = TrainingJob.from_dataset(recipe, public_dataset, data, fold, seed)
            bundle = train_bundle(job, output_directory, run_options, base)
    if score := bundle.manifest.scores.get("validation"):
        typer.echo(f"Validation: {score.accuracy:.1%} of labels, {score.variant_accuracy:.1%} with their variants.")
    if bundle.manifest.preprocessing.clip_frames:
        values = {"data": data, "dataset": dataset, "fold": fold, "protocol": "paper"} | source_options | dict(zone)
        command = ["handcue", "evaluate", str(output_directory.absolute()), *format_options(values)]
        typer.echo(f"Wrote the bundle. Score it with: {shlex.join(command)}")
    else:
        camera_values = {"model": output_directory.absolute()} | dict(zone)
        typer.echo(
            f"Wrote the bundle. Serve it with: {shlex.join(['handcue', 'serve', *format_options(camera_values)])}"
        )


def format_options(values: dict[str, object]) -> list[str]:
    """Return the command-line arguments for the options in `values` that are set."""
    arguments = []
    for name, value in values.items():
        option = name.replace("_", "-")
        if isinstance(value, bool):
            arguments.append(f"--{option}" if value else f"--no-{option}")
        elif value:
            arguments += [f"--{option}", ",".join(map(str, value)) if isinstance(value, tuple) else str(value)]
    return arguments
