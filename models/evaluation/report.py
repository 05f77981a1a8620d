"""The figures that `handcue evaluate` reports."""

from dataclasses import dataclass, replace
from pathlib import Path

from handcue.models.data.samples import Clip, DatasetSplit, LabelSchema
from handcue.models.datasets.base import Split
from handcue.models.datasets.registry import DATASETS
from handcue.models.evaluation.clips import create_clip_classifier, score_predictions
from handcue.models.evaluation.event_metrics import (
    Confusion,
    list_confusions,
    score_recordings,
    score_scenes,
    score_spans,
)
from handcue.models.evaluation.sequence_runner import generate_scenes, run_scene, run_sequence
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.zone import DEFAULT_ZONE, Zone
from handcue.streaming.inference.bundle import Bundle
from handcue.streaming.protocol.messages import ClipPrediction
from handcue.streaming.recognition.recognizer import Recognizer


@dataclass(frozen=True)
class Evaluation:
    figures: dict[str, float | str | None]
    confusions: list[Confusion]
    """Of the events if any were scored, and otherwise of the clips."""
    clip_predictions: list[tuple[Clip, ClipPrediction | None]]


def evaluate_bundle(
    bundle: Bundle,
    split: DatasetSplit,
    label_schema: LabelSchema,
    *,
    continuous: bool = False,
    zone: Zone = DEFAULT_ZONE,
) -> Evaluation:
    """Score the events in the recordings of `split`, and its clips.

    With `continuous`, clips that come from no recording are also joined into scenes, whose events are scored.
    """
    preprocessing = bundle.manifest.preprocessing
    if unknown := set(label_schema.labels) - set(bundle.manifest.labels):
        raise InputError(f"Model {bundle.name!r} lacks the labels {', '.join(sorted(unknown))}.")
    sequences = [] if preprocessing.clip_frames else [sequence for sequence in split.sequences if sequence.frames]
    if not split.clips and not sequences:
        raise InputError("There are no clips or recordings to score.")
    predictions = list(map(create_clip_classifier(bundle, zone), split.clips))
    clip_predictions = list(zip(split.clips, predictions, strict=True))
    confusions: list[Confusion] = [(clip.label, one.label if one else None) for clip, one in clip_predictions]
    figures = score_predictions(predictions, split.clips).model_dump() if split.clips else {}
    is_annotated = any(sequence.annotations for sequence in sequences)
    if continuous and split.clips and not is_annotated and not preprocessing.clip_frames:
        recognizer, scenes = (
            Recognizer.load(bundle.directory),
            generate_scenes(split.clips, label_schema, 0, preprocessing),
        )
        results = [run_scene(recognizer, scene, label_schema) for scene in scenes]
        figures, confusions = score_scenes(results).model_dump() | figures, list_confusions(results)
    if sequences:
        recognizer = Recognizer.load(bundle.directory)
        results = [run_sequence(recognizer, sequence, zone) for sequence in sequences]
        if is_annotated:
            figures = score_recordings(results).model_dump() | score_spans(results).model_dump() | figures
            confusions = list_confusions(results)
        else:
            figures = (
                score_recordings(results).model_dump(include={"non_gesture_minutes", "false_per_minute"}) | figures
            )
            confusions += list_confusions(results)
    return Evaluation(figures, confusions, clip_predictions)


def evaluate_on_dataset(
    bundle: Bundle,
    dataset_name: str,
    root: Path,
    split: Split,
    fold: str | None = None,
    *,
    continuous: bool = False,
    zone: Zone = DEFAULT_ZONE,
) -> Evaluation:
    """Score `bundle` on a public data set, by the data set's own labels or by their built-in counterparts.

    With `continuous`, SHREC'17's figures are preceded by those of the real streams in `shrec21` beside `root`.
    """
    dataset, manifest = DATASETS[dataset_name], bundle.manifest
    if dataset.built_in_labels and not set(dataset.label_schema.labels) <= set(manifest.labels):
        return _evaluate_on_real_streams(bundle, dataset_name, root, split, zone)
    samples = dataset.read(root, split, manifest.kind, fold)
    evaluation = evaluate_bundle(bundle, samples, dataset.label_schema, continuous=continuous, zone=zone)
    if continuous and dataset_name == "shrec17" and (streams_root := root.absolute().parent / "shrec21").is_dir():
        real_figures = _evaluate_on_real_streams(bundle, "shrec21", streams_root, split, zone).figures
        figures = {f"shrec21_{name}": value for name, value in real_figures.items()} | evaluation.figures
        return replace(evaluation, figures=figures)
    return evaluation


def _evaluate_on_real_streams(bundle: Bundle, dataset_name: str, root: Path, split: Split, zone: Zone) -> Evaluation:
    streams = DATASETS[dataset_name].read_with_built_in_labels(root, split)
    if unknown := {clip.label for clip in streams.clips} - set(bundle.manifest.labels):
        raise InputError(
            f"Model {bundle.name!r} has neither the labels of {dataset_name} nor {', '.join(sorted(unknown))}."
        )
    recognizer = Recognizer.load(bundle.directory)
    results = [run_sequence(recognizer, sequence, zone) for sequence in streams.sequences]
    is_rendered = bundle.manifest.kind == "points"
    description = "real joints, rendered as depth video with a simulated skin" if is_rendered else "real joints"
    return Evaluation({"input": description} | score_recordings(results).model_dump(), list_confusions(results), [])
