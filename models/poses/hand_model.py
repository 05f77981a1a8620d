"""Forward kinematics of a batch of hands with random proportions.

The hand frame has its origin at the wrist, x toward the thumb, y toward the fingers and z out of the palm, in metres.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handcue.streaming.core.layouts import LAYOUTS

Doubles = NDArray[np.float64]

HAND_LAYOUT = LAYOUTS["mediapipe21"]
# Fingers are ordered from the index finger to the little finger.
_KNUCKLES_M = np.array([(25, 88, 0), (3, 90, -2), (-16, 85, 0), (-33, 76, 4)]) / 1000
_FINGER_BONES_M = np.array([(41, 24, 21), (45, 28, 22), (42, 27, 22), (33, 19, 20)]) / 1000
_THUMB_BASE_M = np.array([20, 22, 8]) / 1000
_THUMB_BONES_M = np.array([42, 33, 28]) / 1000
_THUMB_BEND_CANDIDATES = np.radians(np.linspace(0, 75, 26))


class HandProportions(NamedTuple):
    knuckles_m: Doubles
    """(N, 4, 3)"""
    finger_bones_m: Doubles
    """(N, 4, 3): the lengths from each knuckle outward."""
    thumb_base_m: Doubles
    """(N, 3)"""
    thumb_bones_m: Doubles
    """(N, 3)"""


def sample_proportions(count: int, rng: np.random.Generator) -> HandProportions:
    """Return `count` hands of about average adult size."""
    palm_scale = rng.uniform((0.85, 0.88, 0), (1.18, 1.1, 2.5), (count, 1, 3))
    finger_scale = rng.uniform(0.9, 1.18, (count, 1, 1))
    return HandProportions(
        _KNUCKLES_M * palm_scale + rng.normal(0, 0.0012, (count, 4, 3)),
        _FINGER_BONES_M * finger_scale * rng.normal(1, 0.03, (count, 4, 1)) * rng.normal(1, 0.04, (count, 4, 3)),
        _THUMB_BASE_M + rng.normal(0, 0.003, (count, 3)),
        _THUMB_BONES_M * rng.uniform(0.88, 1.14, (count, 1)) * rng.normal(1, 0.05, (count, 3)),
    )


def compute_finger_joints(proportions: HandProportions, flexion: Doubles, abduction: Doubles) -> Doubles:
    """Return the joints (N, 4, 4, 3) for each joint's `flexion` (N, 4, 3) and each finger's `abduction` (N, 4).

    Angles are in radians. Positive abduction is toward the thumb.
    """
    pitch, abduction = flexion.cumsum(-1), abduction[..., None]
    directions = np.stack([np.cos(pitch) * np.sin(abduction), np.cos(pitch) * np.cos(abduction), np.sin(pitch)], -1)
    bones_m = directions * proportions.finger_bones_m[..., None]
    return np.concatenate([proportions.knuckles_m[:, :, None], bones_m], axis=2).cumsum(2)


def compute_thumb_joints(
    proportions: HandProportions, tip_direction: Doubles, bend: Doubles, bulge: Doubles
) -> Doubles:
    """Return the joints (N, 4, 3) of a planar thumb whose tip lies in `tip_direction` (N, 3) from its base.

    Its two outer joints flex by `bend` (N, 2) radians, which moves them to the side `bulge` (N, 3).
    """
    chain_m = _compute_planar_chain(proportions.thumb_bones_m, bend)
    chain_m *= np.exp(-1j * np.angle(chain_m[:, -1:]))
    along = normalize_vectors(tip_direction)
    across = normalize_vectors(bulge - along * (bulge * along).sum(1, keepdims=True))
    offsets_m = chain_m.real[..., None] * along[:, None] - chain_m.imag[..., None] * across[:, None]
    return np.asarray(np.pad(offsets_m, ((0, 0), (1, 0), (0, 0))) + proportions.thumb_base_m[:, None])


def solve_thumb_bend(proportions: HandProportions, tip_m: Doubles, bend_ratios: Doubles) -> Doubles:
    """Return the multiple (N, 2) of `bend_ratios` (N, 2) at which the thumb's reach is nearest to `tip_m` (N, 3)."""
    bends = _THUMB_BEND_CANDIDATES[:, None, None] * bend_ratios
    reaches_m = np.abs(_compute_planar_chain(proportions.thumb_bones_m, bends)[..., -1])
    errors_m = np.abs(reaches_m - np.linalg.norm(tip_m - proportions.thumb_base_m, axis=1))
    return np.asarray(_THUMB_BEND_CANDIDATES[errors_m.argmin(0), None] * bend_ratios)


def normalize_vectors(vectors: Doubles) -> Doubles:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def _compute_planar_chain(bones_m: Doubles, bend: Doubles) -> NDArray[np.complex128]:
    """Return the ends (..., 3) of three bones in the complex plane, with the angles `bend` (..., 2) between them."""
    angles = np.concatenate([np.zeros_like(bend[..., :1]), bend.cumsum(-1)], axis=-1)
    return np.asarray((bones_m * np.exp(1j * angles)).cumsum(-1))
