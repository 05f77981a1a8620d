"""A training run, from a job to a bundle."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from pydantic import JsonValue
from torch import Tensor

from handcue.models.evaluation.clips import create_clip_classifier, score_clips
from handcue.models.evaluation.decoder_tuning import tune_decoder
from handcue.models.export.bundle_export import export_bundle
from handcue.models.networks.gesture_network import GestureNetwork
from handcue.models.networks.loading import Network, load_network
from handcue.models.training.feature_replay import FeatureReplayModel
from handcue.models.training.feature_streams import encode_streams
from handcue.models.training.job import TrainingJob
from handcue.models.training.output_directory import check_output_directory
from handcue.models.training.run_options import DEFAULT_RUN_OPTIONS, RunOptions
from handcue.models.training.stream_dataset import StreamDataset
from handcue.models.training.trainer import is_first_process, train_network
from handcue.streaming.core.errors import InputError
from handcue.streaming.inference.bundle import REHEARSAL, Bundle, DecoderSettings, Manifest
from handcue.streaming.recognition.recognizer import Recognizer

REPLAY_STREAMS_PER_CLASS = 70
# The default for a network that is trained to give a pulse of PULSE_STEPS for each gesture.
PULSE_DECODER = DecoderSettings(threshold=0.5, steps=2)


def train_bundle(
    job: TrainingJob, directory: Path, options: RunOptions = DEFAULT_RUN_OPTIONS, base: Bundle | None = None
) -> Bundle:
    """Train from the weights of `base` or from scratch, and write the bundle in `directory`."""
    check_output_directory(directory, job.recipe.epochs)
    network = train_network(job, directory, options, _load_initial_weights(base, job) if base else None)
    if not is_first_process():
        raise SystemExit
    replay_model = fit_feature_replay(network, job) if isinstance(network, GestureNetwork) else None
    return finish_bundle(network, create_manifest(network, job, base), replay_model, directory, partial(_validate, job))


def finish_bundle(
    network: Network,
    manifest: Manifest,
    replay_model: FeatureReplayModel | None,
    directory: Path,
    validate: Callable[[Bundle], Mapping[str, object]],
) -> Bundle:
    """Export `network`, and update its manifest with the fields that `validate` returns for the exported bundle.

    The manifest is written last, so a run that is interrupted here can still be resumed.
    """

    def complete_bundle(bundle: Bundle) -> Manifest:
        if replay_model:
            replay_model.save(bundle.directory / REHEARSAL)
        return manifest.model_copy(update=validate(bundle))

    return export_bundle(network, manifest, directory, complete_bundle=complete_bundle)


def fit_feature_replay(network: GestureNetwork, job: TrainingJob) -> FeatureReplayModel | None:
    dataset = StreamDataset(job.train, job.label_schema, job.preprocessing, job.recipe, job.seed)
    class_count = len({(clip.label, clip.variant) for clip in job.train.clips})
    return FeatureReplayModel.from_streams(
        list(encode_streams(network, dataset, REPLAY_STREAMS_PER_CLASS * class_count))
    )


def create_manifest(network: Network, job: TrainingJob, base: Bundle | None = None) -> Manifest:
    state = network.initial_state(1).flatten() if isinstance(network, GestureNetwork) else {}
    base_training: JsonValue = base.manifest.training if base else None
    return Manifest(
        format_version=1,
        kind="joints" if job.preprocessing.layout else "points",
        labels=job.label_schema.labels,
        variants=job.label_schema.variants,
        step_rate_hz=job.recipe.step_rate_hz,
        preprocessing=job.preprocessing,
        state_shapes={name: tuple(tensor.shape) for name, tensor in state.items()},
        decoder=job.recipe.decoder or PULSE_DECODER,
        architecture=network.architecture.model_dump(mode="json", exclude_none=True),
        training=job.get_summary() | {"started_from": base_training},
    )


def _validate(job: TrainingJob, bundle: Bundle) -> dict[str, object]:
    """Return the manifest's `scores` and `decoder`, as far as the job has validation data for them."""
    fields: dict[str, object] = {}
    if job.validation.clips:
        fields["scores"] = {"validation": score_clips(create_clip_classifier(bundle), job.validation.clips)}
    sequences = [sequence for split in (job.validation, *job.validation.auxiliary) for sequence in split.sequences]
    if sequences and not job.recipe.decoder and not job.preprocessing.clip_frames:
        fields["decoder"] = tune_decoder(Recognizer.load(bundle.directory), sequences)
    return fields


def _load_initial_weights(base: Bundle, job: TrainingJob) -> dict[str, Tensor]:
    network, expected = load_network(base), job.recipe.architecture
    # A deformable network starts from a plain one, and PointLSTM-PSS has the same weight shapes as PointLSTM.
    base_name = "pointlstm-middle" if expected.name == "pointlstm-pss" else expected.name.removeprefix("deformable-")
    if network.architecture not in (expected, expected.model_copy(update={"name": base_name})):
        raise InputError(f"--init {base.name} has another architecture than the recipe: {network.architecture}.")
    if (base.manifest.labels, base.manifest.variants) != (job.label_schema.labels, job.label_schema.variants):
        raise InputError(f"--init {base.name} has other labels than the dataset.")
    return network.state_dict()
