"""Adds gestures to a network. Its trunk is frozen, and its recurrent layer and head are trained on the new takes
together with replayed features of the bundle's gestures and non-gesture motion."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from handcue.models.data.samples import NO_VARIANT, GestureAnnotation, LabelSchema
from handcue.models.networks.gesture_network import TIMING_OUTPUT_COUNT, GestureNetwork
from handcue.models.training.base_module import SeededDataset, TrainingModule
from handcue.models.training.feature_replay import FeatureReplayModel
from handcue.models.training.feature_streams import (
    NON_GESTURE,
    STEPS_BEFORE,
    FeatureSegment,
    FeatureStream,
    encode_streams,
    extract_gestures,
)
from handcue.models.training.job import TrainingJob
from handcue.models.training.run_options import RunOptions
from handcue.models.training.stream_dataset import StreamDataset
from handcue.models.training.stream_loss import PULSE_WEIGHT, compute_stream_loss
from handcue.models.training.targets import Targets, compute_targets
from handcue.models.training.trainer import run_trainer
from handcue.streaming.core.frames import Floats
from handcue.streaming.inference.bundle import REHEARSAL, Bundle, Manifest

# The fraction of the streams that are encoded from the user's recordings. The others are joined from segments.
RECORDED_FRACTION = 0.2
# The mean number of uses of each encoded stream, which saves the trunk's time.
REUSE_COUNT = 3
# The fractions of the joined segments that are new gestures and non-gesture motion. The others are replayed gestures.
NEW_GESTURE_FRACTION, NON_GESTURE_FRACTION = 0.15, 0.5
# Recorded features get this much of the replay model's noise, so that noise does not indicate an old class.
RECORDED_NOISE_SCALE = 0.7
CROSSFADE_STEPS = 3
# The weight of the Kullback-Leibler divergence from the base network's class probabilities.
CLASS_DISTILLATION_WEIGHT = 2.0


def extend_label_schema(manifest: Manifest, added: LabelSchema) -> LabelSchema:
    """Return the bundle's labels followed by the new ones, which have no variant."""
    variants = (*manifest.variants, NO_VARIANT) if added.labels else manifest.variants
    return LabelSchema(tuple(dict.fromkeys(manifest.labels + added.labels)), tuple(dict.fromkeys(variants)))


class ReplayBatch(NamedTuple):
    """One stream, or several once a DataLoader has collated them into tensors."""

    features: Floats
    targets: Targets
    distillation_weights: Floats
    """1 at the steps (T,) at which the base network's `ended` and `ago_s` are targets."""


class ReplayDataset(SeededDataset):
    """A mixture of the `recorded` streams, and of streams that join their gestures with replayed segments."""

    def __init__(self, recorded: Sequence[FeatureStream], replay_model: FeatureReplayModel, job: TrainingJob) -> None:
        self._recorded, self._replay_model = recorded, replay_model
        self._new_gestures = [segment for stream in recorded for segment in extract_gestures(stream)]
        self._new_classes = {segment.class_index for segment in self._new_gestures}
        self._recipe, self._label_schema, self._seed = job.recipe, job.label_schema, job.seed

    def __len__(self) -> int:
        return self._recipe.epoch_streams or len(self._recorded)

    def __getitem__(self, index: int) -> ReplayBatch:
        rng = np.random.default_rng([self._seed, self.epoch, index])
        if rng.random() >= RECORDED_FRACTION:
            return self._join_segments(rng)
        features, targets = self._recorded[int(rng.integers(len(self._recorded)))]
        features = self._replay_model.add_noise(features, RECORDED_NOISE_SCALE * rng.random(), rng)
        # The user's recordings overrule the base network, also where they hold no gesture.
        return ReplayBatch(features, targets, np.zeros_like(targets.idle))

    def _join_segments(self, rng: np.random.Generator) -> ReplayBatch:
        recipe, schema = self._recipe, self._label_schema
        features = np.zeros((0, self._replay_model.basis.shape[1]), np.float32)
        old_gestures, new_gestures = list[GestureAnnotation](), list[GestureAnnotation]()
        while len(features) < recipe.steps:
            segment = self._sample_segment(rng)
            overlap = min(CROSSFADE_STEPS, len(features))
            first_step, weights = len(features) - overlap, np.linspace(0, 1, overlap + 2, dtype=np.float32)[1:-1, None]
            crossfade = (1 - weights) * features[first_step:] + weights * segment.features[:overlap]
            features = np.concatenate([features[:first_step], crossfade, segment.features[overlap:]])
            if segment.class_index != NON_GESTURE:
                label_index, variant_index = divmod(segment.class_index, len(schema.variants))
                start_s, end_s = (first_step + STEPS_BEFORE + np.array([0, segment.step_count])) / recipe.step_rate_hz
                gesture = GestureAnnotation(schema.labels[label_index], start_s, end_s, schema.variants[variant_index])
                (new_gestures if segment.class_index in self._new_classes else old_gestures).append(gesture)
        times_s = np.arange(recipe.steps) / recipe.step_rate_hz
        all_targets, new_targets = (
            compute_targets(gestures, times_s, schema, recipe.early_firing)
            for gestures in (old_gestures + new_gestures, new_gestures)
        )
        # An old gesture has a class target, but its pulse comes from the base network alone. Replayed features only
        # approximate real ones, so pulse targets on them would change when the network fires on real input.
        is_old_gesture = new_targets.idle * (1 - all_targets.idle)
        targets = all_targets._replace(
            is_scored=new_targets.is_scored * (1 - is_old_gesture),
            onset_groups=new_targets.onset_groups,
            onset_log_priors=new_targets.onset_log_priors,
            pulse_labels=new_targets.pulse_labels,
            ago_s=new_targets.ago_s,
        )
        return ReplayBatch(features[: recipe.steps], targets, new_targets.idle)

    def _sample_segment(self, rng: np.random.Generator) -> FeatureSegment:
        choice, model = rng.random(), self._replay_model
        if choice < NEW_GESTURE_FRACTION and self._new_gestures:
            class_index, features = self._new_gestures[rng.integers(len(self._new_gestures))]
            return FeatureSegment(class_index, model.add_noise(features, RECORDED_NOISE_SCALE, rng))
        if choice < NEW_GESTURE_FRACTION + NON_GESTURE_FRACTION and model.has_non_gestures:
            return model.sample_segment(NON_GESTURE, rng)
        return model.sample_gesture(rng)


class IncrementalModule(TrainingModule):
    """Adds distillation of the frozen `base` network to the stream loss."""

    network: GestureNetwork

    def __init__(
        self,
        network: GestureNetwork,
        base: GestureNetwork,
        base_classes: NDArray[np.int64],
        dataset: ReplayDataset,
        job: TrainingJob,
    ) -> None:
        super().__init__(network, job.recipe, dataset, job.seed)
        self.base, self._variant_count = base.requires_grad_(False), len(job.label_schema.variants)
        self.base_classes = nn.Buffer(torch.from_numpy(base_classes), persistent=False)

    def loss(self, batch: Any) -> tuple[Tensor, Tensor]:
        """`batch` is a collated ReplayBatch."""
        features, targets, weights = batch
        outputs, base_outputs = (
            network.decode_features(features.relu(), network.memory.initial_state(len(features)))[0]
            for network in (self.network, self.base)
        )
        loss, accuracy = compute_stream_loss(outputs, targets, self._variant_count, self.recipe.label_smoothing)
        base_ended = base_outputs.ended.sigmoid()
        log_probabilities = outputs.classes[..., self.base_classes].log_softmax(-1)
        class_losses = functional.kl_div(log_probabilities, base_outputs.classes.softmax(-1), reduction="none").sum(-1)
        end_losses = functional.binary_cross_entropy_with_logits(outputs.ended, base_ended, reduction="none")
        timing_losses = functional.smooth_l1_loss(outputs.ago_s, base_outputs.ago_s, reduction="none", beta=0.2).sum(-1)
        # Where the base fires, no probability may go to a new class.
        new_class_losses = outputs.classes.logsumexp(-1) - outputs.classes[..., self.base_classes].logsumexp(-1)
        pulse_losses = weights * (end_losses + base_ended * (timing_losses / 2 + new_class_losses))
        return loss + CLASS_DISTILLATION_WEIGHT * class_losses.mean() + PULSE_WEIGHT * pulse_losses.mean(), accuracy


class IncrementalTrainer:
    """Trains a copy of `base` that has the classes of `job`. The head's rows of the new classes start at zero."""

    def __init__(self, bundle: Bundle, base: GestureNetwork, job: TrainingJob) -> None:
        label_indices, variant_indices = np.divmod(np.arange(base.class_count), len(bundle.manifest.variants))
        self._base, self._base_classes = base, label_indices * len(job.label_schema.variants) + variant_indices
        self._base_replay_model = FeatureReplayModel.load(bundle.directory / REHEARSAL).map_classes(self._base_classes)
        self._network = GestureNetwork(base.architecture, job.label_schema.class_count, job.recipe.dropout)
        self._recorded: list[FeatureStream] = []
        weights = base.state_dict()
        rows = np.r_[self._base_classes, self._network.class_count + np.arange(TIMING_OUTPUT_COUNT)]
        for name, parameter in self._network.head.named_parameters(prefix="head"):
            weights[name] = torch.zeros_like(parameter).index_copy(0, torch.from_numpy(rows), weights[name])
        self._network.load_state_dict(weights)
        for name, parameter in self._network.named_parameters():
            parameter.requires_grad_(name.startswith(("memory.", "head.")))

    def train_network(self, job: TrainingJob, directory: Path, options: RunOptions) -> GestureNetwork:
        """Continue from the result of the previous call."""
        streams = StreamDataset(job.train, job.label_schema, job.preprocessing, job.recipe, job.seed)
        stream_count = round(RECORDED_FRACTION * len(streams) * job.recipe.epochs / REUSE_COUNT) + 1
        self._recorded = list(encode_streams(self._network, streams, stream_count))
        dataset = ReplayDataset(self._recorded, self.fit_replay_model(job), job)
        module = IncrementalModule(
            self._network.train(),
            self._base,
            self._base_classes,
            dataset,
            job,
        )
        run_trainer(module, job, directory, options)
        return self._network

    def fit_replay_model(self, job: TrainingJob) -> FeatureReplayModel:
        """The new gestures are replayed too, or a generated segment would always mean an old class."""
        return self._base_replay_model.add_streams(self._recorded)
