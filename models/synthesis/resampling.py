"""Resampling of a clip to the fixed number of frames that the papers' networks take."""

import numpy as np

from handcue.models.synthesis.keyframes import Doubles, KeyframeClip, interpolate_rows
from handcue.streaming.core.frames import Floats
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.tracking.point_sampling import compute_motion_features, downsample_points

# Resampling discards the clip's duration, so every step has this nominal interval.
STEP_INTERVAL_S = 1 / 12


def resample_clip(
    clip: KeyframeClip, preprocessing: Preprocessing, progress: Doubles | None = None
) -> tuple[Floats, Floats]:
    """Return the shapes (T, N, 3) and path (T, 3) at even steps through the clip, or at `progress` (T,) from 0 to 1."""
    assert preprocessing.clip_frames
    progress = np.linspace(0, 1, preprocessing.clip_frames) if progress is None else progress
    indices, layout = progress * (len(clip.times_s) - 1), preprocessing.layout
    shapes_m, path_m = (interpolate_rows(rows, indices, blend=bool(layout)) for rows in (clip.shapes_m, clip.path_m))
    if not (preprocessing.pre_rotate and layout and layout.axes):
        return shapes_m, path_m
    left, right, bottom, top = shapes_m[0, list(layout.axes)]
    axes, lengths = np.linalg.qr(np.stack([right - left, bottom - top], axis=1))
    x, y = (axes * np.where(lengths.diagonal() < 0, -1, 1)).T
    rotation = np.stack([x, y, np.cross(x, y)], axis=1, dtype=np.float32)
    return shapes_m @ rotation, path_m @ rotation


def build_clip_input(shapes_m: Floats, path_m: Floats, preprocessing: Preprocessing) -> tuple[Floats, Floats]:
    """Return the network's points (T, N, 3) and motion (T, 4)."""
    points_m = (
        shapes_m
        if preprocessing.layout
        else np.stack([downsample_points(shape_m, preprocessing) for shape_m in shapes_m])
    )
    displacement_m = np.diff(path_m, axis=0, prepend=path_m[:1])
    return points_m, compute_motion_features(displacement_m, np.full((len(path_m), 1), STEP_INTERVAL_S, np.float32))
