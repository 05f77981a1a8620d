"""A stream's zone and recognition options, and the file that keeps an operator's changes to them."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import JsonValue, TypeAdapter, ValidationError

from handcue.streaming.core.errors import InputError, format_validation_error
from handcue.streaming.core.recognition_options import DEFAULT_OPTIONS, RecognitionOptions
from handcue.streaming.core.zone import DEFAULT_ZONE, Zone
from handcue.streaming.formats.atomic_write import write_atomically

# They describe how one camera is mounted, so they do not apply to frames from another.
CAMERA_FIELDS = ("roi", "rotate", "tilt")

Overrides = dict[str, JsonValue]
_OVERRIDES_BY_STREAM = TypeAdapter(dict[str, Overrides])


class StreamSettings(RecognitionOptions, Zone, frozen=True):
    @classmethod
    def from_parts(cls, zone: Zone, options: RecognitionOptions) -> Self:
        return cls.from_values(**zone.model_dump(exclude_unset=True), **options.model_dump(exclude_unset=True))

    @property
    def zone(self) -> Zone:
        return DEFAULT_ZONE.override(self)

    @property
    def options(self) -> RecognitionOptions:
        return DEFAULT_OPTIONS.override(self)

    def merge_values(self, values: Mapping[str, Any]) -> Self:
        """Return a validated copy with each of `values` that is not None."""
        if unknown_names := values.keys() - type(self).model_fields.keys():
            raise InputError(f"{min(unknown_names)!r:.80} is not one of {', '.join(type(self).model_fields)}.")
        given_values = {name: value for name, value in values.items() if value is not None}
        return self.from_values(**self.model_dump(exclude_unset=True) | given_values)

    def remove_camera_fields(self) -> Self:
        return self.from_values(**self.model_dump(exclude_unset=True, exclude=set(CAMERA_FIELDS)))


class SettingsStore:
    """A JSON file that maps stream names to overrides. It is read on each use, since replicas may share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._read_file()

    def load_overrides(self, stream_name: str) -> Overrides:
        return self._read_file().get(stream_name, {})

    async def save_overrides(self, stream_name: str, overrides: Overrides) -> None:
        await asyncio.to_thread(self._write_file, self._read_file() | {stream_name: overrides})

    def _read_file(self) -> dict[str, Overrides]:
        try:
            return _OVERRIDES_BY_STREAM.validate_json(self.path.read_bytes())
        except FileNotFoundError:
            return {}
        except ValidationError as error:
            raise InputError(
                f"{self.path} is damaged: {format_validation_error(error)}. Repair or delete it."
            ) from error

    def _write_file(self, overrides_by_stream: dict[str, Overrides]) -> None:
        non_empty = {name: overrides for name, overrides in overrides_by_stream.items() if overrides}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(self.path) as temporary_path:
            temporary_path.write_bytes(_OVERRIDES_BY_STREAM.dump_json(non_empty, indent=2))
