"""`train` on a user's own recordings."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from handcue.models.data.custom_dataset import CustomDataset, collect_samples, load_custom_dataset
from handcue.models.data.recording_tracks import TrackReader
from handcue.models.data.samples import DatasetSplit
from handcue.models.data.validation_split import TrainValidationSplit, split_dataset
from handcue.models.evaluation.label_report import LabelResult, summarize_labels
from handcue.models.training.output_directory import check_output_directory
from handcue.models.training.recipe import Recipe
from handcue.models.training.run_options import RunOptions
from handcue.service.cli import options
from handcue.streaming.core.errors import InputError, require_extra
from handcue.streaming.core.preprocessing_config import Region
from handcue.streaming.core.zone import Zone
from handcue.streaming.inference.bundle import Bundle, select_default_model

if TYPE_CHECKING:
    from handcue.models.training.fine_tuning import ValidationResult

CONFUSION_PLOT = "confusion.png"


@dataclass(frozen=True)
class CustomTraining:
    recipe: Recipe
    base: Bundle | None
    """None selects the shipped bundle that takes the recordings."""
    keep_labels: bool
    region: Region | None
    seed: int
    run_options: RunOptions

    def train_bundle(
        self, data: Path, source_options: dict[str, Any], zone: Zone, fold: str | None, directory: Path
    ) -> Bundle:
        """Fine-tune a served model or, with a paper's recipe, train a model of whole clips."""
        is_clip_model = bool(self.recipe.architecture.clip_frames)
        if is_clip_model and self.keep_labels:
            raise InputError("--keep-labels adds to a served model, so the recipe must not set clip_frames.")
        check_output_directory(directory, self.recipe.epochs if is_clip_model else None)
        preprocessing = self.base.manifest.preprocessing if self.base else None
        region = self.region or (preprocessing.region if preprocessing else "hand")
        reader = TrackReader(region, source_options, zone, preprocessing.layout if preprocessing else None)
        dataset = load_custom_dataset(data, reader)
        base = self.base or Bundle.open(select_default_model(dataset.first_frame))
        if not (self.base or is_clip_model) and base.manifest.kind == "joints":  # Convert to the selected layout.
            dataset = load_custom_dataset(data, replace(reader, model_layout=base.manifest.preprocessing.layout))
        if fold:
            dataset = dataset.select_subjects(dataset.parse_subjects(fold), exclude=True)
        split = split_dataset(dataset)
        options.report_skipped(dataset.skip_reasons)
        take_counts = Counter(clip.label for clip in collect_samples(dataset.recordings).clips)
        typer.echo(f"Takes: {', '.join(f'{label} {count}' for label, count in take_counts.items()) or 'none'}")
        if is_clip_model:
            return self._train_clip_model(dataset, split, region, directory)
        with require_extra("train"):
            from handcue.models.evaluation.confusion_plot import plot_confusion
            from handcue.models.training.fine_tuning import FineTuning

        fine_tuning = FineTuning(base, self.recipe, self.keep_labels, region, self.seed, self.run_options)
        bundle, result = fine_tuning.train_bundle(dataset, split, directory)
        plot_confusion(result.confusions, bundle.manifest.labels, directory / CONFUSION_PLOT)
        _print_report(result, split, bundle.manifest.labels)
        typer.echo(f"Labels: {', '.join(bundle.manifest.labels)}.")
        if dropped_count := len(set(base.manifest.labels) - set(bundle.manifest.labels)):
            typer.echo(f"It does not have {dropped_count} labels of {base.name}. Give --keep-labels to keep them.")
        return bundle

    def _train_clip_model(
        self, dataset: CustomDataset, split: TrainValidationSplit, region: Region, directory: Path
    ) -> Bundle:
        if not split.train.clips:
            raise InputError("A recipe with clip_frames needs takes of gestures, and the data has none.")
        with require_extra("train"):
            from handcue.models.training.job import TrainingJob
            from handcue.models.training.pipeline import train_bundle

        train, validation = DatasetSplit(split.train.clips), DatasetSplit(split.validation.clips)
        job = TrainingJob.from_splits(self.recipe, dataset.label_schema, train, validation, self.seed, region)
        bundle = train_bundle(job, directory, self.run_options, self.base)
        return bundle.update_manifest(training=bundle.manifest.training | dataset.get_training_record())


def _print_report(result: ValidationResult, split: TrainValidationSplit, labels: tuple[str, ...]) -> None:
    subjects = ", ".join(split.validation_subjects)
    if score := result.clip_score:
        heading = f"Held-out accuracy, on {subjects}" if subjects else "Same-person accuracy"
        typer.echo(f"{heading}: {score.accuracy:.1%} of {score.clips} held-out takes, which were then trained on too.")
    typer.echo(f"Events on the held-out recordings, with {60 * result.non_gesture_minutes:.0f} s of no gesture:")
    label_results, width = summarize_labels(result.confusions, labels), max(map(len, labels))
    for label, label_result in label_results.items():
        threshold = result.decoder.label_thresholds.get(label, result.decoder.threshold)
        found = f"{label_result.detected_count} of {label_result.performed_count}"
        typer.echo(f"  {label:<{width}}  found {found}, false {label_result.false_count}, threshold {threshold}")
    if not label_results:
        typer.echo("  none")
    for label, label_result in label_results.items():
        for advice in list_advice(label, label_result):
            typer.echo(advice)


def list_advice(label: str, result: LabelResult) -> list[str]:
    """Return what to record for a label that was missed or fired falsely."""
    advice = []
    if result.confused_with:
        advice.append(
            f"{label} was recognized as {result.confused_with}. Record more takes of {label} that differ clearly from "
            f"it, or leave {result.confused_with} out with `serve --labels`."
        )
    elif result.detected_count < result.performed_count:
        advice.append(
            f"{label} {'was missed' if result.detected_count else 'never fired'}. Record ten more takes, at several "
            "speeds and by more people, holding still before and after the gesture."
        )
    if result.false_count:
        advice.append(f"{label} fired falsely. Record a minute of the movement that resembles it in none/.")
    return advice
