"""Runs a recognizer on continuous input: recordings, and scenes that are synthesized from clips."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, groupby
from typing import NamedTuple

import numpy as np

from handcue.models.data.samples import AnnotatedSequence, Clip, GestureAnnotation, LabelSchema
from handcue.models.evaluation.event_metrics import SequenceResult
from handcue.models.synthesis.keyframes import HAND_POINTS
from handcue.models.synthesis.scene_renderer import Scene, build_scene, build_skinned_scene
from handcue.streaming.core.frames import Frame
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.core.zone import DEFAULT_ZONE, Zone
from handcue.streaming.inference.bundle import Manifest
from handcue.streaming.recognition.recognizer import Recognizer

CLIPS_PER_SCENE = 12
IDLE_S_PER_SCENE = 15


class ModelInput(NamedTuple):
    frames: Iterable[Frame]
    annotations: tuple[GestureAnnotation, ...]
    duration_s: float


def prepare_input(sequence: AnnotatedSequence, manifest: Manifest) -> ModelInput:
    """Return a recording as the model takes it. For a depth model, joints are rendered with a simulated skin."""
    if manifest.kind == "points" and sequence.frames[0].kind == "joints":
        scene = build_skinned_scene(sequence, sequence.subject + len(sequence.frames))
        frames = scene.render_stepped_frames(manifest.step_rate_hz)
        return ModelInput(frames, tuple(scene.sequence.gestures), scene.sequence.end_s)
    return ModelInput(sequence.frames, sequence.annotations, sequence.frames[-1].time_s - sequence.frames[0].time_s)


def run_sequence(recognizer: Recognizer, sequence: AnnotatedSequence, zone: Zone = DEFAULT_ZONE) -> SequenceResult:
    frames, annotations, duration_s = prepare_input(sequence, recognizer.manifest)
    return SequenceResult(annotations, recognizer.recognize(frames, zone).events, duration_s)


def generate_scenes(
    clips: Sequence[Clip], label_schema: LabelSchema, seed: int = 0, preprocessing: Preprocessing = HAND_POINTS
) -> Iterator[Scene]:
    """Yield every clip once, in scenes of one subject, and after each scene one of that subject's idle motion."""
    rng = np.random.default_rng(seed)
    shuffled = sorted((clips[index] for index in rng.permutation(len(clips))), key=lambda clip: clip.subject)
    for _, subject_clips in groupby(shuffled, lambda clip: clip.subject):
        for scene_clips in batched(subject_clips, CLIPS_PER_SCENE, strict=False):
            for idle_s in (0, IDLE_S_PER_SCENE):
                scene_seed = int(rng.integers(2**31))
                yield build_scene(scene_clips, label_schema, scene_seed, idle_s=idle_s, preprocessing=preprocessing)


def generate_synthetic_sequences(
    clips: Sequence[Clip], label_schema: LabelSchema, preprocessing: Preprocessing
) -> Iterator[AnnotatedSequence]:
    """Yield the scenes of `clips` as points or joints, without a camera."""
    for scene in generate_scenes(clips, label_schema, 0, preprocessing):
        frames = tuple(scene.generate_tracked_frames(preprocessing))
        yield AnnotatedSequence(frames, scene.get_annotations(label_schema), 0)


def run_scene(recognizer: Recognizer, scene: Scene, label_schema: LabelSchema) -> SequenceResult:
    """A hand's points are rendered as depth video. Joints and bodies go to the model directly."""
    manifest = recognizer.manifest
    frames: Iterable[Frame]
    if manifest.kind == "points" and manifest.preprocessing.region == "hand":
        frames = scene.render_stepped_frames(manifest.step_rate_hz)
    else:
        frames = scene.generate_tracked_frames(manifest.preprocessing)
    events = recognizer.recognize(frames, Zone(tilt=scene.tilt_degrees)).events
    return SequenceResult(scene.get_annotations(label_schema), events, scene.sequence.end_s)
