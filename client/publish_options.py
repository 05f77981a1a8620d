"""The keyword arguments of `publish`. They are separate from `PublishSession`, which imports NumPy and Numba."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from handcue.streaming.core.recognition_options import RecognitionOptions
from handcue.streaming.core.zone import Zone

SendMode = Literal["points", "depth"]


class PublishOptions(TypedDict, total=False):
    """Whatever is not given has the server's value."""

    lossless: bool
    """True by default. With False, a server that falls behind drops old frames, and the client reconnects."""
    send: SendMode
    """For depth frames. "points", the default, tracks the hands in the client. "depth" sends whole frames."""
    model: str | None
    interim: bool
    poses: bool
    hands: bool
    zone: Zone
    options: RecognitionOptions
    # The fields of `RecognitionOptions`, which override those of `options`.
    max_hands: int
    threshold: float | Mapping[str, float]
    labels: Sequence[str]
    wake: str
    engagement_timeout_s: float
    select: Literal["grab", "dwell"]
    pointer_region: Sequence[float]
