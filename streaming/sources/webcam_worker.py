"""The worker process of the webcam and video sources, and the only module that calls MediaPipe."""

import os
import sys
import time
from collections.abc import Generator, Iterable, Iterator
from itertools import count
from pathlib import Path
from threading import Event
from types import ModuleType
from typing import IO, Any, NamedTuple

from handcue.streaming.core.frames import JointsFrame
from handcue.streaming.formats.frame_log import write_frames
from handcue.streaming.sources.frame_queue import drop_late_frames
from handcue.streaming.sources.hand_filter import SpuriousHandFilter
from handcue.streaming.sources.realtime import replay_in_real_time
from handcue.streaming.sources.webcam import LandmarkerConfig
from handcue.streaming.sources.worker_process import WorkerError, require_library, run_worker

LIBRARY_REMEDY = "On Debian or Ubuntu, run `sudo apt install libegl1 libgl1 libgles2 libglib2.0-0`"

# MediaPipe imports pyplot for its drawing utilities, which triples the worker's start-up time.
sys.modules["matplotlib"] = sys.modules["matplotlib.pyplot"] = ModuleType("matplotlib")
with require_library("MediaPipe", LIBRARY_REMEDY):
    import cv2
    import mediapipe

CAPTURE_PROPERTIES = {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480, cv2.CAP_PROP_FPS: 30}


class ColorFrame(NamedTuple):
    bgr_image: cv2.typing.MatLike
    time_s: float
    sequence: int


def write_video_landmarks(
    output: IO[bytes], _: Event, *, path: str, config: LandmarkerConfig, fps: float | None
) -> None:
    write_frames(output, detect_landmarks(create_landmarker(config), read_video(path, fps), config["mirrored"]))


def write_webcam_landmarks(output: IO[bytes], stop_event: Event, *, address: str, config: LandmarkerConfig) -> None:
    landmarker = create_landmarker(config)
    frames = replay_in_real_time(read_video(address)) if Path(address).is_file() else _read_camera(address)
    write_frames(output, detect_landmarks(landmarker, drop_late_frames(frames, stop_event), config["mirrored"]))


def create_landmarker(config: LandmarkerConfig) -> Any:
    # MediaPipe uploads usage metrics to Google with libcurl, and has no option against it. A proxy scheme that
    # libcurl does not support makes each upload fail before it opens a socket.
    os.environ.update(https_proxy="disabled://localhost", no_proxy="", NO_PROXY="")
    vision = mediapipe.tasks.vision
    options = vision.HandLandmarkerOptions(
        mediapipe.tasks.BaseOptions(model_asset_buffer=Path(config["model_path"]).read_bytes()),
        running_mode=vision.RunningMode.VIDEO,
        num_hands=config["max_hands"],
    )
    with require_library("MediaPipe", LIBRARY_REMEDY):
        return vision.HandLandmarker.create_from_options(options)


def detect_landmarks(landmarker: Any, frames: Iterable[ColorFrame], mirrored: bool) -> Iterator[JointsFrame]:
    time_ms, hand_filter = -1, SpuriousHandFilter()
    for bgr_image, time_s, sequence in frames:
        time_ms = max(round(1000 * time_s), time_ms + 1)  # MediaPipe requires strictly increasing integers.
        image = mediapipe.Image(mediapipe.ImageFormat.SRGB, cv2.cvtColor(bgr_image, cv2.COLOR_BGR2RGB))
        hands = hand_filter.select_hands(landmarker.detect_for_video(image, time_ms).hand_landmarks)
        height, width = bgr_image.shape[:2]
        yield JointsFrame.from_mediapipe(hands, (width, height), time_s, sequence, mirrored=mirrored)


def read_video(path: str, fps: float | None = None) -> Generator[ColorFrame]:
    """Yield the frames of a video file, upright. `fps` replaces its timestamps."""
    # An absolute path, because FFmpeg reads a relative one that contains a colon as a URL.
    capture = cv2.VideoCapture(str(Path(path).absolute()), cv2.CAP_FFMPEG)
    for sequence in count():
        has_frame, image = capture.read()
        if not has_frame:
            break
        yield ColorFrame(image, sequence / fps if fps else capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, sequence)
    if sequence == 0:
        raise WorkerError("it has no video stream that OpenCV can decode")


def _read_camera(address: str) -> Generator[ColorFrame]:
    capture = cv2.VideoCapture(int(address)) if address.isdecimal() else cv2.VideoCapture(address, cv2.CAP_V4L2)
    if not capture.isOpened():
        raise WorkerError("the camera is not connected, is in use by another program, or is not accessible")
    try:
        for property_id, value in CAPTURE_PROPERTIES.items():
            capture.set(property_id, value)  # The driver selects the nearest mode that the camera has.
        start_time_s = time.monotonic()
        for sequence in count():
            has_frame, image = capture.read()
            if not has_frame:
                raise WorkerError("the camera was disconnected, or is in use by another program")
            yield ColorFrame(image, time.monotonic() - start_time_s, sequence)
    finally:
        capture.release()


if __name__ == "__main__":
    run_worker(write_video_landmarks, write_webcam_landmarks)
