"""Fine-tunes a bundle on a user's own recordings."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from handcue.models.data.custom_dataset import CustomDataset, collect_samples
from handcue.models.data.recording_tracks import get_replay_zone
from handcue.models.data.samples import DatasetSplit, LabelSchema
from handcue.models.data.validation_split import TrainValidationSplit
from handcue.models.evaluation.clips import create_streaming_classifier, score_clips
from handcue.models.evaluation.decoder_tuning import RecordedSteps
from handcue.models.evaluation.event_metrics import Confusion, list_confusions, score_recordings
from handcue.models.evaluation.label_report import tune_label_thresholds
from handcue.models.evaluation.sequence_runner import generate_synthetic_sequences
from handcue.models.export.step_module import SingleStepModule
from handcue.models.export.torch_runtime import TorchRuntime
from handcue.models.networks.gesture_network import TIMING_OUTPUTS, GestureNetwork
from handcue.models.networks.loading import load_causal_network
from handcue.models.training.feature_replay import FeatureReplayModel
from handcue.models.training.incremental import IncrementalTrainer, extend_label_schema
from handcue.models.training.job import TrainingJob
from handcue.models.training.output_directory import check_output_directory
from handcue.models.training.pipeline import PULSE_DECODER, create_manifest, finish_bundle, fit_feature_replay
from handcue.models.training.recipe import Recipe
from handcue.models.training.run_options import RunOptions
from handcue.models.training.trainer import train_network
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.preprocessing_config import Region
from handcue.streaming.inference.bundle import Bundle, DecoderSettings, Manifest, Score
from handcue.streaming.recognition.recognizer import Recognizer
from handcue.streaming.tracking.tracker import validate_input

VALIDATION_DIRECTORY = "held-out"
# The final round includes the held-out takes, with this fraction of the epochs and of the learning rate.
FINAL_ROUND_FRACTION = 0.7


@dataclass(frozen=True)
class ValidationResult:
    """The first round's model on the held-out recordings."""

    clip_score: Score | None
    decoder: DecoderSettings
    confusions: list[Confusion]
    """Of the events, with `decoder`."""
    non_gesture_minutes: float


@dataclass(frozen=True)
class FineTuning:
    base: Bundle
    recipe: Recipe
    keep_labels: bool
    region: Region
    seed: int
    options: RunOptions

    def train_bundle(
        self, dataset: CustomDataset, split: TrainValidationSplit, directory: Path
    ) -> tuple[Bundle, ValidationResult]:
        """Train on `split.train`, validate and tune the thresholds, and then continue on all of `dataset`."""
        check_output_directory(directory)
        if self.options.devices > 1:
            raise InputError("Fine-tuning runs on one device. Omit --devices.")
        base_network = load_causal_network(self.base)
        job = self._create_job(base_network, dataset, split.train)
        trainer = (
            IncrementalTrainer(self.base, base_network, job) if self.keep_labels else FullFineTuner(base_network, job)
        )
        network = trainer.train_network(job, directory / VALIDATION_DIRECTORY, self.options)
        manifest = self._create_manifest(network, job)
        # For a few recordings, eager PyTorch takes less time than an export.
        recognizer = Recognizer(
            Bundle(directory, manifest), TorchRuntime(SingleStepModule(network, manifest), manifest)
        )
        result = _validate_model(recognizer, split.validation, dataset.label_schema, job.recipe)

        job = replace(job, train=collect_samples(dataset.recordings), fixed_preprocessing=job.preprocessing)
        final_fields = {
            "epochs": math.ceil(FINAL_ROUND_FRACTION * job.recipe.epochs),
            "learning_rate": FINAL_ROUND_FRACTION * job.recipe.learning_rate,
        }
        final_job = replace(job, recipe=job.recipe.model_copy(update=final_fields), seed=job.seed + 1)
        network = trainer.train_network(final_job, directory, self.options)
        manifest = self._create_manifest(network, job)
        score_name = "held_out_people" if split.validation_subjects else "same_person"
        fields = {
            "decoder": result.decoder,
            "scores": {score_name: result.clip_score} if result.clip_score else {},
            "training": manifest.training | dataset.get_training_record(),
        }
        return finish_bundle(
            network, manifest, trainer.fit_replay_model(final_job), directory, lambda _: fields
        ), result

    def _create_job(self, base_network: GestureNetwork, dataset: CustomDataset, train: DatasetSplit) -> TrainingJob:
        manifest, recipe, first_frame = self.base.manifest, self.recipe, dataset.first_frame
        if not (self.keep_labels or train.clips):
            raise InputError("The data has only non-gesture recordings. Give --keep-labels to train a bundle on them.")
        if self.keep_labels:
            validate_input(manifest.preprocessing, first_frame)
        if self.keep_labels or "architecture" not in recipe.model_fields_set:
            inherited = {"architecture": base_network.architecture, "step_rate_hz": manifest.step_rate_hz}
            recipe = recipe.model_copy(update=inherited)
        if not self.keep_labels:
            job = TrainingJob.from_splits(recipe, dataset.label_schema, train, DatasetSplit(), self.seed, self.region)
            # The inherited weights expect the base's scale, unless the data has another unit.
            scale = manifest.preprocessing.scale
            if 0.5 < job.preprocessing.scale / scale < 2:
                return replace(job, fixed_preprocessing=job.preprocessing.model_copy(update={"scale": scale}))
            return job
        if self.region != manifest.preprocessing.region:
            raise InputError(
                f"--keep-labels needs a bundle for --region {self.region}, and {self.base.name} is not one."
            )
        label_schema = extend_label_schema(manifest, dataset.label_schema)
        return TrainingJob(recipe, label_schema, train, DatasetSplit(), self.seed, self.region, manifest.preprocessing)

    def _create_manifest(self, network: GestureNetwork, job: TrainingJob) -> Manifest:
        """Kept labels keep their thresholds."""
        manifest, decoder = create_manifest(network, job, self.base), self.base.manifest.decoder
        if not self.keep_labels or job.recipe.decoder:
            return manifest
        decoder = decoder.model_copy(update={"steps": min(decoder.steps, PULSE_DECODER.steps)})
        return manifest.model_copy(update={"decoder": decoder})


class FullFineTuner:
    """Trains every layer for the job's labels alone, from those weights of `base` whose shapes match."""

    def __init__(self, base: GestureNetwork, job: TrainingJob) -> None:
        torch.manual_seed(job.seed)
        self._network = GestureNetwork(job.recipe.architecture, job.label_schema.class_count)
        base_weights = base.state_dict()
        for name, tensor in self._network.state_dict().items():
            if name.startswith("head."):
                if tensor.shape[1:] == base_weights[name].shape[1:]:
                    tensor[TIMING_OUTPUTS] = base_weights[name][TIMING_OUTPUTS]
            elif name in base_weights and tensor.shape == base_weights[name].shape:
                tensor.copy_(base_weights[name])

    def train_network(self, job: TrainingJob, directory: Path, options: RunOptions) -> GestureNetwork:
        """Continue from the result of the previous call."""
        network = train_network(job, directory, options, self._network.state_dict())
        assert isinstance(network, GestureNetwork)
        self._network = network
        return network

    def fit_replay_model(self, job: TrainingJob) -> FeatureReplayModel | None:
        return fit_feature_replay(self._network, job)


def _validate_model(
    recognizer: Recognizer, split: DatasetSplit, label_schema: LabelSchema, recipe: Recipe
) -> ValidationResult:
    manifest = recognizer.manifest
    zone, decoder = get_replay_zone(manifest.preprocessing), manifest.decoder
    recordings = [RecordedSteps.record(recognizer, sequence, zone) for sequence in split.sequences]
    if not recipe.decoder:
        scenes = generate_synthetic_sequences(split.clips, label_schema, manifest.preprocessing)
        synthetic = [RecordedSteps.record(recognizer, sequence, zone) for sequence in scenes]
        decoder = tune_label_thresholds(recordings + synthetic, manifest, label_schema.labels)
    results = [recording.decode(manifest, decoder) for recording in recordings]
    clip_score = score_clips(create_streaming_classifier(recognizer, zone), split.clips) if split.clips else None
    return ValidationResult(
        clip_score, decoder, list_confusions(results), score_recordings(results).non_gesture_minutes
    )
