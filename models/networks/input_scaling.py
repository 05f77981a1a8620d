"""Input scales that bring a hand's size, its speed and a step's duration to about 1."""

from torch import Tensor

POINT_SCALE = 20.0
MOTION_SCALE = (4.0, 4.0, 4.0, 10.0)


def compute_displacement(motion: Tensor) -> Tensor:
    """Return the centre's displacement (B, T, 1, 3) at each step of scaled `motion` (B, T, 4), in scaled units."""
    return (motion[..., :3] * motion[..., 3:] * (POINT_SCALE / MOTION_SCALE[0] / MOTION_SCALE[3])).unsqueeze(2)


def compute_clip_positions(motion: Tensor) -> Tensor:
    """Return each frame's centre (B, T, 1, 3) relative to the mean centre of the clip."""
    path = compute_displacement(motion).cumsum(1)
    return path - path.mean(1, keepdim=True)
