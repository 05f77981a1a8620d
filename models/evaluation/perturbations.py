"""The pose paper's robustness tests: clips of joints that are rotated, or partly replaced by noise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from handcue.models.data.samples import Clip
from handcue.streaming.core.frames import Floats, JointsFrame

DEGREES, NOISY_PERCENT = (-90, -60, -30, 30, 60, 90), (10, 20, 30, 40, 50)
# For a hand. The paper's 50 cm on a body is about the same share of its size.
NOISE_M = 0.05


def generate_perturbed_clips(clips: Sequence[Clip], scale: float) -> Iterator[tuple[str, list[Clip]]]:
    """Yield each condition's name and clips. `scale` is the skeleton's size divided by a hand's."""
    rng, clip_joints_m = np.random.default_rng(0), [np.stack([frame.array for frame in clip.frames]) for clip in clips]
    for degrees in DEGREES:
        rotation = Rotation.from_euler("y", degrees, degrees=True).as_matrix().T.astype(np.float32)
        yield (
            f"turned {degrees}",
            [_replace_joints(clip, joints_m @ rotation) for clip, joints_m in zip(clips, clip_joints_m, strict=True)],
        )
    for percent in NOISY_PERCENT:
        noisy = []
        for clip, joints_m in zip(clips, clip_joints_m, strict=True):
            is_noisy = rng.permutation(joints_m.shape[1]) < round(joints_m.shape[1] * percent / 100)
            noisy.append(
                _replace_joints(
                    clip, joints_m + rng.uniform(-1, 1, joints_m.shape) * is_noisy[:, None] * NOISE_M * scale
                )
            )
        yield f"noisy {percent}%", noisy


def _replace_joints(clip: Clip, joints_m: Floats) -> Clip:
    return replace(
        clip, frames=tuple(JointsFrame(row_m, frame.time_s) for row_m, frame in zip(joints_m, clip.frames, strict=True))
    )
