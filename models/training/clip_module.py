"""Training on whole clips, as the papers do."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from handcue.models.data.samples import DatasetSplit, LabelSchema
from handcue.models.synthesis.keyframes import KeyframeClip
from handcue.models.synthesis.resampling import build_clip_input, resample_clip
from handcue.models.training.base_module import SeededDataset, TrainingModule
from handcue.models.training.recipe import Recipe
from handcue.streaming.core.frames import Floats
from handcue.streaming.core.preprocessing_config import Preprocessing


class ClipDataset(SeededDataset):
    """The clips in a new order each epoch, with the augmentation of `recipe`."""

    def __init__(
        self, split: DatasetSplit, label_schema: LabelSchema, preprocessing: Preprocessing, recipe: Recipe, seed: int
    ) -> None:
        self._clips, self._label_schema = KeyframeClip.from_clips(split.clips, preprocessing), label_schema
        self._preprocessing, self._limits, self._seed = preprocessing, recipe.augmentation, seed

    def __len__(self) -> int:
        return len(self._clips)

    def __getitem__(self, index: int) -> tuple[Floats, Floats, int]:
        keyframes = self._clips[np.random.default_rng([self._seed, self.epoch]).permutation(len(self))[index]]
        rng = np.random.default_rng([self._seed, self.epoch, index])
        limits, preprocessing = self._limits, self._preprocessing
        start_cut, middle_shift, end_cut = rng.uniform((0, -limits.time, 0), limits.time)
        progress = np.interp(np.linspace(0, 1, preprocessing.clip_frames or 0), (0, 0.5, 1), (0, 0.5 + middle_shift, 1))
        shapes_m, path_m = resample_clip(keyframes, preprocessing, start_cut + (1 - end_cut - start_cut) * progress)
        if not preprocessing.layout:
            shapes_m = shapes_m[:, rng.permutation(shapes_m.shape[1])[: round(shapes_m.shape[1] * (1 - limits.drop))]]
        rotation = Rotation.from_euler("xyz", rng.uniform(-1, 1, 3) * limits.rotate_degrees, degrees=True).as_matrix()
        transform = (rotation * (1 + rng.uniform(-1, 1, 3) * limits.scale)).astype(np.float32)
        class_index = self._label_schema.get_class_index(keyframes.clip.label, keyframes.clip.variant)
        return *build_clip_input(shapes_m @ transform, path_m @ transform, preprocessing), class_index


class ClipModule(TrainingModule):
    def loss(self, batch: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        points_m, motion, classes = batch
        logits = self.network(points_m, motion)
        loss = functional.cross_entropy(logits, classes, label_smoothing=self.recipe.label_smoothing)
        return loss, (logits.argmax(-1) == classes).float().mean()
