"""The `file,label,start,end` table that annotates the gestures in long recordings."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from handcue.models.data.samples import GestureAnnotation
from handcue.streaming.core.errors import InputError
from handcue.streaming.formats.delimited_text import Row, parse_seconds, read_rows
from handcue.streaming.formats.joint_table import MAX_TITLE_ROW_COUNT, is_joint_table
from handcue.streaming.formats.registry import FILE_SUFFIXES
from handcue.streaming.formats.table_clock import get_seconds_per_unit

REQUIRED_COLUMNS = ("file", "label", "start", "end")
# A time column's name may end with its unit, as in start_ms or "End time (s)".
_TIME_SUFFIX = r"[ _]?(time)?[ _(\[]*([mnuμ]?s|m?secs?|(milli|micro)?seconds)?[)\]]?"
_PATTERNS_BY_COLUMN = {
    "file": "file([ _]?(name|path))?|path|recording|video",
    "label": "label|gesture|class",
    "start": f"(start|begin){_TIME_SUFFIX}",
    "end": f"(end|stop){_TIME_SUFFIX}",
    "subject": "subject",
}


@dataclass
class RecordingAnnotations:
    gestures: list[GestureAnnotation] = field(default_factory=list)
    """Times are seconds from the recording's first frame."""
    subject: str = ""


def read_annotations(path: Path) -> dict[Path, RecordingAnnotations]:
    """Return the annotations by recording. File names are relative to the table.

    A header may order the columns freely and add others. Without one they are file, label, start, end and subject.
    """
    try:
        return _parse_rows(list(read_rows(path)), path.parent)
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def is_annotation_table(path: Path) -> bool:
    """Return False only for a table of joints, so that `read_annotations` reports what is wrong with any other."""
    try:
        rows = list(islice(read_rows(path), MAX_TITLE_ROW_COUNT))
    except InputError:
        return True
    names_recording = any(row.cells[0].lower().endswith(FILE_SUFFIXES) for row in rows if len(row.cells) in (4, 5))
    return names_recording or any(_is_header(row.cells) for row in rows) or not is_joint_table(rows)


def validate_label(label: str) -> None:
    """Raise InputError if `label` cannot be printed or be named in a comma-separated list."""
    if any(unicodedata.category(character) in ("Cc", "Zl", "Zp") for character in label):
        raise InputError(f"the label {label!r:.80} contains a control character. Remove it.")
    if "," in label:
        raise InputError(f"the label {label!r:.80} contains a comma, which separates labels in --labels. Remove it.")


def _parse_rows(rows: Sequence[Row], directory: Path) -> dict[Path, RecordingAnnotations]:
    header_index = next((index for index, row in enumerate(rows) if _is_header(row.cells)), -1)
    header = rows[header_index].cells if header_index >= 0 else list(_PATTERNS_BY_COLUMN)
    columns, rows = _find_columns(header), rows[header_index + 1 :]
    if missing_names := [name for name in REQUIRED_COLUMNS if name not in columns]:
        raise InputError(
            f"its header has no column `{missing_names[0]}`. It needs file, label, and start and end in seconds."
        )
    units = {name: get_seconds_per_unit(header[columns[name]]) or 1.0 for name in ("start", "end")}
    recordings, spellings_by_key = dict[Path, RecordingAnnotations](), dict[str, Counter[str]]()
    for row_index, (line_number, cells) in enumerate(rows):
        values = {name: cells[column] if column < len(cells) else "" for name, column in columns.items()}
        if row_index == 0 and values["file"] in ("", "-") and not re.search("[0-9]", "".join(cells)):
            units = {name: _parse_unit(values[name], line_number) or unit for name, unit in units.items()}
            continue
        if cells == header:
            continue
        try:
            if any(cells[len(header) :]):
                raise InputError(f"it has {len(cells)} columns, not {len(header)}. Quote a cell that has a delimiter.")
            gesture = _parse_gesture(values, units)
            _count_spelling(gesture.label, spellings_by_key)
            recording = recordings.setdefault(directory / values["file"].replace("\\", "/"), RecordingAnnotations())
            _assign_subject(recording, values.get("subject", ""), values["file"])
        except InputError as error:
            raise InputError(f"line {line_number}: {error}") from error
        recording.gestures.append(gesture)
    if not recordings:
        raise InputError("it has no rows of annotations.")
    for recording in recordings.values():
        gestures = (
            replace(gesture, label=_select_spelling(gesture.label, spellings_by_key)) for gesture in recording.gestures
        )
        recording.gestures = list(dict.fromkeys(gestures))
    return recordings


def _parse_unit(cell: str, line_number: int) -> float | None:
    """Return the seconds per unit that a cell in a row of units states."""
    if not (seconds_per_unit := get_seconds_per_unit(cell)) and cell.strip("-"):
        raise InputError(f"line {line_number} gives a time the unit {cell!r:.40}. Convert the times to seconds.")
    return seconds_per_unit


def _find_columns(header: Sequence[str]) -> dict[str, int]:
    """Return the index of each known column. The documented name takes precedence over its synonyms."""
    names, columns = [cell.casefold().lstrip("# ") for cell in header], {}
    for name, pattern in _PATTERNS_BY_COLUMN.items():
        if matches := [column for column, cell in enumerate(names) if re.fullmatch(pattern, cell)]:
            columns[name] = names.index(name) if name in names else matches[0]
    return columns


def _is_header(cells: Sequence[str]) -> bool:
    """A header that lacks a column counts too, so that the column can be named."""
    columns = _find_columns(cells).keys()
    return len(columns) >= 3 or columns >= {"file", "label"}


def _parse_gesture(values: dict[str, str], units: dict[str, float]) -> GestureAnnotation:
    if missing_names := [name for name in REQUIRED_COLUMNS if not values[name]]:
        raise InputError(f"it has no {missing_names[0]}. The columns are {', '.join(REQUIRED_COLUMNS)}.")
    if "\0" in values["file"]:
        raise InputError(f"the file name {values['file']!r:.80} contains a control character.")
    try:
        start_s, end_s = (parse_seconds(values[name]) * (1 if ":" in values[name] else units[name]) for name in units)
    except ValueError:
        start_s = end_s = math.nan
    if not 0 <= start_s < end_s < math.inf:
        raise InputError(
            f"start and end must be increasing seconds or minutes:seconds, and are {values['start']!r:.40} and "
            f"{values['end']!r:.40}."
        )
    validate_label(values["label"])
    return GestureAnnotation(unicodedata.normalize("NFC", values["label"]), start_s, end_s)


def _get_label_key(label: str) -> str:
    """Labels that differ only in letter case or Unicode form are one label."""
    return unicodedata.normalize("NFKC", label).casefold()


def _count_spelling(label: str, spellings_by_key: dict[str, Counter[str]]) -> None:
    key = _get_label_key(label)
    if other_key := next(
        (other for other in (key.removesuffix("."), f"{key}.") if other != key and other in spellings_by_key), None
    ):
        raise InputError(f"the label {label!r:.80} differs from {other_key!r:.80} only by a period. Use one of them.")
    spellings_by_key.setdefault(key, Counter())[label] += 1


def _select_spelling(label: str, spellings_by_key: dict[str, Counter[str]]) -> str:
    """Return the most frequent spelling of `label` and, of equals, the plain lower-case one."""
    counts = spellings_by_key[key := _get_label_key(label)]
    return max(counts, key=lambda spelling: (counts[spelling], spelling == key))


def _assign_subject(recording: RecordingAnnotations, subject: str, file_name: str) -> None:
    if subject and recording.subject and subject.casefold() != recording.subject.casefold():
        raise InputError(
            f"it gives {file_name} the subject {subject!r:.80}, and an earlier line {recording.subject!r:.80}. "
            "A recording has one subject, so split the recording or correct the line."
        )
    recording.subject = recording.subject or subject
