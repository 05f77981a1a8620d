"""Labelled clips and continuous sequences, and the properties of their labels that training may assume."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter

from handcue.streaming.core.frames import JointsFrame, PointsFrame

Frames = tuple[PointsFrame | JointsFrame, ...]
NO_VARIANT = ""
# The label of an ambiguous interval, which neither training nor evaluation scores.
UNSCORED = ""


@dataclass(frozen=True, eq=False)
class Clip:
    """One gesture, cut to its start and end."""

    frames: Frames
    label: str
    variant: str
    subject: int


@dataclass(frozen=True)
class GestureAnnotation:
    label: str
    start_s: float
    end_s: float
    variant: str = NO_VARIANT
    is_loose: bool = False
    """Whether the interval includes preparation and return, so that the gesture may end anywhere in it."""


@dataclass(frozen=True, eq=False)
class AnnotatedSequence:
    """A continuous recording, in which all motion outside `annotations` is no gesture."""

    frames: Frames
    annotations: tuple[GestureAnnotation, ...]
    subject: int

    def extract_clips(self) -> Iterator[Clip]:
        get_time = attrgetter("time_s")
        for annotation in self.annotations:
            if annotation.label != UNSCORED:
                start = bisect_left(self.frames, annotation.start_s, key=get_time)
                stop = bisect_right(self.frames, annotation.end_s, key=get_time)
                yield Clip(self.frames[start:stop], annotation.label, annotation.variant, self.subject)


@dataclass(frozen=True)
class DatasetSplit:
    """The samples to train or score on. `clips` includes the gestures of `sequences`."""

    clips: tuple[Clip, ...] = ()
    sequences: tuple[AnnotatedSequence, ...] = ()
    auxiliary: tuple[DatasetSplit, ...] = ()
    """Samples with the same labels from other sources, one split for each. They may be of another kind."""

    def __add__(self, other: DatasetSplit) -> DatasetSplit:
        return DatasetSplit(
            self.clips + other.clips, self.sequences + other.sequences, self.auxiliary + other.auxiliary
        )

    @classmethod
    def from_sequences(cls, sequences: Iterable[AnnotatedSequence]) -> DatasetSplit:
        sequences = tuple(sequences)
        return cls(tuple(clip for sequence in sequences for clip in sequence.extract_clips()), sequences)


@dataclass(frozen=True)
class LabelSchema:
    labels: tuple[str, ...]
    variants: tuple[str, ...] = (NO_VARIANT,)
    mirror_pairs: tuple[tuple[str, str], ...] | None = None
    """The labels that mirroring swaps; all others stay the same. None if the effect of mirroring is unknown."""
    strokes: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)
    """Out-and-back gestures that are complete at the turning point, with their outward direction."""
    paths: frozenset[str] = frozenset()
    """Gestures that the hand's path defines, whatever the hand's shape."""
    one_way: frozenset[str] = frozenset()
    """Gestures that must be reversed before they can be repeated."""
    in_place: frozenset[tuple[str, str]] = frozenset()
    """The (label, variant) pairs that the change of shape defines, also without the recorded path."""

    @property
    def class_count(self) -> int:
        return len(self.labels) * len(self.variants)

    def get_mirrored_label(self, label: str) -> str:
        return next((pair[1 - pair.index(label)] for pair in self.mirror_pairs or () if label in pair), label)

    def get_opposite_label(self, label: str) -> str | None:
        """Return the stroke in the opposite direction, or the other label of a mirror pair."""
        opposite_direction = tuple(-component for component in self.strokes.get(label, ()))
        opposites = (name for name, direction in self.strokes.items() if direction == opposite_direction)
        opposite = next(opposites, self.get_mirrored_label(label))
        return opposite if opposite != label else None

    def get_class_index(self, label: str, variant: str) -> int:
        return self.labels.index(label) * len(self.variants) + self.variants.index(variant)
