"""handcue's `.npz` recordings, read and written one frame at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from handcue.streaming.core.distortion import Distortion
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import MAX_POINTS, Frame
from handcue.streaming.core.landmarks import LANDMARK_LAYOUT
from handcue.streaming.core.layouts import LAYOUTS
from handcue.streaming.core.recognition_options import MAX_HANDS
from handcue.streaming.formats.atomic_write import write_atomically
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.depth_images import create_depth_frames
from handcue.streaming.formats.frame_log import get_stream_properties
from handcue.streaming.formats.hand_arrays import create_joints_frames, create_landmark_frames, create_points_frames
from handcue.streaming.formats.image_sequence import IMAGE_SUFFIXES
from handcue.streaming.formats.input_file import InputFile
from handcue.streaming.formats.npy import MAX_FRAME_COUNT, NUMERIC_KINDS, StoredArray
from handcue.streaming.formats.timestamps import compute_duration_s, validate_timestamps

# Version 2 adds an axis for hands, and `image_size` beside `joints`. A file that needs neither is written as 1.
FORMAT_VERSIONS = (1, 2)
# The names of the array that holds the frames, in order of precedence.
_FRAME_ARRAY_NAMES = ("depth", "points", "joints", "landmarks")
_MAX_SMALL_ARRAY_BYTES = 4096
_WORLD_LANDMARKS_MESSAGE = (
    "it holds MediaPipe's world landmarks, which are centred on the hand and so contain no swipe. "
    "Save the normalized `hand_landmarks` as `landmarks`, with `image_size`."
)


class _NamedArrays:
    """The `.npy` members of a recording, by name in lower case."""

    def __init__(self, files: Sequence[InputFile]) -> None:
        self.files = {file.base_name.removesuffix(".npy"): file for file in files if file.suffix == ".npy"}

    @contextmanager
    def open(self, name: str, kinds: str = NUMERIC_KINDS) -> Iterator[StoredArray]:
        with self.files[name].open() as stream:
            yield StoredArray(name, stream, kinds)

    def get_value(self, name: str, kinds: str = NUMERIC_KINDS) -> Any:
        """Return a small array as Python values without its axes of length 1, or None if it is absent."""
        if name not in self.files:
            return None
        with self.open(name, kinds) as array:
            values = array.read_all(_MAX_SMALL_ARRAY_BYTES)
        if values.dtype.kind == "U" and values.ravel().view(f"{values.dtype.byteorder}u4").max(initial=0) > 127:
            raise InputError(f"`{name}` is not ASCII text.")
        return values.squeeze().tolist()


def has_named_arrays(files: Sequence[InputFile]) -> bool:
    """Return whether `files` are the members of one `.npz` recording."""
    names = [file.base_name.removesuffix(".npy") for file in files if file.suffix == ".npy"]
    if "depth" not in names and any(file.suffix in IMAGE_SUFFIXES for file in files):
        return False  # The arrays annotate an image sequence.
    return len(set(names)) == len(names) and not {*_FRAME_ARRAY_NAMES, "world_landmarks"}.isdisjoint(names)


def read_named_arrays(files: Sequence[InputFile], context: ReadContext) -> Iterator[Frame]:
    arrays = _NamedArrays(files)
    if (version := arrays.get_value("format_version")) not in (None, *FORMAT_VERSIONS):
        raise InputError(f"it has format_version {version}, and this handcue reads {FORMAT_VERSIONS}. Upgrade handcue.")
    if not (name := next((name for name in _FRAME_ARRAY_NAMES if name in arrays.files), None)):
        raise InputError(_WORLD_LANDMARKS_MESSAGE)
    is_landmarks = name == "landmarks" or (name == "joints" and context.metadata.image_size and version != 2)
    _merge_stored_metadata(arrays, name, context)
    with arrays.open(name) as array:
        frame_arrays = array.read_depth_images() if name == "depth" else _read_hands(array, bool(is_landmarks))
        context.check_limits(array.shape[0], array.frame_bytes)
        timed_arrays = zip(frame_arrays, _read_times_s(arrays, array.shape[0], context), strict=True)
        if name == "depth":
            yield from create_depth_frames(timed_arrays, context, _read_distortion(arrays))
        elif name == "points":
            if len(array.shape) == 4:
                timed_arrays = ((_remove_padding(hands), time_s) for hands, time_s in timed_arrays)  # type: ignore[assignment]
            yield from create_points_frames(timed_arrays, context.metadata)
        elif is_landmarks:
            context.require_metadata("image_size")
            yield from create_landmark_frames(_refuse_world_landmarks(timed_arrays), context.metadata)
        else:
            yield from create_joints_frames(timed_arrays, context.metadata, context.metadata.image_size)


def _merge_stored_metadata(arrays: _NamedArrays, frame_array_name: str, context: ReadContext) -> None:
    context.merge_file_metadata(mirrored=arrays.get_value("mirrored"))
    if frame_array_name == "depth":
        intrinsics = arrays.get_value("intrinsics")
        if np.shape(intrinsics) == (3, 3):
            intrinsics = intrinsics[0][0], intrinsics[1][1], intrinsics[0][2], intrinsics[1][2]
        context.merge_file_metadata(intrinsics=intrinsics, depth_scale=arrays.get_value("depth_scale"))
    elif frame_array_name == "landmarks":
        context.merge_file_metadata(image_size=arrays.get_value("image_size"), layout=LANDMARK_LAYOUT)
    elif frame_array_name == "joints":
        context.merge_file_metadata(layout=arrays.get_value("layout", "U") or arrays.get_value("parents"))
        if arrays.get_value("format_version") == 2:
            context.merge_file_metadata(image_size=arrays.get_value("image_size"))


def _read_distortion(arrays: _NamedArrays) -> Distortion | None:
    if (coefficients := arrays.get_value("distortion")) is None:
        return None
    if not isinstance(model_name := arrays.get_value("distortion_model", "U"), str):
        raise InputError("it has `distortion`, but no `distortion_model` with the name of its model.")
    return Distortion.from_name(model_name, np.ravel(coefficients).tolist())


def _read_times_s(arrays: _NamedArrays, frame_count: int, context: ReadContext) -> Iterator[float]:
    if fps := context.metadata.fps:
        return (index / fps for index in range(frame_count))
    if "timestamps" not in arrays.files:
        raise InputError("it has no `timestamps`. Give --fps (in an upload, the form field).")
    with arrays.open("timestamps") as array:
        if (timestamp_count := np.prod(array.shape)) != frame_count:
            raise InputError(f"it has {timestamp_count} `timestamps` for {frame_count} frames.")
        times_s = array.read_all(16 * MAX_FRAME_COUNT).ravel()
    validate_timestamps(times_s, "`timestamps`")
    context.limits.check_duration(compute_duration_s(times_s))
    return map(float, times_s)


def _read_hands(array: StoredArray, is_landmarks: bool) -> Iterator[NDArray[Any]]:
    """Yield each frame of `array` (T, N, D) or (T, H, N, D) as (H, N, D)."""
    shape = (array.shape[0], 1, *array.shape[1:]) if len(array.shape) == 3 else array.shape
    if is_landmarks and shape[2:] != (LANDMARK_LAYOUT.joints, 3):
        raise InputError(f"`{array.name}` has shape {array.shape}. It should be (T, 21, 3), or (T, hands, 21, 3).")
    dimension_counts = ((3,), (2,)) if array.name == "joints" else ((3,),)
    if shape[3:] not in dimension_counts or shape[1] > MAX_HANDS or shape[2] > MAX_POINTS:
        raise InputError(
            f"`{array.name}` has shape {array.shape}. It should be (T, N, 3) or (T, hands, N, 3), "
            f"with up to {MAX_HANDS} hands and N up to {MAX_POINTS}."
        )
    return (hands.reshape(shape[1:]) for hands in array.read_frames())


def _remove_padding(hands_m: NDArray[Any]) -> list[NDArray[Any]]:
    clouds_m = (hand_m[~np.isnan(hand_m).all(1)] for hand_m in hands_m)
    return [cloud_m for cloud_m in clouds_m if len(cloud_m)]


def _refuse_world_landmarks(
    timed_hands: Iterator[tuple[NDArray[Any], float]],
) -> Iterator[tuple[NDArray[Any], float]]:
    """World landmarks surround the origin. Normalized ones do so only for a hand in the image's top left corner."""
    for hands, time_s in timed_hands:
        if hands[np.isfinite(hands)].any():
            first_frames = [(hands, time_s), *islice(timed_hands, 30)]
            landmarks = np.concatenate([hands for hands, _ in first_frames])
            centres = landmarks[np.isfinite(landmarks).all((1, 2))][..., :2].mean(1)
            if len(centres) and (np.abs(centres) < 0.04).all():
                raise InputError(_WORLD_LANDMARKS_MESSAGE)
            yield from chain(first_frames, timed_hands)
            return
        yield hands, time_s


def save_recording(path: str | Path, frames: Iterable[Frame]) -> None:
    """Write the depth images of one camera, or points, or the joints of one layout. `path` appears when complete.

    `frames` may be iterated more than once, so an iterator is first copied to memory.
    """
    path, frames = Path(path), list(frames) if isinstance(frames, Iterator) else frames
    frame_iterator, times_s = iter(frames), []
    if not (first_frame := next(frame_iterator, None)):
        raise InputError(f"There are no frames to save in {path}.")
    name, small_arrays = _describe_stream(first_frame)
    shape = _measure_frames(frames, first_frame)
    has_hand_axis = len(shape) == 4
    small_arrays["format_version"] = 2 if has_hand_axis or "image_size" in small_arrays else 1
    header = {"descr": first_frame.array.dtype.str, "fortran_order": False, "shape": shape}
    with (
        write_atomically(path) as temporary_path,
        ZipFile(temporary_path, "w", ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            npy_format.write_array_header_1_0(member, header)
            for frame in chain([first_frame], frame_iterator):
                if get_stream_properties(frame) != get_stream_properties(first_frame):
                    raise InputError(f"Frame {frame.sequence} differs from the first in its kind, camera or layout.")
                array = _pad_hands(frame.hands_m, shape[1:]) if has_hand_axis and frame.kind != "depth" else frame.array
                member.write(array.tobytes())
                times_s.append(frame.time_s)
        for small_name, value in (small_arrays | {"timestamps": times_s}).items():
            with archive.open(f"{small_name}.npy", "w") as member:
                np.save(member, value)


def _measure_frames(frames: Iterable[Frame], first_frame: Frame) -> tuple[int, ...]:
    """Return the shape of the array for `frames`. It has an axis for hands if their number or size varies."""
    if first_frame.kind == "depth":
        return len(frames) if isinstance(frames, Sized) else sum(1 for _ in frames), *first_frame.array.shape
    shape_counts = Counter(
        (len(frame.hands_m), max(map(len, frame.hands_m))) for frame in frames if frame.kind != "depth"
    )
    hand_count, row_count = np.max(list(shape_counts), axis=0).tolist()
    hand_axis = [hand_count] if hand_count > 1 or len(shape_counts) > 1 else []
    return shape_counts.total(), *hand_axis, row_count, first_frame.array.shape[1]


def _describe_stream(frame: Frame) -> tuple[str, dict[str, Any]]:
    """Return the name of the array that holds frames like `frame`, and the small arrays that accompany it."""
    values: dict[str, Any] = {}
    if frame.kind == "depth":
        if distortion := frame.camera.distortion:
            values = {"distortion_model": distortion.model, "distortion": distortion.coefficients}
        return "depth", values | frame.camera.model_dump(include={"intrinsics", "depth_scale", "mirrored"})
    if frame.kind == "points":
        return "points", values
    if layout := frame.layout:
        values = {"layout": layout.name} if layout.name in LAYOUTS else {"parents": layout.parents}
    return "joints", values | ({"image_size": frame.image_size} if frame.image_size else {})


def _pad_hands(hands_m: Sequence[NDArray[Any]], shape: tuple[int, ...]) -> NDArray[np.float32]:
    padded_m = np.full(shape, np.nan, np.float32)
    for index, hand_m in enumerate(hands_m):
        padded_m[index, : len(hand_m)] = hand_m
    return padded_m
