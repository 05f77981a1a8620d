"""Recognizes uploaded recordings in a thread pool of their own, so that they never delay a live frame's worker."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, takewhile
from threading import Event
from typing import IO, Any

from pydantic import JsonValue

from handcue.service.metrics import Metrics
from handcue.service.model_registry import ModelRegistry
from handcue.service.pipeline.stream_settings import StreamSettings
from handcue.streaming.formats.limits import ReadLimits
from handcue.streaming.formats.metadata import SourceMetadata
from handcue.streaming.protocol.messages import Recognition
from handcue.streaming.sources.file import FileSource


@dataclass(frozen=True)
class Upload:
    """`settings` maps fields of `StreamSettings` to unvalidated values."""

    file: IO[bytes]
    name: str
    metadata: SourceMetadata
    model: str | None
    settings: Mapping[str, Any]
    poses: bool
    hands: bool


class UploadResult(Recognition, frozen=True):
    """A recording's events, with the model and the source metadata that were used."""

    model: str
    metadata: dict[str, JsonValue]


class UploadRecognizer:
    def __init__(
        self, models: ModelRegistry, defaults: StreamSettings, limits: ReadLimits, worker_count: int, metrics: Metrics
    ) -> None:
        self._models, self._defaults, self._limits = models, defaults.remove_camera_fields(), limits
        self._pool, self._metrics = ThreadPoolExecutor(worker_count, "upload"), metrics

    async def recognize_upload(self, upload: Upload) -> UploadResult:
        """Cancelling this stops the worker at its next frame."""
        settings, cancelled = self._defaults.merge_values(upload.settings), Event()
        if upload.model:
            self._models.get_recognizer(upload.model)  # Refuses an unknown model before the file is read.
        try:
            return await asyncio.wrap_future(self._pool.submit(self._recognize_file, upload, settings, cancelled))
        finally:
            cancelled.set()

    def _recognize_file(self, upload: Upload, settings: StreamSettings, cancelled: Event) -> UploadResult:
        source = FileSource(upload.file, upload.name, upload.metadata, self._limits)
        with self._metrics.stages["upload"].time(), closing(iter(source)) as frames:
            first_frame = next(frames)
            recognizer = self._models.select_recognizer(upload.model, first_frame)
            recognition = recognizer.recognize(
                takewhile(lambda _: not cancelled.is_set(), chain([first_frame], frames)),
                settings.zone,
                settings.options,
                poses=upload.poses,
                hands=upload.hands,
            )
        metadata = source.get_effective_metadata().model_dump(mode="json", exclude_none=True)
        return UploadResult(**dict(recognition), model=recognizer.info.name, metadata=metadata)
