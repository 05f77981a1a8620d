"""The options that an installer tunes: hand count, thresholds, active labels, engagement and the pointer."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.pose_labels import POSE_LABELS
from handcue.streaming.core.validation import CommaSeparated, Options

MAX_HANDS, DEFAULT_MAX_HANDS = 8, 2
# The key of `threshold` that applies to every label without a key of its own.
OTHER_LABELS = "*"


def _parse_thresholds(value: Any) -> Any:
    """Parse a number, a mapping, or text such as "0.5,tap=0.8" or ["0.5", "tap=0.8"]."""
    if value is None:
        return None
    if not isinstance(value, dict):
        items = value if isinstance(value, list | tuple) else [value]
        pairs = [part.rpartition("=") for item in items for part in str(item).split(",")]
        value = {label.strip() or OTHER_LABELS: number for label, _, number in pairs}
    thresholds = {}
    for label, number in value.items():
        try:
            thresholds[label] = float(number)
        except TypeError, ValueError:
            raise ValueError(f"{number!r:.40} is not a number. Give THRESHOLD or LABEL=THRESHOLD") from None
        if not 0 < thresholds[label] < 1:
            raise ValueError(f"{thresholds[label]:g} should be greater than 0 and less than 1")
    return thresholds[OTHER_LABELS] if list(thresholds) == [OTHER_LABELS] else thresholds or None


def _validate_pointer_region(region_m: tuple[float, ...] | None) -> tuple[float, ...] | None:
    if region_m is not None and (len(region_m) not in (2, 4) or not all(0.02 <= side <= 10 for side in region_m[-2:])):
        raise ValueError(f"{region_m} should be width, height or x, y, width, height, with sides of 0.02 to 10 metres")
    return region_m


class RecognitionOptions(Options, frozen=True):
    max_hands: int = Field(DEFAULT_MAX_HANDS, ge=1, le=MAX_HANDS)
    """The number of hands tracked at once. A later hand does not displace a tracked one."""
    threshold: Annotated[float | dict[str, float] | None, BeforeValidator(_parse_thresholds)] = None
    """The confidence at which a gesture fires, for all labels or by label. None is the bundle's."""
    labels: Annotated[tuple[str, ...] | None, CommaSeparated] = None
    """The active gestures. None is all of them."""
    wake: str | None = None
    """The gesture or pose that engages a hand. None engages every hand."""
    engagement_timeout_s: FiniteFloat = Field(10.0, gt=0)
    """The time without a gesture, a press or the wake pose after which a hand disengages."""
    select: Literal["grab", "dwell"] = "grab"
    """What presses the pointer."""
    pointer_region: Annotated[
        tuple[FiniteFloat, ...] | None, CommaSeparated, AfterValidator(_validate_pointer_region)
    ] = None
    """The hand positions that map to the screen, in metres: (width, height) around the position where each hand
    appears, or (x, y, width, height) around a fixed centre."""

    def get_threshold(self, label: str) -> float | None:
        if isinstance(self.threshold, dict):
            return self.threshold.get(label, self.threshold.get(OTHER_LABELS))
        return self.threshold

    def validate_labels(self, model_labels: Collection[str]) -> None:
        """Raise InputError if an option names a label that is not in `model_labels`."""
        threshold_labels = set(self.threshold) - {OTHER_LABELS} if isinstance(self.threshold, dict) else ()
        for option, labels, valid_labels in (
            ("threshold", threshold_labels, model_labels),
            ("labels", self.labels or (), model_labels),
            ("wake", () if self.wake is None else (self.wake,), (*model_labels, *POSE_LABELS)),
        ):
            if unknown_labels := sorted(set(labels) - set(valid_labels)):
                raise InputError(f"{option}: {unknown_labels[0]!r:.80} is not one of {', '.join(valid_labels)}.")


DEFAULT_OPTIONS = RecognitionOptions()
