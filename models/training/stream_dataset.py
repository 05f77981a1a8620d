"""Training streams: fixed-length sequences of gestures and non-gesture motion, with targets for every step."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from handcue.models.data.samples import AnnotatedSequence, DatasetSplit, LabelSchema
from handcue.models.synthesis.joint_augmentation import augment_joints, simulate_webcam, vary_hand
from handcue.models.synthesis.keyframes import Doubles, KeyframeClip, KeyframeSequence, extract_keyframes
from handcue.models.synthesis.point_augmentation import augment_points, skin_joints
from handcue.models.synthesis.segment_sampler import Segment, SegmentSampler, extract_hand_joints
from handcue.models.synthesis.sequence_generator import ClipSequenceGenerator, generate_recorded_sequence
from handcue.models.synthesis.skinning import SKIN_LAYOUT
from handcue.models.training.base_module import SeededDataset
from handcue.models.training.recipe import Recipe
from handcue.models.training.targets import Targets, compute_targets
from handcue.streaming.core.frames import Floats
from handcue.streaming.core.landmarks import LANDMARK_LAYOUT
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.tracking.association import MISSING_TIMEOUT_S
from handcue.streaming.tracking.point_sampling import compute_motion_features, sample_points

CLIPS_PER_STREAM = 2
CONTINUATION_SHARE = 0.4
# A continued state may be in the middle of a gesture, so the first steps after it have no loss.
CONTINUATION_UNSCORED_S = 0.6
# The weights of the auxiliary sources, beside a weight of 1 for the split's own clips.
MOTION_WEIGHT, PATH_WEIGHT, SKINNED_CLIP_WEIGHT, RENDERED_WEIGHT = 0.55, 0.3, 0.3, 0.3
_SKIN_PREPROCESSING = Preprocessing(points=SKIN_LAYOUT.joints, layout=SKIN_LAYOUT)


class StreamBatch(NamedTuple):
    """One stream, or several once a DataLoader has collated them into tensors."""

    points_m: Floats
    motion: Floats
    targets: Targets
    is_continuation: bool
    """Whether the stream starts from the final state of an earlier one."""


class _Source(NamedTuple):
    weight: float
    generate: Callable[[float, bool, np.random.Generator], KeyframeSequence]
    """Takes the duration in seconds, whether the stream is a continuation, and the random generator."""
    is_webcam: bool = False


class StreamDataset(SeededDataset):
    """A mixture of clips that are joined by non-gesture motion, and segments of continuous recordings."""

    def __init__(
        self, split: DatasetSplit, label_schema: LabelSchema, preprocessing: Preprocessing, recipe: Recipe, seed: int
    ) -> None:
        self._label_schema, self._preprocessing, self._recipe, self._seed = label_schema, preprocessing, recipe, seed
        self._length = recipe.epoch_streams or -(-len(split.clips) // CLIPS_PER_STREAM)
        self._sources = [source for source in self._create_sources(split) if source.weight]
        weights = np.array([source.weight for source in self._sources])
        self._source_shares = weights / weights.sum()

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> StreamBatch:
        rng, recipe = np.random.default_rng([self._seed, self.epoch, index]), self._recipe
        is_continuation = bool(rng.random() < CONTINUATION_SHARE)
        mirror = rng.random() < 0.4 and self._label_schema.mirror_pairs is not None
        source, times_s = self._sources[rng.choice(len(self._sources), p=self._source_shares)], self._sample_times(rng)
        sequence = source.generate(times_s[recipe.steps + recipe.steps // 16], is_continuation, rng)
        times_s = times_s[sequence.is_tracked(times_s)][: recipe.steps]
        points_m, centres_m = self._observe_hand(sequence, times_s, mirror, source.is_webcam, rng)
        intervals_s = np.diff(times_s, prepend=times_s[0] - 1 / recipe.step_rate_hz).astype(np.float32)[:, None]
        motion = compute_motion_features(np.diff(centres_m, axis=0, prepend=centres_m[:1]), intervals_s)
        gestures = [
            replace(gesture, label=self._label_schema.get_mirrored_label(gesture.label)) if mirror else gesture
            for gesture in sequence.gestures
        ]
        scored_from_s = CONTINUATION_UNSCORED_S if is_continuation else 0
        targets = compute_targets(gestures, times_s, self._label_schema, recipe.early_firing, scored_from_s)
        return StreamBatch(points_m, motion, targets, is_continuation)

    def _create_sources(self, split: DatasetSplit) -> Iterable[_Source]:
        preprocessing, recipe = self._preprocessing, self._recipe
        recordings = [other.sequences for other in split.auxiliary if other.sequences]
        motion = {
            self._create_motion_sampler(sequences): sequences[0].frames[0].layout == LANDMARK_LAYOUT
            for sequences in recordings
            if sequences[0].frames[0].kind == "joints"
        }
        create_generator = partial(
            ClipSequenceGenerator,
            label_schema=self._label_schema,
            motion=list(motion),
            speedup=recipe.speedup,
            oscillation_share=recipe.fidgeting,
        )
        generator = create_generator(KeyframeClip.from_clips(split.clips, preprocessing))
        sampler = self._create_sampler(split.sequences)
        # The split's own recordings get more weight the more of its gestures they hold.
        recorded_share = 0.25 + 0.6 * min(sampler.gesture_count / len(split.clips), 1) if split.clips else 1
        recorded_share = recorded_share if sampler.duration_s else 0
        yield _Source(1 - recorded_share, generator.generate_sequence)
        yield _Source(recorded_share, partial(generate_recorded_sequence, sampler, self._label_schema))
        for sampler, is_webcam in motion.items():
            # A model of landmarks has no other source of real webcam motion.
            weight = MOTION_WEIGHT * (3 if is_webcam and recipe.webcam_share else 1)
            yield _Source(weight, partial(generate_recorded_sequence, sampler, self._label_schema), is_webcam)
        if motion:
            yield _Source(PATH_WEIGHT * (0.5 if preprocessing.layout else 1), generator.generate_path_sequence)
        for other in split.auxiliary:
            if not other.sequences:
                skinned = create_generator(KeyframeClip.from_clips(other.clips, _SKIN_PREPROCESSING))
                yield _Source(SKINNED_CLIP_WEIGHT, skinned.generate_sequence)
            elif other.sequences[0].frames[0].kind == "points":
                sampler = self._create_sampler(other.sequences)
                yield _Source(RENDERED_WEIGHT, partial(generate_recorded_sequence, sampler, self._label_schema))

    def _create_sampler(self, sequences: Iterable[AnnotatedSequence]) -> SegmentSampler:
        return SegmentSampler(
            Segment(keyframes, sequence.annotations)
            for sequence in sequences
            if (keyframes := extract_keyframes(sequence.frames, self._preprocessing))
        )

    def _create_motion_sampler(self, sequences: Iterable[AnnotatedSequence]) -> SegmentSampler:
        layout, smooth_distance = self._preprocessing.layout or SKIN_LAYOUT, not self._recipe.webcam_share
        return SegmentSampler(extract_hand_joints(one, layout, smooth_distance=smooth_distance) for one in sequences)

    def _observe_hand(
        self, sequence: KeyframeSequence, times_s: Doubles, mirror: bool, is_webcam: bool, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Return the model's points (T, N, 3) and their centres (T, 3), augmented."""
        preprocessing, (shapes_m, path_m) = self._preprocessing, sequence.sample_frames(times_s)
        is_varied_hand = (
            self._recipe.vary_hands and preprocessing.layout == SKIN_LAYOUT and preprocessing.dimensions == 3
        )
        if sequence.are_joints and (self._recipe.motion_datasets or is_varied_hand):
            shapes_m, path_m = vary_hand(shapes_m, path_m, times_s, preprocessing.layout or SKIN_LAYOUT, rng)
        if layout := preprocessing.layout:
            shapes_m, path_m = augment_joints(shapes_m, path_m, times_s, mirror, preprocessing, rng)
            if not is_webcam and rng.random() < self._recipe.webcam_share:
                return simulate_webcam(shapes_m, path_m, times_s, layout, rng)
            return shapes_m, path_m
        if sequence.are_joints:
            clouds = skin_joints(shapes_m, path_m, times_s, mirror, rng)
        else:
            clouds = augment_points(shapes_m, path_m, times_s, mirror, preprocessing.region, rng)
        points_m, centres_m = np.zeros((len(clouds), preprocessing.points, 3), np.float32), np.empty_like(path_m)
        for index, cloud in enumerate(clouds):
            hand = sample_points(cloud, preprocessing)
            points_m[index], centres_m[index] = (hand.points_m, hand.centre_m) if hand else (0, cloud[0])
        return points_m, centres_m

    def _sample_times(self, rng: np.random.Generator) -> Doubles:
        """Return step times, enough to skip tracking gaps. Some cameras are slower, and all drop frames."""
        slowdown = rng.uniform(1, 1.8) if rng.random() < 0.2 else 1.0
        delays = rng.choice([0, 0.5, 1, 2, 4], 8 * self._recipe.steps, p=[0.952, 0.03, 0.012, 0.004, 0.002])
        intervals_s = np.minimum((slowdown + delays) / self._recipe.step_rate_hz, MISSING_TIMEOUT_S)
        return np.asarray(np.cumsum(intervals_s) - intervals_s[0])
