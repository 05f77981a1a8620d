"""Conversion between MediaPipe's hand landmarks and camera coordinates.

A colour image has no metric depth, so the distance is estimated from the apparent size of an average hand.
"""

import numpy as np
from numpy.typing import ArrayLike

from handcue.streaming.core.frames import Floats
from handcue.streaming.core.layouts import LAYOUTS

LANDMARK_LAYOUT = LAYOUTS["mediapipe21"]
# The focal length divided by the image's longer side, for a typical webcam with a 65 degree field of view.
RELATIVE_FOCAL_LENGTH = 0.78
# The joint pairs whose mean distance is the hand's size: every bone, and seven lines across the palm.
_SIZE_PAIRS = np.array(
    [*list(enumerate(LANDMARK_LAYOUT.parents))[1:], (0, 5), (0, 9), (0, 13), (0, 17), (5, 17), (1, 17), (1, 5)]
)
MEAN_PAIR_DISTANCE_M = 0.051


def deproject_landmarks(landmarks: ArrayLike, image_size: tuple[int, int]) -> Floats:
    """Return the joints (..., 21, 3) in metres for `landmarks` (..., 21, 3) in an image of (width, height) pixels.

    `landmarks` are MediaPipe's: x and y as fractions of the width and height, and z in widths from the wrist.
    A hand with a NaN landmark, or with no extent, is NaN.
    """
    width, height = image_size
    joints_px = (np.asarray(landmarks, np.float32) - np.array([0.5, 0.5, 0], np.float32)) * np.array(
        [width, height, width], np.float32
    )
    pair_offsets_px = joints_px[..., _SIZE_PAIRS[:, 0], :] - joints_px[..., _SIZE_PAIRS[:, 1], :]
    size_px = np.linalg.norm(pair_offsets_px, axis=-1).mean(-1)[..., None, None]
    joints_px[..., 2] += RELATIVE_FOCAL_LENGTH * max(width, height) - joints_px[..., LANDMARK_LAYOUT.centre, 2:]
    return np.asarray(joints_px * MEAN_PAIR_DISTANCE_M / np.where(size_px > 0, size_px, np.nan), np.float32)


def project_joints(joints_m: Floats, image_size: tuple[int, int]) -> Floats:
    """Return the landmarks (..., 21, 3) that a webcam would give for `joints_m`. Inverts `deproject_landmarks`."""
    width, height = image_size
    distance_m = joints_m[..., LANDMARK_LAYOUT.centre, None, 2:]
    joints_px = joints_m * (RELATIVE_FOCAL_LENGTH * max(width, height) / distance_m)
    joints_px[..., 2] -= joints_px[..., 0, 2:]
    return np.asarray(joints_px / (width, height, width) + (0.5, 0.5, 0), np.float32)
