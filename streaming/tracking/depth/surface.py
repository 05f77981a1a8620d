"""The output of the depth detectors."""

from dataclasses import dataclass
from typing import Any

from handcue.streaming.core.frames import Floats
from handcue.streaming.tracking.association import HandTrack, Vector


@dataclass(slots=True, eq=False)
class DetectedSurface:
    """The points (N, 3) of a hand or body as deprojected with a pinhole model. The other fields are Detection's."""

    points_m: Floats
    centre_m: Vector
    context: Any = None
    track: HandTrack | None = None
    is_valid: bool = True
    replaces: HandTrack | None = None
