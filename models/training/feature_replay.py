"""A generative model of a bundle's training data in feature space, for adding gestures without that data.

It is a mixture of low-rank Gaussians over the frame features of whole segments, resampled to one length. Each gesture
class has a few components, and non-gesture motion has many. It stores their statistics, and no points or joints.
"""

import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans, vq
from scipy.signal import lfilter

from handcue.models.synthesis.keyframes import Doubles, interpolate_rows
from handcue.models.training.feature_streams import (
    NON_GESTURE,
    NON_GESTURE_STEPS,
    STEPS_AFTER,
    STEPS_BEFORE,
    FeatureSegment,
    FeatureStream,
    extract_gestures,
    extract_non_gestures,
)
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import Floats

# Version 2 adds the components of NON_GESTURE. `courses` is stored as integer multiples of the version's unit.
FORMAT_VERSION = 2
QUANTIZATION_UNITS = {1: 1 / 32, 2: 1 / 8}
# The rows to which a segment is resampled between its contexts.
RESAMPLED_ROWS = NON_GESTURE_STEPS + 1
RANK = 8
MAX_GESTURE_COMPONENTS, MAX_NON_GESTURE_COMPONENTS, MAX_ADDED_NON_GESTURE_COMPONENTS = 5, 128, 8
MIN_COMPONENT_SIZE = 6
CLUSTERING_DIMENSIONS = 16
# Samples vary a little more than the data within a component, and have less of the residual noise.
VARIATION_SCALE, NOISE_SCALE = 1.2, 0.7
# The correlation of the residual noise between consecutive steps.
NOISE_CORRELATION = 0.6


@dataclass(frozen=True)
class FeatureReplayModel:
    """The field names are the keys of rehearsal.npz."""

    basis: Floats
    """The features' mean, then the first quarter of their principal axes (1 + D, frame_width)."""
    noise: Floats
    """Two matrices that give white noise the covariance of the residual: per segment, and per step."""
    classes: NDArray[np.int64]
    """The class index of each component, or NON_GESTURE."""
    courses: Floats
    """For each component, the mean trajectory and then its principal variations (1 + RANK, rows, D)."""
    log_steps: Floats
    """For each component, the mean and standard deviation of the logarithm of the step count."""

    @classmethod
    def from_streams(cls, streams: Sequence[FeatureStream]) -> Self | None:
        """Fit the model. Return None if no class has MIN_COMPONENT_SIZE gestures in `streams`."""
        rows = np.concatenate([stream.features[::4] for stream in streams])
        axes = np.linalg.eigh(np.cov(rows.T))[1].T[::-1][: rows.shape[1] // 4]
        basis = np.vstack([rows.mean(0), axes], dtype=np.float32)
        no_courses = np.zeros((0, 1 + RANK, STEPS_BEFORE + RESAMPLED_ROWS + STEPS_AFTER, len(axes)), np.float32)
        model, residuals = cls(basis, basis, np.zeros(0, np.int64), no_courses, np.zeros((0, 2), np.float32)), []
        for segments in model._cluster_segments(streams, MAX_NON_GESTURE_COMPONENTS):
            model, residual = model._add_component(segments)
            residuals.append(residual)
        if not (model.classes != NON_GESTURE).any():
            return None
        segment_means = (residual := np.concatenate(residuals)).mean(1, keepdims=True)
        matrices = _compute_colouring_matrix(segment_means), _compute_colouring_matrix(residual - segment_means)
        return replace(model, noise=np.stack(matrices))

    @property
    def has_non_gestures(self) -> bool:
        return bool((self.classes == NON_GESTURE).any())

    def add_streams(self, streams: Sequence[FeatureStream]) -> Self:
        """Return a copy with further components for the gestures and the non-gesture motion in `streams`."""
        model = self
        for segments in self._cluster_segments(streams, MAX_ADDED_NON_GESTURE_COMPONENTS):
            model, _ = model._add_component(segments)
        return model

    def map_classes(self, class_indices: NDArray[np.int64]) -> Self:
        """Return a copy in which class i is `class_indices[i]`."""
        return replace(self, classes=np.where(self.classes == NON_GESTURE, NON_GESTURE, class_indices[self.classes]))

    def sample_gesture(self, rng: np.random.Generator) -> FeatureSegment:
        return self.sample_segment(int(rng.choice(np.unique(self.classes[self.classes != NON_GESTURE]))), rng)

    def sample_segment(self, class_index: int, rng: np.random.Generator) -> FeatureSegment:
        component = rng.choice(np.flatnonzero(self.classes == class_index))
        course, (log_mean, log_deviation) = self.courses[component], self.log_steps[component]
        trajectory = course[0] + np.tensordot(VARIATION_SCALE * rng.standard_normal(RANK, np.float32), course[1:], 1)
        step_count = max(round(np.exp(log_mean + log_deviation * np.clip(rng.normal(), -2, 2))), 2)
        reduced = interpolate_rows(trajectory, _compute_resampling_indices(RESAMPLED_ROWS, step_count + 1), True)
        return FeatureSegment(class_index, self.add_noise(self.basis[0] + reduced @ self.basis[1:], NOISE_SCALE, rng))

    def add_noise(self, features: Floats, scale: float, rng: np.random.Generator) -> Floats:
        """Return `features` (T, frame_width) plus `scale` times a sample of the residual."""
        white = scale * rng.standard_normal((len(features) + 1, features.shape[1]), np.float32)
        correlated = lfilter([np.sqrt(1 - NOISE_CORRELATION**2)], [1, -NOISE_CORRELATION], white[1:], axis=0)
        return np.asarray(features + white[0] @ self.noise[0] + correlated.astype(np.float32) @ self.noise[1])

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = asdict(self) | {
            "courses": np.rint(self.courses / QUANTIZATION_UNITS[FORMAT_VERSION]).astype(np.int16),
            "noise": self.noise.astype(np.float16),
        }
        # np.load reads any compression of zipfile, and bzip2 makes this file a sixth smaller than np.savez_compressed.
        with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
            for name, array in (arrays | {"format_version": FORMAT_VERSION}).items():
                with archive.open(f"{name}.npy", "w") as file:
                    np.save(file, array)

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.exists():
            raise InputError(f"{path} is missing, so this bundle's labels cannot be kept. Omit --keep-labels.")
        with np.load(path) as file:
            if not (unit := QUANTIZATION_UNITS.get(int(file["format_version"]))):
                raise InputError(f"{path} has format version {file['format_version']}, which needs a newer handcue.")
            arrays = {name: file[name].astype(np.float32) for name in ("basis", "noise", "log_steps")}
            return cls(classes=file["classes"], courses=file["courses"] * np.float32(unit), **arrays)

    def _cluster_segments(
        self, streams: Sequence[FeatureStream], max_non_gesture_components: int
    ) -> Iterator[list[FeatureSegment]]:
        """Yield clusters of similar segments of one class. A single Gaussian would average a class's styles."""
        segments_by_class = defaultdict[int, list[FeatureSegment]](list)
        for stream in streams:
            for segment in (*extract_gestures(stream), *extract_non_gestures(stream)):
                segments_by_class[segment.class_index].append(segment)
        for class_index, segments in segments_by_class.items():
            vectors = np.stack([(_resample_segment(segment)[::3] @ self.basis[1:].T).ravel() for segment in segments])
            vectors -= vectors.mean(0)
            vectors = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -CLUSTERING_DIMENSIONS:]
            max_count = max_non_gesture_components if class_index == NON_GESTURE else MAX_GESTURE_COMPONENTS
            count = int(np.clip(len(segments) // (2 * MIN_COMPONENT_SIZE), 1, max_count))
            assignments = vq(vectors, kmeans(vectors, count, iter=3, rng=0)[0])[0]
            for cluster in np.flatnonzero(np.bincount(assignments) >= MIN_COMPONENT_SIZE):
                yield [segments[index] for index in np.flatnonzero(assignments == cluster)]

    def _add_component(self, segments: Sequence[FeatureSegment]) -> tuple[Self, Floats]:
        """Return a copy with a component fitted to `segments`, and their residuals (segments, rows, frame_width)."""
        centred = np.stack([_resample_segment(segment) for segment in segments]) - self.basis[0]
        reduced = centred @ self.basis[1:].T
        mean = reduced.mean(0)
        left, singular_values, right = np.linalg.svd((reduced - mean).reshape(len(segments), -1), full_matrices=False)
        variations = (singular_values[:RANK, None] * right[:RANK]).reshape(-1, *mean.shape)
        course = np.zeros((1 + RANK, *mean.shape), np.float32)
        course[0], course[1 : 1 + len(variations)] = mean, variations / np.sqrt(len(segments))
        log_step_counts = np.log([segment.step_count for segment in segments])
        model = replace(
            self,
            classes=np.append(self.classes, segments[0].class_index),
            courses=np.concatenate([self.courses, course[None]]),
            log_steps=np.vstack([self.log_steps, (log_step_counts.mean(), log_step_counts.std())], dtype=np.float32),
        )
        return model, centred - (mean + np.tensordot(left[:, :RANK], variations, 1)) @ self.basis[1:]


def _compute_resampling_indices(source_rows: int, target_rows: int) -> Doubles:
    """Return fractional row indices that resample the rows between a segment's contexts, and keep the contexts."""
    inner = STEPS_BEFORE + np.linspace(0, source_rows - 1, target_rows)
    return np.concatenate([np.arange(STEPS_BEFORE), inner, STEPS_BEFORE + source_rows + np.arange(STEPS_AFTER)])


def _resample_segment(segment: FeatureSegment) -> Floats:
    indices = np.rint(_compute_resampling_indices(segment.step_count + 1, RESAMPLED_ROWS)).astype(int)
    return np.asarray(segment.features[indices])


def _compute_colouring_matrix(samples: Floats) -> Floats:
    """Return the matrix that gives white noise the covariance of `samples` (..., C)."""
    rows = samples.reshape(-1, samples.shape[-1])
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    return np.asarray((axes * np.sqrt(variances.clip(0))).T, np.float32)
