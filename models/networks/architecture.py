"""A network's type and sizes. It needs no PyTorch, so recipes and manifests can be read without it."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, model_validator

from handcue.streaming.core.layouts import AnyLayout

CompactName = Literal["pointlstm-middle", "pointlstm-pss"]
PaperName = Literal["baseline", "baseline-lstm", "pointlstm-raw", "pointlstm-early", CompactName, "pointlstm-late"]
PoseName = Literal["pose-chain", "pose-traversal", "deformable-pose-traversal"]
POSE_NAMES: tuple[str, ...] = get_args(PoseName)
NAMES: tuple[str, ...] = (*get_args(PaperName), *POSE_NAMES)


class _ArchitectureBase(BaseModel, frozen=True, extra="forbid"):
    width: int = Field(64, ge=8, le=1024)
    frame_width: int = Field(192, ge=16, le=4096)
    """The size of each frame's feature vector, and of the recurrent layer's hidden state."""
    clip_frames: int | None = Field(None, ge=4, le=512)
    """If set, the network classifies a whole clip of this many frames, as in the papers, and cannot be served."""


class CompactArchitecture(_ArchitectureBase, frozen=True):
    name: CompactName = "pointlstm-middle"
    trunk: Literal["compact"] = "compact"
    points: int = Field(64, ge=8, le=256)
    shape_points: int = Field(32, ge=4)
    lstm_points: int = Field(16, ge=1)
    k: int = Field(2, ge=1)

    @model_validator(mode="after")
    def _check_point_counts(self) -> Self:
        if not self.points >= self.shape_points >= self.lstm_points >= self.k:
            raise ValueError("the sizes must satisfy points >= shape_points >= lstm_points >= k")
        return self


class PaperArchitecture(_ArchitectureBase, frozen=True):
    """Each stage after the first keeps half of the points and doubles the width."""

    name: PaperName = "pointlstm-middle"
    trunk: Literal["paper"] = "paper"
    points: int = Field(128, ge=16, le=256)
    neighbours: tuple[Annotated[int, Field(ge=2)], ...] = Field((16, 24, 48, 12), min_length=4, max_length=4)
    """The neighbour count of each of the four stages. The PointLSTM stage uses `k` instead."""
    k: int = Field(16, ge=1)
    grouping: Literal["direct", "aligned"] = "direct"
    shared_states: bool = False
    sampling: Literal["farthest", "density"] = "farthest"


class PoseArchitecture(_ArchitectureBase, frozen=True):
    name: PoseName
    trunk: Literal["pose"] = "pose"
    layout: AnyLayout | None = None
    """If None, the layout of the training data is used."""
    dimensions: Literal[2, 3] = 3
    kernel: Literal[1, 3, 5, 7] = 3
    offset_width: int = Field(8, ge=1)
    layers: int = Field(2, ge=1, le=8)


def _add_default_trunk(fields: Any) -> Any:
    if not isinstance(fields, dict):
        return fields
    if (name := fields.get("name", "pointlstm-middle")) not in NAMES:
        raise ValueError(f"{name!r} is not one of {', '.join(NAMES)}")
    trunk = "compact" if name in get_args(CompactName) else "pose" if name in POSE_NAMES else "paper"
    return {"trunk": trunk} | fields


Architecture = Annotated[
    CompactArchitecture | PaperArchitecture | PoseArchitecture,
    Field(discriminator="trunk"),
    BeforeValidator(_add_default_trunk),
]
ARCHITECTURE: TypeAdapter[Architecture] = TypeAdapter(Architecture)
