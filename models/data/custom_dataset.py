"""A user's own recordings as labelled samples."""

import hashlib
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from handcue.models.data.custom_listing import NO_GESTURE, ListedRecording, list_recordings
from handcue.models.data.recording_tracks import TrackReader
from handcue.models.data.samples import (
    NO_VARIANT,
    AnnotatedSequence,
    Clip,
    DatasetSplit,
    Frames,
    GestureAnnotation,
    LabelSchema,
)
from handcue.models.data.trimming import compute_activity, trim_clip
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import JointsFrame, PointsFrame

UNKNOWN_SUBJECT = -1
MAX_REPORTED_SKIPS = 20
FINGERPRINT_BYTES = 2**20


@dataclass(frozen=True, eq=False)
class Recording:
    path: Path
    subject: int
    is_take: bool
    """Whether it is one gesture from a label's directory. Trimming then estimates the gesture's interval."""
    sequences: tuple[AnnotatedSequence, ...]
    """One for each track. A take has only the track of its gesture."""

    @property
    def clips(self) -> tuple[Clip, ...]:
        return tuple(clip for sequence in self.sequences for clip in sequence.extract_clips())

    def compute_fingerprint(self) -> str:
        """Return a digest that identifies the recording under any name, from the size and start of its largest file."""
        files = [path for path in sorted(self.path.rglob("*")) if path.is_file()] or [self.path]
        largest = max(files, key=lambda path: path.stat().st_size)
        with largest.open("rb") as file:
            return hashlib.sha256(b"%d %b" % (largest.stat().st_size, file.read(FINGERPRINT_BYTES))).hexdigest()[:16]


@dataclass(frozen=True)
class CustomDataset:
    label_schema: LabelSchema
    recordings: tuple[Recording, ...]
    subject_names: tuple[str, ...]
    """Indexed by `Recording.subject`."""
    skip_reasons: tuple[str, ...]
    """One message for each recording or annotation that was left out."""

    @property
    def first_frame(self) -> PointsFrame | JointsFrame:
        return self.recordings[0].sequences[0].frames[0]

    def get_training_record(self) -> dict[str, JsonValue]:
        """Return the entry of `Manifest.training` by which `evaluate` recognizes training recordings."""
        return {"recordings": [recording.compute_fingerprint() for recording in self.recordings]}

    def parse_subjects(self, names: str) -> set[int]:
        """Return the indices of the comma-separated subject `names` of a --fold option."""
        requested = [name.strip().casefold() for name in names.split(",")]
        if unknown := [name for name in requested if name not in self.subject_names]:
            raise InputError(
                f"--fold names test subjects, and {unknown[0]!r} is not one of: "
                f"{', '.join(self.subject_names) or 'none; name recordings SUBJECT--NUMBER'}."
            )
        return set(map(self.subject_names.index, requested))

    def select_subjects(self, subjects: Collection[int], *, exclude: bool = False) -> Self:
        recordings = tuple(recording for recording in self.recordings if (recording.subject in subjects) != exclude)
        if not recordings:
            raise InputError("--fold leaves no recordings to train on.")
        return replace(self, recordings=recordings)


def collect_samples(recordings: Iterable[Recording], *, uncut_takes: bool = False) -> DatasetSplit:
    """Return the samples of `recordings`. The rest of a take is not known to be free of gestures, so a take is a
    sequence only with `uncut_takes`, for scoring."""
    clips, sequences = list[Clip](), list[AnnotatedSequence]()
    for recording in recordings:
        clips += recording.clips
        sequences += recording.sequences if uncut_takes or not recording.is_take else ()
    return DatasetSplit(tuple(clips), tuple(sequences))


def load_custom_dataset(root: Path, reader: TrackReader) -> CustomDataset:
    """Load the directory or annotation table `root`. It may hold non-gesture recordings alone."""
    listing, labels = _normalize_labels(list_recordings(root))
    subject_names = sorted({entry.subject.casefold() for entry in listing if entry.subject})
    recordings, skip_reasons, paths_by_kind = list[Recording](), list[str](), dict[str, Path]()
    for entry in listing:
        try:
            tracks = reader.read_tracks(entry.path)
        except InputError as error:
            if not entry.label:  # A table names it, so it is not a stray file.
                raise
            skip_reasons.append(str(error))
            continue
        paths_by_kind.setdefault(_describe_kind(tracks[0][0]), entry.path)
        subject = subject_names.index(entry.subject.casefold()) if entry.subject else UNKNOWN_SUBJECT
        if is_take := entry.label not in ("", NO_GESTURE):
            track = max(tracks, key=lambda track: compute_activity(track).sum())
            first, *_, last = trim_clip(track)
            annotation = GestureAnnotation(entry.label, first.time_s, last.time_s, NO_VARIANT)
            sequences = [AnnotatedSequence(track, (annotation,), subject)]
        else:
            sequences = _annotate_tracks(entry, tracks, subject, skip_reasons)
        recordings.append(Recording(entry.path, subject, is_take, tuple(sequences)))
    if len(paths_by_kind) > 1:
        examples = "; ".join(f"{path} holds {kind}" for kind, path in paths_by_kind.items())
        raise InputError(f"The recordings differ: {examples}.")
    if not recordings:
        raise InputError("\n".join([f"{root} holds no usable recording.", *skip_reasons[:MAX_REPORTED_SKIPS]]))
    return CustomDataset(LabelSchema(labels), tuple(recordings), tuple(subject_names), tuple(skip_reasons))


def _normalize_labels(listing: Sequence[ListedRecording]) -> tuple[list[ListedRecording], tuple[str, ...]]:
    """Give labels that differ only in case or Unicode form their first spelling. Also return the sorted labels."""
    spellings = {"": "", NO_GESTURE: NO_GESTURE}

    def normalize_label(label: str) -> str:
        label = unicodedata.normalize("NFC", label.strip())
        return spellings.setdefault(label.casefold(), label)

    normalized = []
    for entry in listing:
        annotations = (replace(annotation, label=normalize_label(annotation.label)) for annotation in entry.annotations)
        gestures = tuple(annotation for annotation in annotations if annotation.label != NO_GESTURE)
        normalized.append(replace(entry, label=normalize_label(entry.label), annotations=gestures))
    return normalized, tuple(sorted(set(spellings.values()) - {"", NO_GESTURE}))


def _annotate_tracks(
    entry: ListedRecording, tracks: Sequence[Frames], subject: int, skip_reasons: list[str]
) -> list[AnnotatedSequence]:
    """Assign each annotation to the track that moves most during it."""
    assigned: list[list[GestureAnnotation]] = [[] for _ in tracks]
    for annotation in sorted(entry.annotations, key=lambda annotation: annotation.start_s):
        activities = {
            index: compute_activity(clip.frames).sum()
            for index, track in enumerate(tracks)
            for clip in AnnotatedSequence(track, (annotation,), subject).extract_clips()
            if len(clip.frames) >= 2
        }
        if activities:
            assigned[max(activities, key=activities.__getitem__)].append(annotation)
        else:
            skip_reasons.append(
                f"{entry.path} has no track during {annotation.label} from {annotation.start_s:g} to "
                f"{annotation.end_s:g} s. Its last track ends at {max(track[-1].time_s for track in tracks):.1f} s."
            )
    return [
        AnnotatedSequence(track, tuple(gestures), subject) for track, gestures in zip(tracks, assigned, strict=True)
    ]


def _describe_kind(frame: PointsFrame | JointsFrame) -> str:
    return f"{frame.dimensions}-D joints in {frame.layout}" if isinstance(frame, JointsFrame) else "depth or points"
