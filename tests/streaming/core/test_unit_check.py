import numpy as np
import pytest

from handcue.streaming import Camera, DepthFrame, InputError, PointsFrame
from handcue.streaming.core.unit_check import MAX_IMPLAUSIBLE_FRAME_COUNT, UnitChecker

CAMERA = Camera(width=64, height=48, intrinsics=(50, 50, 32, 24), depth_scale=0.001)


def create_frame(depth_mm, spread_mm=5, **camera_fields):
    depth = np.random.default_rng(0).integers(depth_mm, depth_mm + spread_mm, (48, 64), np.uint16, endpoint=True)
    return DepthFrame(depth, CAMERA.model_copy(update=camera_fields), 0)


def get_error(frames, finish=True):
    checker = UnitChecker()
    try:
        for frame in frames:
            checker.check_frame(frame)
        if finish:
            checker.finish()
    except InputError as error:
        return str(error)
    return None


@pytest.mark.parametrize("depth_mm", [10, 25_000])
def test_persistently_implausible_depth_names_depth_scale(depth_mm):
    assert "depth_scale" in get_error([create_frame(depth_mm)] * MAX_IMPLAUSIBLE_FRAME_COUNT, finish=False)


def test_short_implausible_recording_is_refused_at_its_end():
    assert "depth_scale" in get_error([create_frame(25_000)])


def test_implausible_frames_around_a_plausible_one_are_accepted():
    assert get_error([create_frame(25_000), create_frame(500), *[create_frame(25_000)] * 100]) is None


@pytest.mark.parametrize("depth_mm", [0, 10, 25_000, 65_535])
def test_uniform_frames_are_no_evidence(depth_mm):
    assert get_error([create_frame(depth_mm, spread_mm=0)] * 100) is None


def test_verified_depth_scale_is_not_checked():
    assert get_error([create_frame(25_000, depth_scale_verified=True)] * 100) is None


@pytest.mark.parametrize("z", [500.0, -0.5])
def test_points_in_millimetres_or_behind_the_camera_are_refused_at_once(z):
    assert "should be metres" in get_error([PointsFrame(np.full((50, 3), z), 0)], finish=False)
