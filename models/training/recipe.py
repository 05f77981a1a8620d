"""The settings of a training run. A recipe is a TOML file with these fields."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from handcue.models.networks.architecture import Architecture, CompactArchitecture
from handcue.streaming.core.errors import InputError, format_validation_error
from handcue.streaming.inference.bundle import DecoderSettings

RECIPES = Path(__file__).with_name("recipes")


class ClipAugmentation(BaseModel, frozen=True, extra="forbid"):
    """The maximum of each random change to a whole clip."""

    scale: float = Field(0, ge=0, lt=1)
    rotate_degrees: float = Field(0, ge=0)
    drop: float = Field(0, ge=0, le=0.9)
    """The fraction of the points to remove."""
    time: float = Field(0, ge=0, lt=0.5)
    """The fraction of the clip that is cut from each end, and by which its midpoint shifts."""


class Recipe(BaseModel, frozen=True, extra="forbid"):
    architecture: Architecture = CompactArchitecture()
    epochs: PositiveInt = 100
    batch: PositiveInt = 12
    """The number of streams or clips per step, over all devices."""
    optimizer: Literal["muon", "adam"] = "muon"
    learning_rate: PositiveFloat = 3e-3
    milestones: tuple[PositiveInt, ...] | None = None
    """The epochs at which the rate is divided by ten. None is a linear warm-up and a linear decay to zero."""
    weight_decay: float = Field(0.05, ge=0)
    dropout: float = Field(0.1, ge=0, lt=1)
    label_smoothing: float = Field(0.05, ge=0, lt=1)
    hold_out_validation: bool = True

    # For whole clips.
    augmentation: ClipAugmentation = ClipAugmentation()
    pre_rotate: bool = False

    # For streams.
    step_rate_hz: float = Field(15.0, ge=12)
    steps: int = Field(96, ge=16)
    """The length of each stream."""
    epoch_streams: PositiveInt | None = None
    """The number of streams per epoch. None is one for every two clips."""
    early_firing: float = Field(0.5, ge=0, le=0.5)
    """The final fraction of a gesture in which its event may fire. Less gives later events with exact end times."""
    fidgeting: float = Field(0, ge=0, le=1)
    """The fraction of the synthetic streams that begin with a non-gesture oscillation."""
    filmed: bool = False
    """Whether to add a copy of each clip that is rendered as depth video and passed through the hand detector."""
    simulated_people: NonNegativeInt = 0
    """The number of the simulated camera's performers to add to the recorded subjects."""
    motion_datasets: tuple[Literal["shrec21", "ipn_hand"], ...] = ()
    """Datasets of real continuous motion to add. Each is in the directory of its name beside the main dataset."""
    speedup: float = Field(1, ge=1, le=4)
    """Half of the clips are played faster than they were recorded, by up to this factor."""
    vary_hands: bool = False
    """Whether joints in the layout shrec22 get other bone lengths and wrist angles. `motion_datasets` implies it."""
    webcam_share: float = Field(0, ge=0, le=1)
    """For the layout mediapipe21, the fraction of the streams that are converted to a webcam's landmarks."""
    decoder: DecoderSettings | None = None
    """If None, the decoder is tuned on the validation sequences, or has its defaults without any."""

    @property
    def kind(self) -> Literal["points", "joints"]:
        return "joints" if self.architecture.trunk == "pose" else "points"

    def with_architecture(self, **changes: Any) -> Self:
        return self.model_copy(update={"architecture": self.architecture.model_copy(update=changes)})


def load_recipe(name_or_path: str, changes: Iterable[str] = ()) -> Recipe:
    """Each change is KEY=VALUE, as in `epochs=5` or `architecture.name=baseline`."""
    shipped_paths = {path.stem: path for path in RECIPES.glob("*.toml")}
    path = shipped_paths.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise InputError(f"Recipe {name_or_path!r} is neither a file nor one of {', '.join(sorted(shipped_paths))}.")
    try:
        fields = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not TOML: {error}") from error
    for change in changes:
        _apply_change(change, fields)
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"Recipe {name_or_path}: {format_validation_error(error)}") from error


def _apply_change(change: str, fields: dict[str, Any]) -> None:
    key, equals, value = (part.strip() for part in change.partition("="))
    table, _, name = key.rpartition(".")
    if not equals or not isinstance(target := fields.setdefault(table, {}) if table else fields, dict):
        raise InputError(f"--set {change} must be a recipe's KEY=VALUE, as in epochs=5 or architecture.k=4.")
    try:
        target[name] = tomllib.loads(f"value = {value}")["value"]
    except ValueError:  # An unquoted string: the shell removes the quotes of a TOML string.
        target[name] = None if value == "none" else value
