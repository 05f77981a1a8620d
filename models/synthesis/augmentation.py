"""Random variation of viewpoint, hand size and sensor, shared by joints and points."""

import numpy as np
from scipy.spatial.transform import Rotation

from handcue.models.synthesis.keyframes import Doubles
from handcue.streaming.core.frames import MIRROR, Floats


def sample_viewpoint(
    path_m: Floats, times_s: Doubles, mirror: bool, rng: np.random.Generator, *, is_planar: bool = False
) -> tuple[Floats, Floats]:
    """Return a rotation and stretch (T, 3, 3) for each frame's shape, and `path_m` (T, 3) from that viewpoint."""
    axes = np.array([not is_planar, not is_planar, 1])
    view = create_rotation(axes * rng.normal(0, (11, 11, 6)).clip(-25, 25)) * (MIRROR if mirror else 1)
    stretch = np.exp(rng.normal(0, 0.08) + rng.normal(0, 0.06, 3)).astype(np.float32)
    wrist_degrees = rng.normal(0, 7, 3) + sample_smooth_noise(times_s, rng) * rng.uniform(0, 6)
    drift_m = sample_smooth_noise(times_s, rng) * rng.uniform(0, 0.008)
    path_m = (path_m + drift_m + rng.normal(0, rng.uniform(0, 0.002), path_m.shape)).astype(np.float32)
    return view @ create_rotation(axes * wrist_degrees) * stretch, path_m @ view.T


def create_rotation(degrees: Doubles) -> Floats:
    """Return the matrices (..., 3, 3) of rotations by `degrees` (..., 3) about x, y and z."""
    return np.asarray(Rotation.from_rotvec(degrees, degrees=True).as_matrix(), np.float32)


def sample_smooth_noise(times_s: Doubles, rng: np.random.Generator) -> Doubles:
    """Return three slow random curves (T, 3) with a standard deviation of 1."""
    phases = times_s[:, None, None] * rng.uniform(0.3, 3, (3, 2)) + rng.uniform(0, 7, (3, 2))
    return np.asarray(np.sin(phases).sum(-1))
