"""A hand's shapes and path over time, which can be cut, concatenated and extended with synthetic motion."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from handcue.models.data.samples import Clip, Frames, GestureAnnotation
from handcue.streaming.core.frames import Floats, JointsFrame
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.tracking.joint_normalization import JointNormalizer
from handcue.streaming.tracking.point_sampling import CANDIDATES, crop_points

Doubles = NDArray[np.float64]
KEYFRAME_INTERVAL_S = 1 / 15
HAND_POINTS = Preprocessing(points=CANDIDATES)
# An interval this many times the median one is a tracking gap.
GAP_FACTOR = 2.5


@dataclass(frozen=True, eq=False)
class Keyframes:
    """Centred shapes (K, N, 3) on a path (K, 3) at times (K,), divided by the preprocessing's scale."""

    shapes_m: Floats
    path_m: Floats
    times_s: Doubles
    are_joints: bool

    def __getitem__(self, indices: slice) -> Self:
        return replace(
            self, shapes_m=self.shapes_m[indices], path_m=self.path_m[indices], times_s=self.times_s[indices]
        )

    def find_gaps(self) -> list[tuple[float, float]]:
        """Return the start and end of each interval in which the hand was not tracked."""
        intervals_s = np.diff(self.times_s)
        indices = np.flatnonzero(intervals_s > GAP_FACTOR * np.median(intervals_s))
        return list(zip(self.times_s[indices].tolist(), self.times_s[indices + 1].tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class KeyframeClip(Keyframes):
    clip: Clip

    @classmethod
    def from_clip(cls, clip: Clip, preprocessing: Preprocessing = HAND_POINTS) -> Self | None:
        """Return None if fewer than two frames hold a hand."""
        keyframes = extract_keyframes(clip.frames, preprocessing)
        return cls(**vars(keyframes), clip=clip) if keyframes else None

    @classmethod
    def from_clips(cls, clips: Iterable[Clip], preprocessing: Preprocessing = HAND_POINTS) -> list[Self]:
        return [keyframes for clip in clips if (keyframes := cls.from_clip(clip, preprocessing))]


def extract_keyframes(frames: Frames, preprocessing: Preprocessing) -> Keyframes | None:
    """Return the keyframes of the frames that hold a hand, or None if there are fewer than two."""
    normalize_joints = JointNormalizer(preprocessing) if preprocessing.layout else None
    shapes_m, path_m, times_s = [], [], []
    for frame in frames:
        if normalize_joints and isinstance(frame, JointsFrame):
            hand = normalize_joints(frame)
        else:
            hand = crop_points(frame.array, preprocessing.region)
        if hand:
            shapes_m.append(hand.points_m if normalize_joints else np.resize(hand.points_m, (CANDIDATES, 3)))
            path_m.append(hand.centre_m)
            times_s.append(frame.time_s)
    if len(times_s) < 2:
        return None
    scale = preprocessing.scale
    return Keyframes(np.stack(shapes_m) / scale, np.stack(path_m) / scale, np.array(times_s), bool(normalize_joints))


def interpolate_rows(rows: Floats | Sequence[Floats], indices: Doubles, blend: bool) -> Floats:
    """Return `rows` at fractional `indices`: linearly interpolated with `blend`, and otherwise the nearest row."""
    if not blend:
        return np.array([rows[index] for index in np.rint(indices).astype(int).tolist()])
    lower, upper = (interpolate_rows(rows, round_indices(indices), False) for round_indices in (np.floor, np.ceil))
    return lower + (upper - lower) * (indices % 1).astype(np.float32).reshape(-1, *[1] * (lower.ndim - 1))


@dataclass
class KeyframeSequence:
    """A growing list of keyframes from time 0, with its gestures and tracking gaps."""

    shapes_m: list[Floats]
    are_joints: bool
    path_m: list[Doubles] = field(default_factory=lambda: [np.zeros(3)])
    times_s: list[float] = field(default_factory=lambda: [0.0])
    gestures: list[GestureAnnotation] = field(default_factory=list)
    gaps_s: list[tuple[float, float]] = field(default_factory=list)

    @classmethod
    def starting_at(cls, keyframes: Keyframes) -> Self:
        return cls([keyframes.shapes_m[0]], keyframes.are_joints)

    @property
    def end_s(self) -> float:
        return self.times_s[-1]

    def append_keyframes(self, keyframes: Keyframes, speed: float | Doubles = 1.0, reach: float = 1.0) -> None:
        """Append `keyframes`, which may be reversed. `speed` is one factor, or one for each interval."""
        self.shapes_m.extend(keyframes.shapes_m[1:])
        self.path_m.extend(self.path_m[-1] + reach * (keyframes.path_m[1:] - keyframes.path_m[0]))
        self.times_s.extend((self.end_s + np.cumsum(np.abs(np.diff(keyframes.times_s)) / speed)).tolist())

    def append_recording(self, keyframes: Keyframes, annotations: Iterable[GestureAnnotation]) -> None:
        """Append a continuous recording with its gaps and `annotations`, which are on the clock of `keyframes`."""
        shift_s = self.end_s - keyframes.times_s[0]
        self.gaps_s += [(start_s + shift_s, end_s + shift_s) for start_s, end_s in keyframes.find_gaps()]
        self.gestures += [replace(one, start_s=one.start_s + shift_s, end_s=one.end_s + shift_s) for one in annotations]
        self.append_keyframes(keyframes)

    def append_move(
        self, offset_m: Doubles, duration_s: float, shape_m: Floats | None = None, *, ease_in: bool = True
    ) -> None:
        """Move by `offset_m` and morph into `shape_m`. Without `ease_in`, the move starts at its peak speed."""
        keyframe_count = max(2, round(duration_s / KEYFRAME_INTERVAL_S))
        fractions = np.arange(1, keyframe_count + 1) / keyframe_count
        progress = fractions * fractions * (3 - 2 * fractions) if ease_in else np.sin(fractions * np.pi / 2)
        last_shape_m = self.shapes_m[-1]
        if shape_m is None:
            self.shapes_m.extend([last_shape_m] * keyframe_count)
        elif self.are_joints:
            self.shapes_m.extend(last_shape_m + progress.astype(np.float32)[:, None, None] * (shape_m - last_shape_m))
        else:
            self.shapes_m.extend(_morph_points(last_shape_m, shape_m, progress))
        self.path_m.extend(self.path_m[-1] + progress[:, None] * offset_m)
        self.times_s.extend((self.end_s + fractions * duration_s).tolist())

    def is_tracked(self, times_s: Doubles) -> NDArray[np.bool_]:
        """Return whether each of `times_s` lies outside all gaps."""
        return np.asarray(np.searchsorted(np.ravel(self.gaps_s), times_s) % 2 == 0)

    def sample_frames(self, times_s: Doubles) -> tuple[Floats, Floats]:
        """Return the shapes (T, N, 3) and centres (T, 3) at `times_s`. Points have no order, so they do not blend."""
        indices = np.interp(times_s, self.times_s, np.arange(len(self.times_s)))
        return interpolate_rows(self.shapes_m, indices, self.are_joints), self.sample_path(times_s)

    def sample_path(self, times_s: Doubles) -> Floats:
        """Return the centres (T, 3) at `times_s`."""
        axes = [np.interp(times_s, self.times_s, axis) for axis in np.transpose(self.path_m)]
        return np.stack(axes, axis=-1, dtype=np.float32)


def estimate_wrists(shapes_m: Floats, elbow_direction: Floats) -> Floats:
    """Return the end (T, 3) of each shape (T, N, 3) that faces the elbow."""
    projections_m = shapes_m @ elbow_direction
    weights = np.exp((projections_m - projections_m.max(1, keepdims=True)) / 0.012)[:, None]
    return np.asarray((weights @ shapes_m)[:, 0] / weights.sum(2))


def _morph_points(source: Floats, target: Floats, progress: Doubles) -> Floats:
    """Move each point toward its nearest neighbour in the other cloud, while the target's share of points grows."""
    products = source @ target.T
    nearest_in_target = target[(products - 0.5 * (target * target).sum(1)).argmax(1)]
    nearest_in_source = source[(products.T - 0.5 * (source * source).sum(1)).argmax(1)]
    fraction = progress.astype(np.float32)[:, None, None]
    is_from_target = (np.arange(len(source))[:, None] + 0.5) / len(source) < fraction
    from_target = nearest_in_source + fraction * (target - nearest_in_source)
    return np.asarray(np.where(is_from_target, from_target, source + fraction * (nearest_in_target - source)))
