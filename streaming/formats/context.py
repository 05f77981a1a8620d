"""The state that a reader receives for one pass over one recording."""

from dataclasses import dataclass
from typing import Any

from handcue.streaming.core.errors import InputError
from handcue.streaming.formats.limits import MIN_FRAME_BYTES, NO_LIMITS, ReadLimits
from handcue.streaming.formats.metadata import EMPTY_METADATA, SourceMetadata

_OPTION_USAGE = {
    "intrinsics": "--intrinsics FX,FY,CX,CY",
    "depth_scale": "--depth-scale (0.001 for millimetres)",
    "image_size": "--image-size WIDTH,HEIGHT",
}


@dataclass
class ReadContext:
    metadata: SourceMetadata = EMPTY_METADATA
    limits: ReadLimits = NO_LIMITS

    def merge_file_metadata(self, **file_values: Any) -> SourceMetadata:
        """Fill the fields of `metadata` that are still None from `file_values`, and return the result."""
        given_values = {name: value for name, value in self.metadata if value is not None}
        self.metadata = SourceMetadata.from_values(**file_values | given_values)
        return self.metadata

    def require_metadata(self, *names: str) -> None:
        if missing_names := [name for name in names if getattr(self.metadata, name) is None]:
            options = " and ".join(_OPTION_USAGE.get(name, f"--{name}") for name in missing_names)
            raise InputError(
                f"it does not state its {' or '.join(missing_names)}. Give {options} (in an upload, the form fields)."
            )

    def check_limits(self, frame_count: int, frame_bytes: int, duration_s: float = 0) -> None:
        """Check the sizes in a file's header before its frames are decoded. `metadata.fps` replaces `duration_s`."""
        self.limits.check_duration((frame_count - 1) / self.metadata.fps if self.metadata.fps else duration_s)
        self.limits.check_decoded_size(frame_count * max(frame_bytes, MIN_FRAME_BYTES))
