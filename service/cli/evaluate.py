"""The `evaluate` command."""

import csv
from collections.abc import Iterator
from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from handcue.service.cli import options
from handcue.service.cli.training_options import reject_custom_data_options
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.zone import Zone
from handcue.streaming.inference.bundle import Bundle, Manifest

if TYPE_CHECKING:
    from handcue.models.evaluation.report import Evaluation

PREDICTION_COLUMNS = (
    "clip",
    "file",
    "subject",
    "label",
    "variant",
    "predicted_label",
    "predicted_variant",
    "confidence",
)


def evaluate(
    model: Annotated[str, typer.Argument(help="A shipped bundle's name, or a bundle's directory.")],
    data: options.Data,
    dataset: options.Dataset = None,
    split: options.Split = "test",
    fold: options.Fold = None,
    protocol: Annotated[
        Literal["stream", "paper"], typer.Option(help="Step by step as in serving, or whole clips at once.")
    ] = "stream",
    continuous: Annotated[bool, typer.Option("--continuous", help="Score events on continuous streams too.")] = False,
    plot: options.Plot = None,
    predictions: Annotated[Path | None, typer.Option(help="A CSV file for each clip's prediction.")] = None,
    json: options.Json = False,
    *,
    source_options: options.SourceOptions,
    zone: options.InteractionZone,
) -> None:
    """Score a bundle through the serving path."""
    from handcue.models.evaluation.label_report import summarize_labels
    from handcue.models.evaluation.report import evaluate_on_dataset

    bundle = Bundle.open(model)
    if protocol == "stream" or continuous:
        bundle.require_causal()
    if protocol == "paper" and not bundle.manifest.preprocessing.clip_frames:
        raise InputError(f"Model {model!r} is causal. --protocol paper needs one that was trained on whole clips.")
    if predictions and not predictions.parent.is_dir():
        raise InputError(f"--predictions must be a file in an existing directory; got {predictions}.")
    clip_sources: list[dict[str, object]] = []
    if dataset:
        reject_custom_data_options(dataset, source_options, zone.model_copy(update={"range_m": None}))
        if split == "validation" and not _holds_out_validation(bundle.manifest):
            raise InputError(
                f"Model {model!r} was trained on the validation subjects (hold_out_validation = false), so "
                "--split validation would score its training data. Use --split test."
            )
        evaluation = evaluate_on_dataset(bundle, dataset, data, split, fold, continuous=continuous, zone=zone)
    elif split != "test":
        raise InputError(f"--split {split} needs --dataset. For your own recordings, select subjects with --fold.")
    else:
        evaluation, clip_sources = _evaluate_recordings(bundle, data, source_options, zone, fold, continuous)
    if json:
        results = summarize_labels(evaluation.confusions, bundle.manifest.labels)
        typer.echo(dumps(evaluation.figures | {"labels": {label: asdict(result) for label, result in results.items()}}))
    else:
        width = max(map(len, evaluation.figures))
        for name, value in evaluation.figures.items():
            typer.echo(f"{name:<{width}} {round(value, 4) if isinstance(value, float) else value}")
    if predictions:
        _write_predictions(evaluation, clip_sources, predictions)
    if plot:
        from handcue.models.evaluation.confusion_plot import plot_confusion

        plot_confusion(evaluation.confusions, bundle.manifest.labels, plot)


def _evaluate_recordings(
    bundle: Bundle, data: Path, source_options: dict[str, Any], zone: Zone, fold: str | None, continuous: bool
) -> tuple[Evaluation, list[dict[str, object]]]:
    """Return the evaluation of a user's recordings, and each clip's file and subject."""
    from handcue.models.data.custom_dataset import UNKNOWN_SUBJECT, collect_samples, load_custom_dataset
    from handcue.models.data.recording_tracks import TrackReader, get_replay_zone
    from handcue.models.evaluation.report import evaluate_bundle

    preprocessing = bundle.manifest.preprocessing
    dataset = load_custom_dataset(data, TrackReader(preprocessing.region, source_options, zone, preprocessing.layout))
    options.report_skipped(dataset.skip_reasons)
    if fold:
        dataset = dataset.select_subjects(dataset.parse_subjects(fold))
    samples, replay_zone = collect_samples(dataset.recordings), get_replay_zone(preprocessing)
    evaluation = evaluate_bundle(bundle, samples, dataset.label_schema, continuous=continuous, zone=replay_zone)
    fingerprints = {value for stage in _iterate_stages(bundle.manifest) for value in stage.get("recordings", ())}
    if seen_count := sum(recording.compute_fingerprint() in fingerprints for recording in dataset.recordings):
        evaluation.figures["training_recordings"] = seen_count
        typer.echo(
            f"The model was trained on {seen_count} of these {len(dataset.recordings)} recordings, so the figures "
            "overstate its accuracy on new ones.",
            err=True,
        )
    subject_names = dict(enumerate(dataset.subject_names)) | {UNKNOWN_SUBJECT: ""}
    return evaluation, [
        {"file": recording.path, "subject": subject_names[recording.subject]}
        for recording in dataset.recordings
        for _ in recording.clips
    ]


def _iterate_stages(manifest: Manifest) -> Iterator[dict[str, Any]]:
    """Yield the `training` record of the bundle, and those of the bundles that it started from."""
    stage: Any = manifest.training
    while isinstance(stage, dict):
        yield stage
        stage = stage.get("started_from")


def _holds_out_validation(manifest: Manifest) -> bool:
    return all(stage.get("recipe", {}).get("hold_out_validation", True) for stage in _iterate_stages(manifest))


def _write_predictions(evaluation: Evaluation, clip_sources: list[dict[str, object]], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, PREDICTION_COLUMNS)
        writer.writeheader()
        for index, (clip, prediction) in enumerate(evaluation.clip_predictions):
            row: dict[str, object] = {
                "clip": index,
                "subject": clip.subject,
                "label": clip.label,
                "variant": clip.variant,
            }
            row |= clip_sources[index] if clip_sources else {}
            if prediction:
                row |= {"predicted_label": prediction.label, "predicted_variant": prediction.variant}
                row["confidence"] = f"{prediction.confidence:.4f}"
            # A spreadsheet would evaluate a label or a name that starts with one of these as a formula.
            writer.writerow(
                {name: f"'{value}" if str(value).startswith(tuple("=+-@")) else value for name, value in row.items()}
            )
