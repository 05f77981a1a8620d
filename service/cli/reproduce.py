"""The `reproduce` command."""

import hashlib
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from handcue.service.cli import options
from handcue.service.cli.training_options import (
    RecipeOptions,
    RegionOption,
    RunOptionGroup,
    explain_interruption,
    reject_custom_data_options,
)
from handcue.streaming.core.errors import InputError, require_extra


def reproduce(
    data: options.Data,
    results_path: Annotated[Path, typer.Option("--out", help="The JSON results file. New runs are added to it.")],
    dataset: options.Dataset = None,
    seeds: Annotated[int, typer.Option(min=1, help="The number of runs for each fold.")] = 1,
    folds: Annotated[
        list[str] | None,
        typer.Option("--fold", help="A split or, for your own recordings, its test subjects.", show_default="all"),
    ] = None,
    split: options.Split = "test",
    perturb: Annotated[bool, typer.Option("--disturb", help="Score rotated and noisy joints too.")] = False,
    region: RegionOption = None,
    *,
    choice: RecipeOptions,
    run_options: RunOptionGroup,
    source_options: options.SourceOptions,
    zone: options.InteractionZone,
) -> None:
    """Train and score by a paper's protocol, and print the mean and standard deviation. The same command resumes."""
    from handcue.models.data.custom_dataset import load_custom_dataset
    from handcue.models.data.recording_tracks import TrackReader
    from handcue.models.datasets.custom_folds import create_subject_folds
    from handcue.models.datasets.registry import DATASETS

    if split == "train":
        raise InputError("--split must be validation or test.")
    if not results_path.parent.is_dir() or results_path.is_dir():
        raise InputError(f"--out must be a file in an existing directory; got {results_path}.")
    if dataset:
        source = DATASETS[dataset]
        reject_custom_data_options(dataset, source_options, zone, region=region if region != source.region else None)
    else:
        custom_dataset = load_custom_dataset(data, TrackReader(region or "hand", source_options, zone))
        options.report_skipped(custom_dataset.skip_reasons)
        source = create_subject_folds(custom_dataset, region or "hand", folds or ())
        dataset = f"custom:{hashlib.sha256(repr(custom_dataset.get_training_record()).encode()).hexdigest()[:16]}"
    recipe = choice.load_recipe("paper-reduced", "pose-reduced", "points" not in source.entries)
    with explain_interruption(results_path.with_suffix(".runs")):
        with require_extra("train"):
            from handcue.models.training.experiment import Experiment, Results

        plan = Results(command=shlex.join(["handcue", *sys.argv[1:]]), dataset=dataset, split=split, recipe=recipe)
        experiment = Experiment(plan, source, data, results_path, run_options, perturb)
        results = experiment.run_folds(folds or source.paper_folds or [next(iter(source.folds))], range(seeds))
    for name, (mean, deviation) in results.summarize_runs().items():
        typer.echo(f"{name:<17} {mean:.1%}{f' +/- {deviation:.1%}' if deviation is not None else ''}")
