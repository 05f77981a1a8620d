"""Locates the model of MediaPipe's hand landmarker, which the mediapipe package does not include."""

import hashlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import httpx
from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from handcue.streaming.core.errors import InputError
from handcue.streaming.formats.atomic_write import write_atomically

MODEL_URL = (
    "https://storage.googleapis.com/mediapipe-models/hand_landmarker/hand_landmarker/float16/1/hand_landmarker.task"
)
MODEL_SHA256 = "fbc2a30080c3c557093b5ddfc334698132eb341044ccee322ccf8bcf3607cde1"
MODEL_MEMBERS = ("hand_detector.tflite", "hand_landmarks_detector.tflite")
NETWORK_TIMEOUT_S = 15.0


def resolve_hand_model(path: Path | None) -> Path:
    """Return `path` after validating it. Without one, return the cached model, and download it if necessary."""
    if path is not None:
        _validate_hand_model(path)
        return path
    cached_path = user_cache_path("handcue") / "hand_landmarker.task"
    if not cached_path.is_file() or _compute_sha256(cached_path) != MODEL_SHA256:
        try:
            _download_hand_model(cached_path)
        except (httpx.HTTPError, InputError, OSError) as error:
            raise InputError(
                f"Cannot download MediaPipe's hand model: {error}. Download {MODEL_URL} on another machine, and save "
                f"it as {cached_path} or pass it as --hand-model PATH."
            ) from error
    return cached_path


def _download_hand_model(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        httpx.stream("GET", MODEL_URL, timeout=NETWORK_TIMEOUT_S, follow_redirects=True) as response,
        write_atomically(path) as temporary_path,
    ):
        if not response.is_success:
            raise InputError(f"the server answered with status {response.status_code}")
        columns = TextColumn("Downloading MediaPipe's hand model"), BarColumn(), DownloadColumn()
        with temporary_path.open("wb") as file, Progress(*columns, console=Console(stderr=True)) as progress:
            task_id = progress.add_task("", total=int(response.headers.get("Content-Length", 0)) or None)
            for chunk in response.iter_bytes():
                progress.advance(task_id, file.write(chunk))
        if _compute_sha256(temporary_path) != MODEL_SHA256:
            raise InputError("the response does not have the expected SHA-256 checksum")


def _validate_hand_model(path: Path) -> None:
    try:
        with ZipFile(path) as archive:
            for member_name in MODEL_MEMBERS:
                archive.getinfo(member_name)
    except (OSError, BadZipFile, KeyError) as error:
        raise InputError(f"--hand-model must be a hand_landmarker.task file; got {path} ({error}).") from error


def _compute_sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
