"""MATLAB files up to version 7 that hold one H x W x T array of depth."""

from collections.abc import Iterator

import numpy as np

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import DepthFrame
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.depth_images import check_image_size, create_depth_frames
from handcue.streaming.formats.input_file import InputFile, extract_file, translate_parse_errors
from handcue.streaming.formats.limits import LimitError
from handcue.streaming.formats.npy import MAX_IN_MEMORY_BYTES

_NUMERIC_CLASSES = {"double", "single", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}
_HDF5_MAJOR_VERSION = 2


def read_mat(file: InputFile, context: ReadContext) -> Iterator[DepthFrame]:
    from scipy.io import matlab  # Slow to import.

    with extract_file(file) as seekable_file, seekable_file.open() as stream:
        with translate_parse_errors():
            if matlab.matfile_version(stream)[0] == _HDF5_MAJOR_VERSION:  # type: ignore[arg-type]
                raise InputError("it is a MATLAB 7.3 file. Save it with -v7.")
            variables = matlab.whosmat(stream)
        videos = [variable for variable in variables if len(variable[1]) == 3 and variable[2] in _NUMERIC_CLASSES]
        if len(videos) != 1:
            raise InputError(f"it should hold one numeric H x W x T array, and holds {[name for name, *_ in videos]}.")
        name, (height, width, frame_count), class_name = videos[0]
        check_image_size(f"`{name}`", width, height)
        frame_bytes = height * width * np.dtype(class_name).itemsize
        context.check_limits(frame_count, frame_bytes)
        if frame_count * frame_bytes > MAX_IN_MEMORY_BYTES:
            raise LimitError(f"`{name}` is over the limit of {MAX_IN_MEMORY_BYTES} bytes. Split it.")
        with translate_parse_errors():
            video = matlab.loadmat(stream, variable_names=[name], spmatrix=False)[name]
    if np.ndim(video) != 3 or np.iscomplexobj(video):
        raise InputError(f"`{name}` is damaged or complex.")

    images = (video[..., index] for index in range(frame_count))
    yield from create_depth_frames(((image, None) for image in images), context)
