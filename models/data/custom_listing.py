"""Finds a user's recordings: one directory for each label, or long recordings with an annotation table."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from handcue.models.data.annotations import RecordingAnnotations, is_annotation_table, read_annotations
from handcue.models.data.samples import GestureAnnotation
from handcue.streaming.core.errors import InputError
from handcue.streaming.formats.registry import FILE_SUFFIXES, is_recording_directory
from handcue.streaming.sources.registry import VIDEO_SUFFIXES

NO_GESTURE = "none"
# A recording's name may start with its subject and this separator.
SUBJECT_SEPARATOR = "--"


@dataclass(frozen=True)
class ListedRecording:
    path: Path
    subject: str
    """Empty if unknown."""
    label: str = ""
    """The name of its label directory, or empty if a table lists it."""
    annotations: tuple[GestureAnnotation, ...] = ()


def list_recordings(root: Path) -> list[ListedRecording]:
    """List the recordings of `root`, which is a directory or an annotation table."""
    if not root.exists():
        raise InputError(f"{root} is missing.")
    children = _list_visible_paths(root) if root.is_dir() else []
    tables = [path for path in children if path.suffix.lower() in (".csv", ".tsv") and is_annotation_table(path)]
    annotated: dict[Path, RecordingAnnotations] = {}
    for table in [root] if root.is_file() else tables:
        annotated |= read_annotations(table)
    recordings = [
        ListedRecording(path, entry.subject or _parse_subject(path), annotations=tuple(entry.gestures))
        for path, entry in annotated.items()
    ]
    annotated_paths = {path.resolve() for path in annotated}
    for directory in children:
        if directory.is_dir() and directory.resolve() not in annotated_paths:
            recordings += [
                ListedRecording(path, subject, directory.name)
                for path, subject in _list_label_directory(directory)
                if path.resolve() not in annotated_paths
            ]
    if not recordings:
        raise InputError(
            f"{root} must hold a directory of recordings for each label, or a file,label,start,end table. "
            "For a public dataset, give --dataset."
        )
    return recordings


def _list_label_directory(directory: Path) -> Iterator[tuple[Path, str]]:
    """Yield each recording and its subject. A subdirectory that is not itself a recording names a subject."""
    for path in _list_visible_paths(directory):
        if _is_recording(path):
            yield path, _parse_subject(path)
        elif path.is_dir():
            yield from ((child, path.name) for child in _list_visible_paths(path) if _is_recording(child))


def _is_recording(path: Path) -> bool:
    if path.is_dir():
        return is_recording_directory(path)
    return path.suffix.lower() in (*FILE_SUFFIXES, *VIDEO_SUFFIXES)


def _list_visible_paths(directory: Path) -> list[Path]:
    return sorted(path for path in directory.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _parse_subject(path: Path) -> str:
    return path.name.rpartition(SUBJECT_SEPARATOR)[0]
