"""Limits on the work that an untrusted recording may cause."""

import math
from dataclasses import dataclass, replace
from typing import Self

from handcue.streaming.core.errors import InputError

# Real depth compresses by a factor of 30 at most. The ratio is not enforced below MIN_DECODED_LIMIT_BYTES.
MAX_COMPRESSION_RATIO = 200
MIN_DECODED_LIMIT_BYTES = 2**28
# An empty frame takes time to process too, so it counts as this many bytes.
MIN_FRAME_BYTES = 1024


class LimitError(InputError):
    """A recording is larger or longer than its limit."""


@dataclass(frozen=True)
class ReadLimits:
    max_decoded_bytes: float = math.inf
    max_duration_s: float = math.inf

    def restrict_to_file_size(self, file_bytes: int) -> Self:
        """Return these limits with a finite `max_decoded_bytes` lowered to what `file_bytes` plausibly decode to."""
        if math.isinf(self.max_decoded_bytes):
            return self
        plausible_bytes = max(MAX_COMPRESSION_RATIO * file_bytes, MIN_DECODED_LIMIT_BYTES)
        return replace(self, max_decoded_bytes=min(self.max_decoded_bytes, plausible_bytes))

    def check_decoded_size(self, decoded_bytes: int) -> None:
        if decoded_bytes > self.max_decoded_bytes:
            raise LimitError(
                f"it unpacks to at least {decoded_bytes} bytes, over the limit of {self.max_decoded_bytes:.0f} for "
                "a file of its size. Split it, or run `handcue recognize` on it without a server."
            )

    def check_duration(self, duration_s: float) -> None:
        if duration_s > self.max_duration_s:
            raise LimitError(
                f"it lasts at least {duration_s:.0f} s, over the duration limit of {self.max_duration_s:g} s. "
                "Split it, or run `handcue recognize` on it without a server."
            )


NO_LIMITS = ReadLimits()
