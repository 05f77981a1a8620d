"""SHREC'17's real skeletons, model-labelled by the points network from the point cloud of the same frame.

Its tracker curls fingers too little, so the simulated hand alone does not teach the joints network its closed shapes.
"""

from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import minimum_filter1d
from torch import nn

from handcue.models.data.samples import Clip
from handcue.models.datasets.shrec17 import SHREC17
from handcue.models.poses.samples import PoseSamples, concatenate_samples
from handcue.streaming.core.layout_conversion import convert_joints
from handcue.streaming.core.layouts import LAYOUTS
from handcue.streaming.core.pose_labels import POSE_LABELS
from handcue.streaming.poses.classes import CLASS_COUNT, NO_POSE_INDEX
from handcue.streaming.poses.features import FEATURE_LAYOUT, rasterize_points
from handcue.streaming.tracking.point_sampling import crop_hand

# The skeleton lags the point cloud, so a frame is used only if its class is stable for WINDOW_FRAME_COUNT frames.
MIN_PROBABILITY, WINDOW_FRAME_COUNT = 0.6, 3
# The classes that occur in SHREC'17's gestures, and the share of the samples that each gets.
CLASS_SHARES = {
    POSE_LABELS.index("open_palm"): 0.2,
    POSE_LABELS.index("fist"): 0.15,
    POSE_LABELS.index("point"): 0.2,
    NO_POSE_INDEX: 0.45,
}
SAMPLE_COUNT = 40_000


def load_shrec17_samples(data_directory: Path, points_network: nn.Module, rng: np.random.Generator) -> PoseSamples:
    """Return the confidently labelled skeletons of the training subjects, resampled to CLASS_SHARES."""
    clip_pairs = zip(*(SHREC17.read(data_directory, "train", kind).clips for kind in ("points", "joints")), strict=True)
    samples = concatenate_samples([label_skeletons(points, joints, points_network) for points, joints in clip_pairs])
    indices = [
        rng.choice(np.flatnonzero(samples.class_indices == class_index), round(share * SAMPLE_COUNT))
        for class_index, share in CLASS_SHARES.items()
    ]
    return samples.select_rows(np.concatenate(indices))


def label_skeletons(points_clip: Clip, joints_clip: Clip, points_network: nn.Module) -> PoseSamples:
    """Return the skeletons of `joints_clip` whose frame in `points_clip` is classified confidently."""
    hands = {frame.sequence: hand for frame in points_clip.frames if (hand := crop_hand(frame.array))}
    images = np.stack([rasterize_points(hand.points_m, hand.centre_m) for hand in hands.values()])
    with torch.no_grad():
        logits = points_network(torch.from_numpy(images))
    probabilities = minimum_filter1d(logits[:, :CLASS_COUNT].softmax(1).numpy(), WINDOW_FRAME_COUNT, axis=0)
    joints_m = np.stack([joints_clip.frames[sequence].array for sequence in hands])
    joints_m = convert_joints(joints_m, LAYOUTS["shrec22"], FEATURE_LAYOUT)
    samples = PoseSamples(joints_m, probabilities.argmax(1), logits[:, -4:].sigmoid().numpy())
    return samples.select_rows(probabilities.max(1) > MIN_PROBABILITY)
