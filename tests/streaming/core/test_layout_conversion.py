import numpy as np
import pytest

from handcue.streaming import LAYOUTS, Layout
from handcue.streaming.core.layout_conversion import can_convert_joints, convert_joints

SHREC22 = LAYOUTS["shrec22"]


def list_fingertips(layout):
    return [joint for joint in range(layout.joints) if joint not in layout.parents]


@pytest.mark.parametrize("name", ["leap20", "mediapipe21"])
def test_conversion_keeps_wrist_and_fingertips(name):
    layout = LAYOUTS[name]
    joints_m = np.random.default_rng(0).random((4, layout.joints, 3), np.float32)
    converted_m = convert_joints(joints_m, layout, SHREC22)
    np.testing.assert_array_equal(
        converted_m[:, [0, *list_fingertips(SHREC22)]], joints_m[:, [0, *list_fingertips(layout)]]
    )
    np.testing.assert_array_equal(convert_joints(converted_m, SHREC22, layout), joints_m)


def test_palm_lies_between_wrist_and_middle_knuckle():
    joints_m = np.zeros((21, 3), np.float32)
    joints_m[9] = 0, -0.09, 0
    np.testing.assert_allclose(convert_joints(joints_m, LAYOUTS["mediapipe21"], SHREC22)[1], (0, -0.045, 0))


@pytest.mark.parametrize("layout", [LAYOUTS["kinect20"], Layout(name="leap20", parents=(-1, 0))])
def test_other_layouts_are_not_convertible(layout):
    assert not can_convert_joints(layout, SHREC22)
