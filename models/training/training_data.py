"""The samples that a recipe adds to a data set: real continuous motion, rendered copies and simulated people."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import count, repeat
from pathlib import Path
from typing import Any

from handcue.models.data.samples import AnnotatedSequence, Clip, DatasetSplit, LabelSchema
from handcue.models.datasets.base import Split
from handcue.models.datasets.registry import DATASETS
from handcue.models.synthesis.rendered_clips import (
    generate_simulated_clips,
    generate_simulated_joint_clips,
    render_clip,
    render_sequence,
)
from handcue.models.training.recipe import Recipe

RENDERED_CLIP_STRIDE = 2
# About this much of each motion data set is rendered, evenly spread over its sequences.
RENDERED_MOTION_S = 900


def read_motion(recipe: Recipe, root: Path, split: Split) -> tuple[DatasetSplit, ...]:
    """Return the `split` of each of `recipe.motion_datasets`, from the directories beside `root`."""
    parent = root.absolute().parent
    return tuple(DATASETS[name].read_with_built_in_labels(parent / name, split) for name in recipe.motion_datasets)


def add_point_samples(split: DatasetSplit, recipe: Recipe, label_schema: LabelSchema, seed: int) -> DatasetSplit:
    """Return a split of hand points with the rendered copies and the simulated people of `recipe`."""
    seeds = count(seed * 1_000_003)
    originals = split.clips[::RENDERED_CLIP_STRIDE] if recipe.filmed else ()
    clips = [*filter(None, map_in_parallel(render_clip, originals, seeds))]
    for simulated in map_in_parallel(_list_simulated_clips, range(recipe.simulated_people), repeat(label_schema)):
        clips += simulated
    recordings = [one for other in split.auxiliary if recipe.filmed for one in _select_for_rendering(other.sequences)]
    sequences = tuple(one for one in map_in_parallel(render_sequence, recordings, seeds) if one.frames)
    return split + DatasetSplit(tuple(clips), auxiliary=(DatasetSplit(sequences=sequences),) if sequences else ())


def add_simulated_joints(split: DatasetSplit, recipe: Recipe, label_schema: LabelSchema) -> DatasetSplit:
    """Return a split of joints in the layout shrec22 with the simulated people of `recipe`."""
    people = (generate_simulated_joint_clips(index, label_schema) for index in range(recipe.simulated_people))
    return split + DatasetSplit(tuple(clip for clips in people for clip in clips))


def map_in_parallel[Result](function: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """Rendering and detection release the GIL."""
    with ThreadPoolExecutor(os.process_cpu_count()) as executor:
        return list(executor.map(function, *arguments))


def _select_for_rendering(sequences: tuple[AnnotatedSequence, ...]) -> tuple[AnnotatedSequence, ...]:
    duration_s = sum(sequence.frames[-1].time_s - sequence.frames[0].time_s for sequence in sequences)
    return sequences[:: max(round(duration_s / RENDERED_MOTION_S), 1)]


def _list_simulated_clips(subject_index: int, label_schema: LabelSchema) -> list[Clip]:
    return list(generate_simulated_clips(subject_index, label_schema))
