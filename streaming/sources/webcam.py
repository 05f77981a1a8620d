"""The sources that yield MediaPipe's hand landmarks: `webcam`, and colour video files."""

import sys
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import TypedDict

from handcue.streaming.core.errors import InputError, require_extra
from handcue.streaming.core.frames import Frame
from handcue.streaming.formats import frame_log
from handcue.streaming.sources.base import FrameSource, SourceOptions
from handcue.streaming.sources.camera import CameraSource
from handcue.streaming.sources.hand_model import resolve_hand_model
from handcue.streaming.sources.worker_process import WorkerError, WorkerProcess

WORKER_MODULE = "handcue.streaming.sources.webcam_worker"
VIDEO_DEVICE_DIRECTORY = Path("/sys/class/video4linux")


class LandmarkerConfig(TypedDict):
    model_path: str
    max_hands: int
    mirrored: bool


@dataclass(frozen=True)
class WebcamSource(CameraSource):
    """`address` is a camera index, a device path, or a video file to play as a camera."""

    address: str
    config: LandmarkerConfig

    def __str__(self) -> str:
        return f"webcam:{self.address}"

    def start_worker(self, *, reset_device: bool) -> WorkerProcess:
        return WorkerProcess(WORKER_MODULE, "write_webcam_landmarks", address=self.address, config=self.config)


class VideoSource(FrameSource):
    """Yields the landmarks of every frame of a colour video. `fps` replaces the video's timestamps."""

    def __init__(self, path: Path, config: LandmarkerConfig, fps: float | None = None) -> None:
        self._path, self._config, self._fps = path, config, fps
        # Reading a frame reports an unreadable file now. The first iteration continues with the same worker.
        frames = self._read_video()
        self._started_frames: Iterator[Frame] | None = chain([next(frames)], frames)

    def __iter__(self) -> Generator[Frame]:
        frames, self._started_frames = self._started_frames or self._read_video(), None
        yield from frames

    def _read_video(self) -> Generator[Frame]:
        arguments = {"path": self._path, "config": self._config, "fps": self._fps}
        with WorkerProcess(WORKER_MODULE, "write_video_landmarks", **arguments) as worker, worker.output:
            yield from frame_log.read_frames(worker.output)
            try:
                worker.check_exit_status()
            except WorkerError as error:
                raise InputError(f"Cannot read {self._path}: {error}.") from error


def open_webcam(address: str, options: SourceOptions) -> WebcamSource:
    address = address or "0"
    if not (address.isdecimal() or address.startswith("/dev/") or Path(address).is_file()):
        raise InputError(f"`webcam:` takes a camera index, a device path or a video file; got {address!r}.")
    return WebcamSource(address, _create_landmarker_config(options))


def open_video(path: str, options: SourceOptions) -> VideoSource:
    return VideoSource(Path(path), _create_landmarker_config(options), options.metadata.fps)


def is_mediapipe_installed() -> bool:
    return find_spec("mediapipe") is not None


def list_webcams() -> dict[int, str]:
    """Return the name of each webcam by index. Only Linux enumerates them; elsewhere, index 0 is assumed."""
    if sys.platform != "linux":
        return {0: "default camera"} if is_mediapipe_installed() else {}
    names = {
        int(node.name.removeprefix("video")): (node / "name").read_text().strip()
        for node in VIDEO_DEVICE_DIRECTORY.glob("video*")
        # A USB camera's further nodes carry metadata and no images.
        if (node / "index").read_text().strip() == "0"
    }
    return {index: name for index, name in sorted(names.items()) if "RealSense" not in name}


def _create_landmarker_config(options: SourceOptions) -> LandmarkerConfig:
    with require_extra("webcam"):
        if not is_mediapipe_installed():
            raise ModuleNotFoundError(name="mediapipe")
    return LandmarkerConfig(
        model_path=str(resolve_hand_model(options.hand_model)),
        max_hands=options.max_hands,
        mirrored=bool(options.metadata.mirrored),
    )
