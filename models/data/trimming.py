"""Finds the gesture in a take, since people hold still before and after it."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from handcue.models.data.samples import Frames
from handcue.streaming.core.frames import JointsFrame

SMOOTHING_S, MARGIN_S = 0.08, 0.15
# A frame is active if its activity is this fraction of the way from the take's minimum to its maximum.
ACTIVITY_THRESHOLD = 0.2
# The weight of a change of shape, relative to a translation of the same length.
SHAPE_WEIGHT = 4


def compute_activity(frames: Frames) -> NDArray[np.float64]:
    """Return each frame's rate of change (T,) of the centroid and of the square root of the points' covariance."""
    period_s = max(float(np.median(np.diff([frame.time_s for frame in frames]))), 1e-3)
    clouds = [frame.array[np.isfinite(frame.array).all(1)] for frame in frames]
    centroids = np.array([cloud.mean(0) for cloud in clouds])
    variances, axes = np.linalg.eigh([np.cov(cloud.T) for cloud in clouds])
    shapes = ((axes * np.sqrt(variances.clip(0))[:, None]) @ axes.mT).reshape(len(clouds), -1)
    weight = SHAPE_WEIGHT / 2 if isinstance(frames[0], JointsFrame) else SHAPE_WEIGHT
    features = np.hstack([centroids, weight * shapes])
    derivatives = gaussian_filter1d(features, SMOOTHING_S / period_s, axis=0, order=1, mode="nearest")
    return np.asarray(np.linalg.norm(derivatives, axis=1))


def trim_clip(frames: Frames) -> Frames:
    """Return the frames of a track from MARGIN_S before its first active frame to MARGIN_S after its last."""
    activity = compute_activity(frames)
    minimum, maximum = np.quantile(activity, (0.1, 0.97))
    active_indices = np.flatnonzero(activity >= minimum + ACTIVITY_THRESHOLD * (maximum - minimum))
    # The neighbouring frames are always kept, so that a clip has two frames at any frame rate.
    first, last = frames[max(active_indices[0] - 1, 0)], frames[min(active_indices[-1] + 1, len(frames) - 1)]
    start_s = min(frames[active_indices[0]].time_s - MARGIN_S, first.time_s)
    end_s = max(frames[active_indices[-1]].time_s + MARGIN_S, last.time_s)
    return tuple(frame for frame in frames if start_s <= frame.time_s <= end_s)
