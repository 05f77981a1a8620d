"""A model bundle: a directory with a manifest, the ONNX step, and the weights that the step was exported from."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, JsonValue, PositiveInt, ValidationError

from handcue.streaming.core.errors import InputError, format_validation_error
from handcue.streaming.core.input_declaration import InputDeclaration
from handcue.streaming.core.landmarks import LANDMARK_LAYOUT
from handcue.streaming.core.preprocessing_config import Preprocessing

PRETRAINED = Path(__file__).parents[1] / "pretrained"
MANIFEST, ONNX_STEP, WEIGHTS = "manifest.json", "step.onnx", "weights.npz"
ONNX_CLIP, REHEARSAL = "clip.onnx", "rehearsal.npz"


class DecoderSettings(BaseModel, frozen=True, extra="forbid"):
    threshold: float = Field(0.6, gt=0, lt=1)
    """The confidence at which a gesture fires."""
    steps: PositiveInt = 4
    """The number of consecutive steps that must reach the threshold."""
    label_thresholds: dict[str, Annotated[float, Field(gt=0, lt=1)]] = Field({}, exclude_if=lambda value: not value)
    """Thresholds that replace `threshold` for single labels."""


class Score(BaseModel, frozen=True):
    """Accuracy on cut clips, from 0 to 1: of the label, and of the label and variant together."""

    clips: int
    accuracy: float
    variant_accuracy: float


class Manifest(BaseModel, frozen=True):
    format_version: Literal[1]
    kind: Literal["points", "joints"] = "points"
    labels: tuple[str, ...]
    variants: tuple[str, ...]
    step_rate_hz: float = Field(gt=0)
    preprocessing: Preprocessing
    state_shapes: dict[str, tuple[int, ...]]
    decoder: DecoderSettings
    architecture: dict[str, JsonValue]
    training: dict[str, JsonValue] = {}
    scores: dict[str, Score] = {}


@dataclass(frozen=True)
class Bundle:
    directory: Path
    manifest: Manifest

    @classmethod
    def open(cls, name_or_directory: str | Path) -> Self:
        """Open a shipped bundle by its name, or any bundle by its directory."""
        directory = (
            PRETRAINED / name_or_directory if name_or_directory in list_shipped_bundles() else Path(name_or_directory)
        )
        if not (directory / MANIFEST).is_file():
            raise InputError(
                f"Model {str(name_or_directory)!r} is neither a directory with a {MANIFEST} "
                f"nor one of {', '.join(list_shipped_bundles())}."
            )
        try:
            return cls(directory, Manifest.model_validate_json((directory / MANIFEST).read_bytes()))
        except ValidationError as error:
            raise InputError(
                f"{directory / MANIFEST} is damaged or from a newer handcue: {format_validation_error(error)}"
            ) from error

    @property
    def name(self) -> str:
        return self.directory.resolve().name

    @cached_property
    def is_shipped(self) -> bool:
        return self.directory.parent == PRETRAINED

    def require_causal(self) -> Self:
        if self.manifest.preprocessing.clip_frames:
            raise InputError(
                f"Model {self.name!r} looks ahead over whole clips, so it cannot serve. "
                "Score it with `handcue evaluate --protocol paper`, or train its causal form."
            )
        return self

    def update_manifest(self, **fields: object) -> Self:
        """Return the bundle with these manifest `fields` replaced, and save the manifest."""
        bundle = replace(self, manifest=self.manifest.model_copy(update=fields))
        bundle.save_manifest()
        return bundle

    def save_manifest(self) -> None:
        (self.directory / MANIFEST).write_text(
            self.manifest.model_dump_json(indent=2, exclude_none=True) + "\n", "utf-8"
        )


def list_shipped_bundles() -> list[str]:
    return sorted(path.parent.name for path in PRETRAINED.glob(f"*/{MANIFEST}"))


def select_default_model(source: InputDeclaration) -> str:
    """Return the name of the shipped bundle that takes the input of a frame or a hello."""
    if source.kind != "joints":
        return "default"
    return "landmarks" if source.layout == LANDMARK_LAYOUT else "skeleton"
