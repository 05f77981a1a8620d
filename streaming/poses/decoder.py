"""Debouncing of one hand's pose scores."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from handcue.streaming.core.frames import Floats
from handcue.streaming.core.pose_labels import POSE_LABELS, PoseLabel
from handcue.streaming.poses.classes import CLASS_COUNT, NO_POSE_INDEX

if TYPE_CHECKING:
    from handcue.streaming.poses.classifier import PoseScores

SMOOTHING_TIME_CONSTANT_S = 0.08
# A pose starts when its smoothed probability has exceeded START_THRESHOLD for HOLD_DURATION_S, during which the hand
# has stayed within MAX_HOLD_DISPLACEMENT_M. It ends when the probability has been below END_THRESHOLD for END_DELAY_S.
START_THRESHOLD, END_THRESHOLD = 0.55, 0.25
HOLD_DURATION_S, END_DELAY_S = 0.3, 0.1
MAX_HOLD_DISPLACEMENT_M = 0.03
# The weight of motion along z, because a webcam's distance estimate is noisy.
DEPTH_DISPLACEMENT_WEIGHT = 0.4


@dataclass(frozen=True, slots=True)
class PoseChange:
    """The hand's new pose. `label` is None when a pose ends, and `confidence` is then that the pose is absent."""

    label: PoseLabel | None
    confidence: float


class PoseDecoder:
    """The pose state of one track. A pose starts only on a stationary hand, and then persists while the hand moves."""

    def __init__(self) -> None:
        self._probabilities = np.zeros(CLASS_COUNT, np.float32)
        self._time_s = -math.inf
        self._active_index = self._candidate_index = NO_POSE_INDEX
        self._last_active_time_s = self._hold_start_time_s = -math.inf
        self._hold_position_m = (0.0, 0.0, 0.0)

    @property
    def label(self) -> PoseLabel | None:
        """The current pose."""
        return None if self._active_index == NO_POSE_INDEX else POSE_LABELS[self._active_index]

    @property
    def confidence(self) -> float:
        """The smoothed probability of the current pose, or of no pose."""
        return min(float(self._probabilities[self._active_index]), 1.0)

    def push(self, scores: PoseScores, centre_m: Floats, time_s: float) -> PoseChange | None:
        """Take one step's scores and hand centre (3,), and return the change of pose, if any. `time_s` increases."""
        weight = 1 - math.exp((self._time_s - time_s) / SMOOTHING_TIME_CONSTANT_S)
        self._probabilities += weight * (scores.probabilities - self._probabilities)
        self._time_s = time_s
        self._update_candidate(centre_m)
        active_probability = self.confidence
        if self._candidate_index not in (NO_POSE_INDEX, self._active_index) and (
            time_s - self._hold_start_time_s >= HOLD_DURATION_S
        ):
            self._active_index, self._last_active_time_s = self._candidate_index, time_s
            return PoseChange(self.label, self.confidence)
        if active_probability >= END_THRESHOLD:
            self._last_active_time_s = time_s
        elif self.label and time_s - self._last_active_time_s >= END_DELAY_S:
            self._active_index = NO_POSE_INDEX
            return PoseChange(None, 1 - active_probability)
        return None

    def _update_candidate(self, centre_m: Floats) -> None:
        """Restart the hold if the most probable class has changed or the hand has moved."""
        index = int(self._probabilities.argmax())
        if self._probabilities[index] < START_THRESHOLD:
            index = NO_POSE_INDEX
        x, y, z = centre_m.tolist()
        position_m = (x, y, z * DEPTH_DISPLACEMENT_WEIGHT)
        if index != self._candidate_index or math.dist(position_m, self._hold_position_m) > MAX_HOLD_DISPLACEMENT_M:
            self._candidate_index, self._hold_start_time_s, self._hold_position_m = index, self._time_s, position_m
