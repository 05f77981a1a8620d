"""Rows and numbers of CSV and similar text, whichever delimiter and decimal mark it was saved with."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Generator, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from handcue.streaming.core.errors import InputError
from handcue.streaming.formats.input_file import InputFile
from handcue.streaming.formats.limits import LimitError

MAX_TEXT_BYTES, MAX_LINE_LENGTH, MAX_COLUMN_COUNT = 2**28, 2**16, 4096
# A spreadsheet may export all of its 1,048,576 rows.
MAX_EMPTY_ROW_COUNT = 2**20
WHITESPACE = " "
# As spreadsheets, R, pandas and scripts write a missing value, in lower case.
MISSING_VALUES = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "none", "null", "-"})
_SAMPLE_LINE_COUNT = 50
_QUOTED_TEXT = re.compile(r'"[^"]*"')
_CODE_FENCE = "```"


class Row(NamedTuple):
    line_number: int
    cells: list[str]


def check_text_size(file: InputFile) -> None:
    if file.size > MAX_TEXT_BYTES:
        raise LimitError(f"it is over the limit of {MAX_TEXT_BYTES} bytes for text. Split it.")


def read_rows(file: InputFile | Path) -> Generator[Row]:
    """Yield the rows that have any text. Cells are stripped, and empty cells at the end of a row are kept."""
    lines = _read_lines(InputFile.from_path(file) if isinstance(file, Path) else file)
    first_lines = list(islice(lines, _SAMPLE_LINE_COUNT))
    delimiter = _choose_delimiter(first_lines)
    all_lines: Iterator[str] = chain(first_lines, lines)
    if delimiter == WHITESPACE:
        all_lines = (line.replace("\t", " ").strip() + "\n" for line in all_lines)
    elif len(delimiter) > 1:
        all_lines, delimiter = (line.replace(", ", ";") for line in all_lines), ";"
    reader, line_number = csv.reader(all_lines, delimiter=delimiter, skipinitialspace=True), 1
    empty_row_count = 0
    try:
        for cells in reader:
            if len(cells) > MAX_COLUMN_COUNT and any(cells[MAX_COLUMN_COUNT:]):
                raise InputError(f"line {line_number} is over the limit of {MAX_COLUMN_COUNT} columns.")
            if any(cells := list(map(str.strip, cells[:MAX_COLUMN_COUNT]))) and not cells[0].startswith(_CODE_FENCE):
                yield Row(line_number, cells)
            elif (empty_row_count := empty_row_count + 1) > MAX_EMPTY_ROW_COUNT:
                raise LimitError(f"it is over the limit of {MAX_EMPTY_ROW_COUNT} empty rows.")
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line_number} has a quotation mark that is not closed ({error}).") from error


def detect_delimiter(file: InputFile) -> str:
    return _choose_delimiter(list(islice(_read_lines(file), _SAMPLE_LINE_COUNT)))


def parse_number(cell: str) -> float:
    """Return NaN for a missing value. A comma is a decimal mark. Raises ValueError."""
    if cell.lower() in MISSING_VALUES:
        return math.nan
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    return float(cell.replace(",", "."))


def parse_seconds(cell: str) -> float:
    """Parse seconds, minutes:seconds or hours:minutes:seconds. Raises ValueError."""
    if len(parts := cell.split(":")) > 3:
        raise ValueError(f"{cell!r} has more than three parts")
    return sum(parse_number(part) * 60.0**power for power, part in enumerate(reversed(parts)))


def is_number(cell: str) -> bool:
    """A missing value counts as a number."""
    try:
        parse_number(cell)
    except ValueError:
        return False
    return True


def _choose_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter that most `lines` contain. Titles and comments may contain another."""
    lines = [_QUOTED_TEXT.sub("0", line).strip("\n ") for line in lines if line.strip() and not line.startswith("#")]
    # Commas come last, since they may be decimal marks.
    line_counts = {delimiter: sum(delimiter in line for line in lines) for delimiter in ";\t|,"}
    max_line_count = max(line_counts.values())
    if 4 * max_line_count < max(len(lines), 1):
        return WHITESPACE
    split_lines = (line.split()[:4] for line in lines if "\t" not in line and ", " not in line)
    spaced_line_count = sum(len(cells) > 1 and all(map(is_number, cells)) for cells in split_lines)
    if spaced_line_count >= max_line_count:
        return WHITESPACE
    delimiter = next(delimiter for delimiter, line_count in line_counts.items() if line_count >= 0.6 * max_line_count)
    # C# writes "0,5, 1,25" under a locale with decimal commas.
    if delimiter == "," and 2 * sum(_is_decimal_comma_list(line) for line in lines) >= max_line_count:
        return ", "
    return delimiter


def _is_decimal_comma_list(line: str) -> bool:
    cells = line.removesuffix(",").split(", ")
    decimal_cells = [cell for cell in cells if "," in cell]
    return len(cells) > 2 and bool(decimal_cells) and all(map(is_number, decimal_cells))


def _read_lines(file: InputFile) -> Iterator[str]:
    check_text_size(file)
    with io.TextIOWrapper(file.open(), encoding="utf-8-sig") as text:
        try:
            for line_number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH), ""), 1):
                if len(line) == MAX_LINE_LENGTH:
                    raise InputError(f"line {line_number} is over the limit of {MAX_LINE_LENGTH} characters.")
                yield line
        except UnicodeDecodeError as error:
            raise InputError("it is not UTF-8 text. Save it as UTF-8.") from error
