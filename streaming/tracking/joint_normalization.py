"""Conversion of a tracker's joints to the model's input, for training and serving."""

import math

import numpy as np

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import Floats, JointsFrame
from handcue.streaming.core.layouts import Layout
from handcue.streaming.core.preprocessing_config import HAND_SIZE_M, Preprocessing
from handcue.streaming.core.tracked_frame import CenteredPoints

# A skeleton this many times larger or smaller than the model's is a tracking error, and is ignored. If a stream
# starts with MAX_SCALE_MISMATCH_COUNT of them, its unit is wrong.
MAX_SCALE_RATIO, MAX_SCALE_MISMATCH_COUNT = 8, 3


def check_layout(preprocessing: Preprocessing, layout: Layout | None, shape: tuple[int, ...]) -> None:
    """Raise InputError if joints of `shape` (J, 2 or 3) are not the model's. With no `layout`, only J is compared."""
    expected = preprocessing.layout
    assert expected
    if shape[0] != expected.joints or (layout and layout.parents != expected.parents):
        raise InputError(f"The model takes the layout {expected}, not {layout or f'{shape[0]} joints'}.")
    if shape[1] < preprocessing.dimensions:
        raise InputError("The model takes 3-D joints, and these have 2 dimensions.")


def compute_skeleton_size(joints_m: Floats) -> float:
    """Return the root-mean-square distance of `joints_m` (J, 3) from their mean."""
    offsets_m = joints_m - joints_m.sum(0) / len(joints_m)
    return math.sqrt(np.vdot(offsets_m, offsets_m) / len(joints_m))


class JointNormalizer:
    """Centres the joints of one stream. A missing joint keeps its last offset from its parent."""

    def __init__(self, preprocessing: Preprocessing) -> None:
        assert preprocessing.layout
        self._preprocessing, self._layout = preprocessing, preprocessing.layout
        self._parents_first_order = list(dict.fromkeys(self._layout.get_traversal()))
        self._is_unit_confirmed, self._scale_mismatch_count = False, 0
        self.last_joints_m = np.zeros((self._layout.people, len(self._layout.parents), 3), np.float32)
        """The last valid skeleton (people, J, 3), with its missing joints filled in."""

    def __call__(self, frame: JointsFrame) -> CenteredPoints | None:
        """Return the centred joints of the frame's first hand, or None if it has no valid hand."""
        check_layout(self._preprocessing, frame.layout, frame.joints_m.shape)
        return self.normalize_joints(frame.joints_m, self.last_joints_m, frame.sequence)

    def normalize_joints(self, raw_joints_m: Floats, previous_joints_m: Floats, sequence: int) -> CenteredPoints | None:
        """Centre one skeleton. `previous_joints_m` is its earlier `last_joints_m`, which fills in missing joints."""
        dimensions, centre = self._preprocessing.dimensions, self._layout.centre
        joints_m = np.zeros(previous_joints_m.shape, np.float32)
        joints_m[..., :dimensions] = raw_joints_m[:, :dimensions].reshape(len(joints_m), -1, dimensions)
        people = [
            person_m
            for person_m, previous_m in zip(joints_m, previous_joints_m, strict=True)
            if self._fill_missing_joints(person_m, previous_m)
        ]
        if not people or not self._check_scale(people[0], sequence):
            return None
        self.last_joints_m = joints_m if len(people) == len(joints_m) else np.nan_to_num(joints_m)
        if len(people) == 2:  # The paper's representation of two people.
            return CenteredPoints(np.abs(people[0] - people[1]), (people[0][centre] + people[1][centre]) / 2)
        return CenteredPoints(people[0] - people[0][centre], people[0][centre])

    def _check_scale(self, joints_m: Floats, sequence: int) -> bool:
        ratio = compute_skeleton_size(joints_m) / HAND_SIZE_M / self._preprocessing.scale
        if 1 / MAX_SCALE_RATIO < ratio < MAX_SCALE_RATIO:
            self._is_unit_confirmed = True
            return True
        # A tracker that reports zeros for a missing hand says nothing about the unit.
        if (joints_m == joints_m[0]).all():
            return False
        self._scale_mismatch_count += 1
        if self._is_unit_confirmed or self._scale_mismatch_count < MAX_SCALE_MISMATCH_COUNT:
            return False
        unit = (
            "metres (for a file, see --unit)"
            if self._preprocessing.dimensions == 3
            else "in the unit that it was trained on"
        )
        raise InputError(f"Frame {sequence} is {ratio:.3g} times the model's size. Joints should be {unit}.")

    def _fill_missing_joints(self, joints_m: Floats, previous_m: Floats) -> bool:
        """Fill `joints_m` in place. Return False if over half are missing, or all are at one position."""
        if np.isfinite(joints_m).all():
            return bool(self._layout.people == 1 or (joints_m != joints_m[0]).any())
        is_known = np.isfinite(joints_m).all(1)
        if 2 * is_known.sum() < len(is_known) or (joints_m[is_known] == joints_m[is_known.argmax()]).all():
            return False
        for joint in self._parents_first_order:
            if not is_known[joint]:
                anchors = is_known if (parent := self._layout.parents[joint]) < 0 else np.array([parent])
                joints_m[joint] = previous_m[joint] + (joints_m[anchors] - previous_m[anchors]).mean(0)
        return True
