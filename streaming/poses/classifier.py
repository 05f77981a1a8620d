"""Classification of one hand's shape in one frame."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from handcue.streaming.core.frames import Floats
from handcue.streaming.core.layout_conversion import can_convert_joints, convert_joints
from handcue.streaming.core.layouts import LAYOUTS, Layout
from handcue.streaming.core.pose_labels import POSE_LABELS
from handcue.streaming.inference.onnx_runtime import open_session
from handcue.streaming.poses.classes import CLASS_COUNT
from handcue.streaming.poses.features import FEATURE_LAYOUT, compute_joint_features, rasterize_points

WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"
INPUT_NAME, OUTPUT_NAME = "features", "scores"
# Class prior ratios of the points network. A real closed hand resembles the half-closed shapes that are no pose, which
# are far more frequent in its training data than among the shapes that people hold still.
POINTS_PRIOR_RATIOS = np.array(
    [8 if label in ("fist", "thumb_side") else 1 for label in (*POSE_LABELS, None)], np.float32
)


@dataclass(frozen=True, slots=True, eq=False)
class PoseScores:
    probabilities: Floats
    """(CLASS_COUNT,): each of POSE_LABELS, then no pose."""
    closure: float
    """From 0 for an open hand to 1 for four closed fingers. One extended finger keeps it below 0.4."""


class PoseClassifier:
    """Classifies joints in `layout` or, if that is None, depth points. It has no state, so threads may share it."""

    def __init__(self, layout: Layout | None, weights_directory: Path = WEIGHTS_DIRECTORY) -> None:
        self._layout = layout
        self._session = open_session(weights_directory / ("joints.onnx" if layout else "points.onnx"), "cpu")

    def classify_hand(self, points_m: Floats, centre_m: Floats) -> PoseScores:
        """Score the points or joints `points_m` (N, 3), which are relative to `centre_m` (3,), in camera axes."""
        if self._layout:
            points_m = convert_joints(points_m, self._layout, FEATURE_LAYOUT)
        # Writable float32 copies, because Numba compiles a kernel again for each other array type.
        points_m, centre_m = np.array(points_m, np.float32, order="C"), np.array(centre_m, np.float32)
        if self._layout:
            features = compute_joint_features(points_m, self._layout.name == "shrec22")
        else:
            features = rasterize_points(points_m, centre_m)
        scores = self._session.run([OUTPUT_NAME], {INPUT_NAME: features[None]})[0][0]
        probabilities = scores[:CLASS_COUNT]
        if not self._layout:
            probabilities = probabilities * POINTS_PRIOR_RATIOS / (probabilities @ POINTS_PRIOR_RATIOS)
        return PoseScores(probabilities, float(scores[CLASS_COUNT]))


@lru_cache(maxsize=16)
def load_pose_classifier(layout: Layout | None) -> PoseClassifier | None:
    """Return the shipped classifier for joints in `layout`, or for depth points if `layout` is None.

    Return None if `layout` does not have the joints of a named hand layout.
    """
    if not layout:
        return PoseClassifier(None)
    for named_layout in LAYOUTS.values():
        if named_layout.parents == layout.parents and can_convert_joints(named_layout, FEATURE_LAYOUT):
            return PoseClassifier(named_layout) if layout.people == 1 else None
    return None


def warm_up_pose_kernels() -> None:
    """Compile the feature kernels or load them from Numba's cache, so that no live frame waits for them."""
    points_m = np.ones((FEATURE_LAYOUT.joints, 3), np.float32)
    compute_joint_features(points_m, False)
    rasterize_points(points_m, points_m[0])
