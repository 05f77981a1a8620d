"""The mixture of synthetic and recorded motion that a served model is trained on."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from handcue.models.data.samples import LabelSchema
from handcue.models.synthesis.keyframes import KeyframeClip, KeyframeSequence
from handcue.models.synthesis.segment_sampler import SegmentSampler
from handcue.models.synthesis.sequence_builder import SequenceBuilder

REPETITION_SHARE = 0.1


class ClipSequenceGenerator:
    """Generates sequences of one subject's clips.

    `motion` supplies real paths between the gestures, and real shapes too if its shapes are of the clips' kind.
    Half of the gestures are played up to `speedup` times faster. `oscillation_share` of the sequences begin with one.
    """

    def __init__(
        self,
        clips: Iterable[KeyframeClip],
        label_schema: LabelSchema,
        motion: Sequence[SegmentSampler] = (),
        speedup: float = 1,
        oscillation_share: float = 0,
    ) -> None:
        self.clips, self._label_schema, self._motion = list(clips), label_schema, motion
        self._speedup, self._oscillation_share = speedup, oscillation_share
        self._clips_by_subject = defaultdict[int, list[KeyframeClip]](list)
        for clip in self.clips:
            self._clips_by_subject[clip.clip.subject].append(clip)

    def generate_sequence(self, duration_s: float, is_continuation: bool, rng: np.random.Generator) -> KeyframeSequence:
        """Return at least `duration_s` of gestures and non-gesture motion. A continuation begins at rest."""
        clip = self.clips[rng.integers(len(self.clips))]
        subject_clips = self._clips_by_subject[clip.clip.subject]
        builder, opening = SequenceBuilder(clip, subject_clips, self._label_schema, rng), rng.random()
        if is_continuation or opening < 0.15:
            builder.append_rest(rng.uniform(0.5 if is_continuation else 0.1, 0.9))
        elif opening < 0.35:
            builder.append_entry()
        if rng.random() < self._oscillation_share:
            builder.append_oscillation()
            builder.append_transition(clip)
        if opening > 0.8:
            self._append_non_gesture(builder, rng)
            builder.append_transition(clip)
        while builder.sequence.end_s < duration_s:
            speed = self._speedup ** max(rng.uniform(-1, 1), 0)
            (builder.append_repetitions if rng.random() < REPETITION_SHARE else builder.append_gesture)(clip, speed)
            # People often go back and forth, and the second stroke must be distinguished from the first one's return.
            opposite_label = self._label_schema.get_opposite_label(clip.clip.label)
            opposites = [other for other in subject_clips if other.clip.label == opposite_label]
            if opposites and rng.random() < 0.25:
                clip = opposites[rng.integers(len(opposites))]
            else:
                while rng.random() < 0.3 and builder.sequence.end_s < duration_s:
                    self._append_non_gesture(builder, rng)
                clip = clip if rng.random() < 0.1 else subject_clips[rng.integers(len(subject_clips))]
            builder.append_transition(clip)
        if self._motion and rng.random() < 0.35:
            self._add_real_drift(builder.sequence, rng)
        return builder.sequence

    def generate_path_sequence(
        self, duration_s: float, is_continuation: bool, rng: np.random.Generator
    ) -> KeyframeSequence:
        """Return at least `duration_s` of one subject's shapes on the paths of `motion`."""
        clip = self.clips[rng.integers(len(self.clips))]
        builder = SequenceBuilder(clip, self._clips_by_subject[clip.clip.subject], self._label_schema, rng)
        if is_continuation:
            builder.append_rest(rng.uniform(0.3, 0.6))
        while (remaining_s := duration_s - builder.sequence.end_s) > 0:
            sampler = self._choose_sampler(rng)
            builder.append_segment_path(sampler.sample_segment(remaining_s + 0.2, 0.4, rng))
        return builder.sequence

    def _choose_sampler(self, rng: np.random.Generator) -> SegmentSampler:
        return self._motion[int(rng.integers(len(self._motion)))]

    def _append_non_gesture(self, builder: SequenceBuilder, rng: np.random.Generator) -> None:
        if self._motion and rng.random() < 0.5:
            segment = self._choose_sampler(rng).sample_segment(rng.uniform(1, 3), 0, rng)
            has_same_kind = segment.keyframes.are_joints == builder.sequence.are_joints
            (builder.append_segment if has_same_kind and rng.random() < 0.7 else builder.append_segment_path)(segment)
        else:
            (builder.append_idle_motion if rng.random() < 0.5 else builder.append_hard_negative)()

    def _add_real_drift(self, sequence: KeyframeSequence, rng: np.random.Generator) -> None:
        """Add a recorded path to the whole sequence, scaled down so that it changes no gesture."""
        keyframes = self._choose_sampler(rng).sample_segment(sequence.end_s, 0, rng).keyframes
        speeds_m_s = np.linalg.norm(np.diff(keyframes.path_m, axis=0), axis=1) / np.diff(keyframes.times_s)
        scale = min(rng.uniform(0.05, 0.2) / (np.quantile(speeds_m_s, 0.95) + 1e-6), 1)
        times_s = np.array(sequence.times_s) + keyframes.times_s[0]
        drift_m = np.stack([np.interp(times_s, keyframes.times_s, axis) for axis in keyframes.path_m.T], axis=-1)
        sequence.path_m = list(sequence.path_m + scale * drift_m)


def generate_recorded_sequence(
    sampler: SegmentSampler,
    label_schema: LabelSchema,
    duration_s: float,
    is_continuation: bool,
    rng: np.random.Generator,
) -> KeyframeSequence:
    """Return at least `duration_s` of segments from `sampler`, joined by slow transitions."""
    segment = sampler.sample_segment(duration_s + 0.2, 0.65, rng)
    builder = SequenceBuilder(segment.keyframes, (), label_schema, rng)
    if is_continuation and any(one.start_s < segment.keyframes.times_s[0] + 0.6 for one in segment.annotations):
        builder.append_rest(0.3)
    builder.append_segment(segment)
    while (remaining_s := duration_s - builder.sequence.end_s) > 0:
        builder.append_segment(sampler.sample_segment(remaining_s + 0.2, 0.5, rng))
    return builder.sequence
