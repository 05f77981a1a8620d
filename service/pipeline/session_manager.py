"""Chooses each publisher's model and settings, and applies changed settings to its session."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from handcue.service.metrics import Metrics
from handcue.service.model_registry import ModelRegistry
from handcue.service.pipeline.channel import Channel
from handcue.service.pipeline.publisher_session import PublisherSession, SessionConfig
from handcue.service.pipeline.scheduler import Scheduler
from handcue.service.pipeline.stream_settings import Overrides, SettingsStore, StreamSettings
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import Frame
from handcue.streaming.protocol.handshake import Hello
from handcue.streaming.recognition.recognizer import Recognizer
from handcue.streaming.tracking.tracker import validate_input


class SessionManager:
    """A stream's settings are the server's `defaults`, overridden by the hello and then by the `store`."""

    def __init__(
        self,
        models: ModelRegistry,
        defaults: StreamSettings,
        source_names: Collection[str],
        store: SettingsStore,
        scheduler: Scheduler,
        metrics: Metrics,
    ) -> None:
        self._models, self._store, self._scheduler, self._metrics = models, store, scheduler, metrics
        self._source_defaults, self._client_defaults = defaults, defaults.remove_camera_fields()
        self._source_names = source_names
        self._sessions: dict[str, PublisherSession] = {}
        self._update_lock = asyncio.Lock()

    def configure_client_session(self, stream_name: str, hello: Hello) -> SessionConfig:
        recognizer = self._models.select_recognizer(hello.model, hello)
        validate_input(recognizer.manifest.preprocessing, hello)
        return self._create_config(stream_name, recognizer, self._client_defaults.override(hello), hello.lossless)

    def configure_source_session(self, stream_name: str, first_frame: Frame, *, lossless: bool) -> SessionConfig:
        recognizer = self._models.select_recognizer(None, first_frame)
        return self._create_config(stream_name, recognizer, self._source_defaults, lossless)

    @asynccontextmanager
    async def open_session(self, channel: Channel, config: SessionConfig) -> AsyncIterator[PublisherSession]:
        session = self._sessions[channel.name] = PublisherSession(channel, config, self._scheduler, self._metrics)
        try:
            yield session
        finally:
            del self._sessions[channel.name]
            await session.close()

    def get_recognizer(self, stream_name: str) -> Recognizer:
        session = self._sessions.get(stream_name)
        return session.config.recognizer if session else self._models.default

    def get_settings(self, stream_name: str) -> StreamSettings:
        """Return the settings in effect, with the model's default range filled in. Joints have no default range."""
        settings = self._merge_overrides(stream_name, self._store.load_overrides(stream_name))
        preprocessing = self.get_recognizer(stream_name).manifest.preprocessing
        return settings if preprocessing.layout else settings.for_region(preprocessing.region)

    async def update_settings(self, stream_name: str, changes: Overrides) -> StreamSettings:
        """Merge `changes` into the stream's overrides, where None removes one. On an error, nothing changes."""
        async with self._update_lock:
            overrides = self._store.load_overrides(stream_name) | changes
            settings = self._merge_overrides(stream_name, overrides)
            if session := self._sessions.get(stream_name):
                session.validate_settings(settings)
            else:
                settings.validate_labels(sorted(self._models.labels))
            overridden_names = {name for name, value in overrides.items() if value is not None}
            await self._store.save_overrides(stream_name, settings.model_dump(mode="json", include=overridden_names))
            # The publisher may have changed while the file was written.
            if session := self._sessions.get(stream_name):
                session.apply_settings(self._merge_overrides(stream_name, overrides))
            return self.get_settings(stream_name)

    def _merge_overrides(self, stream_name: str, overrides: Overrides) -> StreamSettings:
        if session := self._sessions.get(stream_name):
            return session.config.base_settings.merge_values(overrides)
        defaults = self._source_defaults if stream_name in self._source_names else self._client_defaults
        return defaults.merge_values(overrides)

    def _create_config(
        self, stream_name: str, recognizer: Recognizer, base_settings: StreamSettings, lossless: bool
    ) -> SessionConfig:
        overrides = self._store.load_overrides(stream_name)
        try:
            settings = base_settings.merge_values(overrides)
            settings.validate_labels(recognizer.info.labels)
        except InputError as error:
            if not overrides:
                raise
            raise InputError(
                f"{error} This stream has stored settings, which DELETE /v1/streams/{stream_name}/settings removes."
            ) from error
        return SessionConfig(recognizer, base_settings, settings, lossless)
