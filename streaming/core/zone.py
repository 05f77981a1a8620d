"""The interaction zone, and the orientation of the camera."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from handcue.streaming.core.preprocessing_config import Region
from handcue.streaming.core.validation import CommaSeparated, Options

HandState = Literal["found", "lost", "too_near", "too_far"]

DEFAULT_RANGES_M: dict[Region, tuple[float, float]] = {"hand": (0.15, 1.3), "body": (0.5, 4.0)}
MAX_RANGE_M = 10
_IntegerText = BeforeValidator(lambda value: int(value) if isinstance(value, str) and value.isdecimal() else value)


class Zone(Options, frozen=True):
    range_m: Annotated[tuple[FiniteFloat, FiniteFloat] | None, CommaSeparated, Field(title="Nearest, furthest")] = None
    """Distances along the camera's optical axis. None is DEFAULT_RANGES_M, and no limit for joints."""
    roi: Annotated[tuple[int, int, int, int] | None, CommaSeparated] = None
    """x, y, width and height in pixels of the upright image."""
    rotate: Annotated[Literal[0, 90, 180, 270], _IntegerText] = 0
    """The clockwise rotation in degrees that makes the unmirrored image upright."""
    tilt: Annotated[FiniteFloat, Field(ge=-90, le=90)] = 0.0
    """The angle in degrees by which the camera looks down, or up if negative."""

    @model_validator(mode="after")
    def _validate_extent(self) -> Self:
        if self.range_m and not 0 <= self.range_m[0] < self.range_m[1] <= MAX_RANGE_M:
            raise ValueError(f"range_m {self.range_m} should be nearest, furthest in metres, up to {MAX_RANGE_M}")
        if self.roi and (min(self.roi[:2]) < 0 or min(self.roi[2:]) < 1):
            raise ValueError(f"roi {self.roi} should be x, y, width, height in pixels")
        return self

    def get_range_m(self, region: Region) -> tuple[float, float]:
        return self.range_m or DEFAULT_RANGES_M[region]

    def for_region(self, region: Region) -> Self:
        """Return a copy whose `range_m` is set."""
        return self.model_copy(update={"range_m": self.get_range_m(region)})

    def classify_depth(self, depth_m: float) -> HandState:
        if not self.range_m or self.range_m[0] <= depth_m <= self.range_m[1]:
            return "found"
        return "too_near" if depth_m < self.range_m[0] else "too_far"

    def contains_pixel(self, column: float, row: float) -> bool:
        if not self.roi:
            return True
        left, top, width, height = self.roi
        return 0 <= column - left < width and 0 <= row - top < height


DEFAULT_ZONE = Zone()
