"""Concatenation of one subject's gesture clips with non-gesture motion."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from handcue.models.data.samples import UNSCORED, GestureAnnotation, LabelSchema
from handcue.models.synthesis.keyframes import Doubles, KeyframeClip, Keyframes, KeyframeSequence, interpolate_rows
from handcue.models.synthesis.segment_sampler import Segment
from handcue.streaming.core.frames import Floats

# The highest mean speed of synthetic non-gesture motion. A faster move is a swipe.
IDLE_SPEED_M_S = 0.18
MIN_GESTURE_DURATION_S = 0.3


class SequenceBuilder:
    """Appends random motion to `sequence`, which starts in the first shape of `first`."""

    def __init__(
        self, first: Keyframes, clips: Sequence[KeyframeClip], label_schema: LabelSchema, rng: np.random.Generator
    ) -> None:
        self.sequence = KeyframeSequence.starting_at(first)
        self._clips, self._label_schema, self._rng = clips, label_schema, rng

    def append_gesture(self, clip: KeyframeClip, speed: float = 1.0, *, augment: bool = True) -> None:
        """Append `clip`, and then a pause or a return. `augment` varies its speed, reach and style."""
        rng, sequence, label = self._rng, self.sequence, clip.clip.label
        start_m, start_shape_m = sequence.path_m[-1], clip.shapes_m[0]
        return_keyframes = clip[::-1] if label in self._label_schema.one_way else None
        reach, is_stroke = 1.0, label in self._label_schema.strokes
        if augment:
            clip, speed, reach = self._vary_clip(clip, speed)
            # A stroke that begins with the stream cannot be distinguished from a hand that enters the view.
            if is_stroke and sequence.end_s > 0.2 and rng.random() < 0.45:
                turn = int(np.argmax(clip.path_m @ np.array(self._label_schema.strokes[label])))
                if turn > 4:
                    clip, return_keyframes = clip[: turn + 1], clip[turn::-1] if rng.random() < 0.5 else clip[turn:]
        self.append_clip(clip, speed * (self._sample_time_warp(clip) if augment else 1), reach)

        # A gesture may be held for a long time, and the return after that is still no gesture.
        hold_s = rng.uniform(0.3, 1.6) if augment and rng.random() < 0.35 else 0
        has_return = rng.random() < 0.6
        if has_return and return_keyframes:
            pause_s = hold_s + rng.uniform(0.02 if is_stroke else 0.3, 0.7)
            self.append_rest(pause_s)
            sequence.append_keyframes(return_keyframes, min(speed, 1.4) * rng.uniform(0.5, 1.0), reach)
            if pause_s < 0.25:  # After hardly any pause, the return is part of the stroke.
                sequence.gestures[-1] = replace(sequence.gestures[-1], end_s=sequence.end_s)
        elif has_return:
            self.append_rest(hold_s + rng.uniform(0.05, 0.5))
            self.append_slow_move(start_m - sequence.path_m[-1], rng.uniform(0.4, 1.0), start_shape_m, 0.35)
        self.append_rest(rng.uniform(0.35, 0.7) if sequence.end_s == sequence.gestures[-1].end_s else 0.1)

    def append_clip(self, clip: KeyframeClip, speed: float | Doubles = 1.0, reach: float = 1.0) -> None:
        """Append `clip` and its annotation."""
        start_s = self.sequence.end_s
        self.sequence.append_keyframes(clip, speed, reach)
        self.sequence.gestures.append(
            GestureAnnotation(clip.clip.label, start_s, self.sequence.end_s, clip.clip.variant)
        )

    def append_repetitions(self, clip: KeyframeClip, speed: float) -> None:
        """Append `clip` two to four times in quick succession."""
        clip, speed, reach = self._vary_clip(clip, speed)
        interval_s = self._rng.uniform(0.2, 0.7)
        for index in range(self._rng.integers(2, 5)):
            if index:
                self.append_reset(clip, interval_s * self._rng.uniform(0.8, 1.2))
            self.append_clip(clip, speed * self._sample_time_warp(clip), reach)
        self.append_rest(self._rng.uniform(0.35, 0.7))

    def append_reset(self, clip: KeyframeClip, duration_s: float) -> None:
        """After `clip`, move back toward its start and into its first shape within `duration_s`."""
        offset_m = (clip.path_m[0] - clip.path_m[-1]).astype(np.float64)
        offset_m *= min(IDLE_SPEED_M_S * duration_s / (float(np.linalg.norm(offset_m)) + 1e-9), 1)
        self.sequence.append_move(offset_m, duration_s, clip.shapes_m[0])

    def append_transition(self, target: Keyframes, position_m: Doubles | None = None) -> None:
        """Move into the first shape of `target`, at `position_m` or nearby."""
        offset_m = self._sample_offset(0.04) if position_m is None else position_m - self.sequence.path_m[-1]
        # Opening or closing the hand quickly would be a gesture, so a larger change of size takes longer.
        size_change = abs(np.log(target.shapes_m[0].std() / self.sequence.shapes_m[-1].std()))
        self.append_slow_move(offset_m, self._rng.uniform(0.2, 0.7) + min(4 * size_change, 1.1), target.shapes_m[0])
        self.append_rest(self._rng.uniform(0.05, 0.4))

    def append_segment(self, segment: Segment) -> None:
        """Append a segment of a continuous recording."""
        if self.sequence.end_s > 0:
            self.append_transition(segment.keyframes)
        self.sequence.append_recording(segment.keyframes, segment.annotations)

    def append_segment_path(self, segment: Segment) -> None:
        """Append the path of `segment` with this subject's shapes. Only the gestures that a path defines remain."""
        paths = self._label_schema.paths
        clips = [clip for clip in self._clips if clip.clip.label in paths] or self._clips
        clip, times_s = clips[int(self._rng.integers(len(clips)))], segment.keyframes.times_s
        # The shapes drift back and forth through the clip, too slowly to be its gesture.
        phases = (times_s - times_s[0]) * self._rng.uniform(0, 0.9) + self._rng.uniform(0, 7)
        indices = (0.5 + 0.5 * np.sin(phases)) * (len(clip.times_s) - 1)
        shapes_m = interpolate_rows(clip.shapes_m, indices, False)
        annotations = (
            one if one.label in paths and not one.is_loose else replace(one, label=UNSCORED)
            for one in segment.annotations
        )
        keyframes = replace(segment.keyframes, shapes_m=shapes_m, are_joints=clip.are_joints)
        self.append_segment(Segment(keyframes, tuple(annotations)))

    def append_entry(self) -> None:
        """Enter the view, mostly from below, and stop."""
        offset_m = self._sample_offset(0.09) + np.array([0, -0.08, 0])
        self.sequence.append_move(offset_m, self._rng.uniform(0.25, 0.8), ease_in=False)
        self.append_rest(self._rng.uniform(0.2, 0.8))

    def append_rest(self, duration_s: float) -> None:
        self.sequence.append_move(self._sample_offset(0.008 * duration_s), duration_s)

    def append_idle_motion(self) -> None:
        """Rest, reposition, twitch, or slowly change shape."""
        rng, clip = self._rng, self._sample_clip()
        match rng.integers(6):
            case 0:
                self.append_rest(rng.uniform(0.5, 2.5))
            case 1 | 2:
                self.append_slow_move(self._sample_offset(0.08), rng.uniform(0.6, 1.8))
            case 3:
                self.sequence.append_move(self._sample_offset(0.015), rng.uniform(0.15, 0.4))
            case 4:
                offset_m, duration_s = self._sample_offset(0.03), rng.uniform(1.2, 2.5)
                self.append_slow_move(offset_m, duration_s, clip.shapes_m[rng.integers(len(clip.times_s))])
            case _:
                start, duration_s = rng.integers(len(clip.times_s) * 2 // 3), rng.uniform(1.2, 2.5)
                part = clip[start : np.searchsorted(clip.times_s, clip.times_s[start] + 0.15 * duration_s) + 1]
                part = part[:: rng.choice([-1, 1])]
                self.append_slow_move(self._sample_offset(0.02), rng.uniform(0.6, 1.2), part.shapes_m[0])
                self.sequence.append_keyframes(part, speed=0.15)
        self.append_rest(rng.uniform(0.1, 0.6))

    def append_hard_negative(self) -> None:
        """Trace a swipe, or close or open the hand, just too slowly to be a gesture."""
        rng = self._rng
        if rng.random() < 0.65:
            direction = np.eye(3)[rng.choice(3, p=[0.45, 0.4, 0.15])] * rng.choice([-1, 1]) + rng.normal(0, 0.3, 3)
            offset_m = direction / np.linalg.norm(direction) * rng.uniform(0.08, 0.24)
            self.append_slow_move(offset_m, rng.uniform(0.6, 1.4), None, IDLE_SPEED_M_S * rng.uniform(0.8, 1.05))
        else:
            shapes_m = self._sample_clip().shapes_m
            most_different = np.abs(shapes_m.std((1, 2)) - self.sequence.shapes_m[-1].std()).argmax()
            self.append_slow_move(self._sample_offset(0.02), rng.uniform(1.2, 2), shapes_m[most_different])
        self.append_rest(rng.uniform(0.4, 0.9))

    def append_oscillation(self) -> None:
        """Sway repeatedly and, in most cases, alternate between two shapes."""
        rng, shapes_m = self._rng, self._sample_clip().shapes_m
        end_shapes_m = shapes_m[rng.integers(len(shapes_m))], self.sequence.shapes_m[-1]
        changes_shape, sway_m, half_period_s = rng.random() < 0.6, self._sample_offset(0.025), rng.uniform(0.3, 0.7)
        for index in range(rng.integers(4, 10)):
            self.sequence.append_move(
                sway_m * (-1) ** index + self._sample_offset(0.008),
                half_period_s * rng.uniform(0.8, 1.2),
                end_shapes_m[index % 2] if changes_shape else None,
            )

    def append_slow_move(
        self, offset_m: Doubles, duration_s: float, shape_m: Floats | None = None, max_speed_m_s: float = IDLE_SPEED_M_S
    ) -> None:
        """Move by `offset_m` in `duration_s`, or longer if the mean speed would exceed `max_speed_m_s`."""
        self.sequence.append_move(offset_m, max(duration_s, float(np.linalg.norm(offset_m)) / max_speed_m_s), shape_m)

    def _vary_clip(self, clip: KeyframeClip, speed: float) -> tuple[KeyframeClip, float, float]:
        """Return `clip` in a random style, with a speed near `speed` and a factor for its reach."""
        rng, label = self._rng, clip.clip.label
        speed, reach = speed * np.exp(rng.normal(0.05, 0.2)), np.exp(rng.normal(0, 0.18))
        if label in self._label_schema.paths and rng.random() < 0.15:
            clip = replace(clip, shapes_m=np.broadcast_to(clip.shapes_m[0], clip.shapes_m.shape))
        if (label, clip.clip.variant) in self._label_schema.in_place and rng.random() < 0.3:
            reach *= rng.uniform(0, 0.4)
        return clip, min(speed, max(np.ptp(clip.times_s) / MIN_GESTURE_DURATION_S, 1)), reach

    def _sample_time_warp(self, clip: KeyframeClip) -> Doubles:
        """Return a smoothly varying speed factor for each interval of `clip`."""
        return np.asarray(np.exp(0.25 * np.sin(np.linspace(0, 5, len(clip.times_s) - 1) + self._rng.uniform(0, 7))))

    def _sample_clip(self) -> KeyframeClip:
        return self._clips[int(self._rng.integers(len(self._clips)))]

    def _sample_offset(self, deviation_m: float) -> Doubles:
        return self._rng.normal(0, deviation_m, 3) * (1, 0.8, 0.6)
