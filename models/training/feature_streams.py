"""Training streams as the frame features of a frozen trunk, and the gesture and non-gesture segments in them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, Subset

from handcue.models.networks.gesture_network import GestureNetwork
from handcue.models.training.base_module import SeededDataset
from handcue.models.training.targets import Targets
from handcue.streaming.core.frames import Floats

# A segment has this many steps of context before its first step and after its last.
STEPS_BEFORE, STEPS_AFTER = 3, 9
NON_GESTURE = -1
NON_GESTURE_STEPS, NON_GESTURE_STRIDE = 17, 8
ENCODING_BATCH_SIZE = 4


class FeatureStream(NamedTuple):
    features: Floats
    """(T, frame_width), taken before the ReLU, where the distribution is closer to a Gaussian."""
    targets: Targets


class FeatureSegment(NamedTuple):
    class_index: int
    """Or NON_GESTURE."""
    features: Floats
    """(STEPS_BEFORE + step_count + 1 + STEPS_AFTER, frame_width)"""

    @property
    def step_count(self) -> int:
        """The duration without the context."""
        return len(self.features) - STEPS_BEFORE - 1 - STEPS_AFTER


@torch.no_grad()
def encode_streams(network: GestureNetwork, dataset: SeededDataset, count: int) -> Iterator[FeatureStream]:
    """Yield the first `count` streams of a `StreamDataset`, encoded by `network`."""
    outputs: list[torch.Tensor] = []
    with network.eval().frame.norm.register_forward_hook(lambda _module, _inputs, output: outputs.append(output)):
        for batch in DataLoader(Subset(dataset, range(count)), ENCODING_BATCH_SIZE):
            network.encode_frames(batch.points_m, batch.motion, network.initial_state(len(batch.points_m)).trunk)
            for features, *targets in zip(outputs.pop(), *batch.targets, strict=True):
                yield FeatureStream(features.numpy(), Targets(*(field.numpy() for field in targets)))


def extract_gestures(stream: FeatureStream) -> Iterator[FeatureSegment]:
    """Yield the gestures with exact boundaries. Context beyond the stream repeats its first or last step."""
    features, targets = stream
    for end in np.flatnonzero(np.diff(targets.ended) > 0) + 1:
        # The class weight rises strictly from a gesture's start to its end.
        start = np.flatnonzero(np.diff(targets.class_weights[: end + 1], prepend=1) <= 0)[-1]
        if start < end - 1 and end + STEPS_AFTER // 2 < len(features):
            indices = np.arange(start - STEPS_BEFORE, end + 1 + STEPS_AFTER).clip(0, len(features) - 1)
            yield FeatureSegment(int(targets.classes[end]), features[indices])


def extract_non_gestures(stream: FeatureStream) -> Iterator[FeatureSegment]:
    """Yield overlapping windows in which all motion is known to be no gesture."""
    length = STEPS_BEFORE + NON_GESTURE_STEPS + 1 + STEPS_AFTER
    for start in range(0, len(stream.features) - length + 1, NON_GESTURE_STRIDE):
        if stream.targets.idle[start : start + length].all():
            yield FeatureSegment(NON_GESTURE, stream.features[start : start + length])
