"""Everything that determines the result of a training run."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import JsonValue

from handcue.models.data.samples import AnnotatedSequence, Clip, DatasetSplit, LabelSchema
from handcue.models.datasets.base import PublicDataset
from handcue.models.networks.architecture import PaperArchitecture, PoseArchitecture
from handcue.models.synthesis.skinning import SKIN_LAYOUT
from handcue.models.training.recipe import Recipe
from handcue.models.training.training_data import add_point_samples, add_simulated_joints, read_motion
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.preprocessing_config import BODY_SCALE, HAND_SIZE_M, Preprocessing, Region
from handcue.streaming.tracking.joint_normalization import compute_skeleton_size


@dataclass(frozen=True)
class TrainingJob:
    recipe: Recipe
    label_schema: LabelSchema
    train: DatasetSplit
    validation: DatasetSplit
    seed: int = 0
    region: Region = "hand"
    fixed_preprocessing: Preprocessing | None = None
    """Set if a trained network determines the preprocessing."""

    @classmethod
    def from_splits(
        cls,
        recipe: Recipe,
        label_schema: LabelSchema,
        train: DatasetSplit,
        validation: DatasetSplit,
        seed: int = 0,
        region: Region = "hand",
    ) -> Self:
        """Return the job with the samples that `recipe` adds, and with the layout of the data's joints."""
        if not recipe.hold_out_validation:  # Auxiliary validation streams stay held out, to tune the decoder.
            train, validation = train + replace(validation, auxiliary=()), DatasetSplit(auxiliary=validation.auxiliary)
        first_frame, architecture = next(clip for clip in train.clips if clip.frames).frames[0], recipe.architecture
        if first_frame.kind != "joints":
            if isinstance(architecture, PoseArchitecture):
                raise InputError(f"The data holds depth or points, but {architecture.name} takes joints.")
            train = add_point_samples(train, recipe, label_schema, seed) if region == "hand" else train
            return cls(recipe, label_schema, train, validation, seed, region)
        if not isinstance(architecture, PoseArchitecture):
            raise InputError(f"The data holds joints, but {architecture.name} takes depth or points.")
        if not (layout := first_frame.layout or architecture.layout):
            raise InputError("The joints have no layout. Pass --layout.")
        if first_frame.layout == SKIN_LAYOUT:
            train = add_simulated_joints(train, recipe, label_schema)
        dimensions = min(architecture.dimensions, first_frame.joints_m.shape[1])
        return cls(
            recipe.with_architecture(layout=layout, dimensions=dimensions),
            label_schema,
            train,
            validation,
            seed,
            region,
        )

    @classmethod
    def from_dataset(
        cls, recipe: Recipe, dataset: PublicDataset, root: Path, fold: str | None = None, seed: int = 0
    ) -> Self:
        train, validation = (
            replace(dataset.read(root, split, recipe.kind, fold), auxiliary=read_motion(recipe, root, split))
            for split in ("train", "validation")
        )
        motion_labels = {clip.label for other in train.auxiliary for clip in other.clips}
        if unknown := motion_labels - set(dataset.label_schema.labels):
            raise InputError(f"motion_datasets needs a data set with the label {min(unknown)!r}, such as shrec17.")
        if recipe.motion_datasets and recipe.kind == "points":
            # The clips' joints get a simulated skin too, or that skin would be a sign of non-gesture motion.
            train += DatasetSplit(auxiliary=(dataset.read(root, "train", "joints", fold),))
        return cls.from_splits(recipe, dataset.label_schema, train, validation, seed, dataset.region)

    @cached_property
    def preprocessing(self) -> Preprocessing:
        architecture = self.recipe.architecture
        if self.fixed_preprocessing:
            return self.fixed_preprocessing
        if isinstance(architecture, PoseArchitecture):
            assert architecture.layout
            return Preprocessing(
                points=len(architecture.layout.parents),
                region=self.region,
                layout=architecture.layout,
                dimensions=architecture.dimensions,
                # The motion data sets are in metres, and are not rescaled.
                scale=1 if self.recipe.motion_datasets else self._measure_scale(architecture),
                clip_frames=architecture.clip_frames,
                pre_rotate=self.recipe.pre_rotate and architecture.dimensions == 3,
            )
        is_uniform = isinstance(architecture, PaperArchitecture) and architecture.sampling == "density"
        return Preprocessing(
            points=architecture.points,
            region=self.region,
            sampling="uniform" if is_uniform else "farthest",
            scale=BODY_SCALE if self.region == "body" else 1,
            clip_frames=architecture.clip_frames,
        )

    def get_identity(self) -> dict[str, JsonValue]:
        """Return the values that must be unchanged for a run to resume."""
        samples: list[Clip | AnnotatedSequence] = [*self.train.clips, *self.train.sequences]
        samples += [sequence for other in self.train.auxiliary for sequence in other.sequences]
        fingerprints = [
            (getattr(sample, "label", ""), len(sample.frames), sample.frames[-1].array.tobytes())
            for sample in samples
            if sample.frames
        ]
        return self.get_summary() | {
            "architecture": self.recipe.architecture.model_dump(mode="json"),
            "labels": list(self.label_schema.labels),
            "data": hashlib.sha256(repr(fingerprints).encode()).hexdigest(),
        }

    def get_summary(self) -> dict[str, JsonValue]:
        """Return the manifest's `training` field. The manifest has the architecture and the decoder elsewhere."""
        recipe = self.recipe.model_dump(mode="json", exclude={"architecture", "decoder"}, exclude_unset=True)
        return {"recipe": recipe, "seed": self.seed, "clips": len(self.train.clips)}

    def _measure_scale(self, architecture: PoseArchitecture) -> float:
        """Return the median size of the training skeletons in hand sizes, to two significant digits."""
        assert architecture.layout
        skeletons_m = [
            clip.frames[len(clip.frames) // 2].array[: len(architecture.layout.parents), : architecture.dimensions]
            for clip in self.train.clips
            if clip.frames
        ]
        sizes_m = [compute_skeleton_size(one[np.isfinite(one).all(1)]) for one in skeletons_m if np.isfinite(one).any()]
        return float(f"{np.nanmedian(sizes_m) / HAND_SIZE_M:.2g}")
