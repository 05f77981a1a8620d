"""The table of recording formats. A new format is one module and one row here."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import Frame
from handcue.streaming.formats import (
    bvh,
    frame_log,
    image_sequence,
    joint_table,
    mat,
    npy,
    npz,
    ntu,
    realsense_viewer,
    rosbag,
)
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.input_file import InputFile, extract_file, list_directory, open_archive

_ZIP_SIGNATURE = b"PK\x03\x04"


class FileFormat(NamedTuple):
    """A recording in one file."""

    suffixes: tuple[str, ...]
    read_frames: Callable[[InputFile, ReadContext], Iterator[Frame]]


class DirectoryFormat(NamedTuple):
    """A recording in several files of a directory or a zip archive."""

    description: str
    is_present: Callable[[Sequence[InputFile]], bool]
    read_frames: Callable[[Sequence[InputFile], ReadContext], Iterator[Frame]]


def _read_archive(file: InputFile, context: ReadContext) -> Iterator[Frame]:
    with extract_file(file) as seekable_file, open_archive(seekable_file, context.limits) as files:
        # A zipped .npz is an archive in an archive. Deeper nesting is not read, since it can be endless.
        yield from read_directory(
            [member for member in files if not (file.is_archived and member.suffix in _ARCHIVE_SUFFIXES)], context
        )


_ARCHIVE_SUFFIXES = (".npz", ".zip")
FILE_FORMATS = (
    FileFormat(_ARCHIVE_SUFFIXES, _read_archive),
    FileFormat((".npy",), npy.read_npy),
    FileFormat((".mat",), mat.read_mat),
    FileFormat((".bag", ".db3", ".mcap"), rosbag.read_bag),
    FileFormat((".raw",), realsense_viewer.read_single_export),
    FileFormat((".txt", ".csv", ".tsv"), joint_table.read_table_frames),
    FileFormat((".skeleton",), ntu.read_ntu),
    FileFormat((".bvh",), bvh.read_bvh),
    FileFormat((frame_log.SUFFIX,), frame_log.read_frame_log),
)
# The first format that is present is read.
DIRECTORY_FORMATS = (
    DirectoryFormat("ROS 2 bag", rosbag.has_bag_metadata, rosbag.read_bag_directory),
    DirectoryFormat("_Depth.raw exports", realsense_viewer.has_exports, realsense_viewer.read_exports),
    DirectoryFormat("`depth`, `points`, `joints` or `landmarks` array", npz.has_named_arrays, npz.read_named_arrays),
    DirectoryFormat(
        "16-bit PNG, TIFF or .npy frames (not 8-bit or colourised ones)",
        image_sequence.has_depth_images,
        image_sequence.read_image_sequence,
    ),
)
FILE_SUFFIXES = tuple(suffix for file_format in FILE_FORMATS for suffix in file_format.suffixes)


def read_file(file: InputFile, context: ReadContext) -> Iterator[Frame]:
    for file_format in FILE_FORMATS:
        if file.suffix in file_format.suffixes:
            return file_format.read_frames(file, context)
    if not file.is_archived and file.read_bytes(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE:
        return _read_archive(file, context)
    raise InputError(
        f"its suffix is not one of {', '.join(FILE_SUFFIXES)}. For frames in separate files, give their directory or "
        "a zip of it."
    )


def read_directory(files: Sequence[InputFile], context: ReadContext) -> Iterator[Frame]:
    """Read the files of a directory or an archive: a directory format, or else their only recording."""
    for directory_format in DIRECTORY_FORMATS:
        if directory_format.is_present(files):
            return directory_format.read_frames(files, context)
    recordings = [file for file in files if file.suffix in FILE_SUFFIXES]
    recordings = [file for file in recordings if file.suffix != ".txt"] or recordings  # Ignore a README.txt.
    has_images = any(file.suffix in image_sequence.IMAGE_SUFFIXES for file in files)
    if len(recordings) == 1 and not (has_images and recordings[0].suffix in (".txt", ".csv")):
        return read_file(recordings[0], context)
    descriptions = ", no ".join(directory_format.description for directory_format in DIRECTORY_FORMATS)
    names = ", ".join(file.name for file in (recordings or files)[:10]) or "none"
    raise InputError(f"it holds no {descriptions}, and not exactly one recording file. Its files: {names}.")


def is_recording_directory(directory: Path) -> bool:
    """Return whether the files directly in `directory`, or its `depth` subdirectory, form one recording."""
    files = [file for file in list_directory(directory) if file.directory_name.lower() in ("", "depth")]
    return any(directory_format.is_present(files) for directory_format in DIRECTORY_FORMATS)
