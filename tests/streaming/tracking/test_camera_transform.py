import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from handcue.streaming import LAYOUTS, Camera, DepthFrame, InputError, JointsFrame, PointsFrame, Zone
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.protocol.codec import create_hello, decode_frame, encode_frame
from handcue.streaming.tracking.camera_transform import CameraTransform
from handcue.streaming.tracking.tracker import Tracker

CAMERA = Camera(width=32, height=24, intrinsics=(300, 310, 5, 7), depth_scale=0.001)
DEPTH = np.random.default_rng(0).integers(480, 520, (24, 32), np.uint16)
# The pixels' points as a pinhole model gives them, so they are mirrored if the image is.
RAW_POINTS_M = CAMERA.deproject(*np.mgrid[:24, :32], DEPTH).reshape(-1, 3)


def sort_points(points_m):
    return np.sort(points_m.reshape(-1, 3), axis=0)


@settings(max_examples=30)
@given(st.booleans(), st.sampled_from([0, 90, 180, 270]), st.floats(-60, 60))
def test_every_input_kind_gives_the_same_coordinates(mirrored, rotate, tilt):
    zone, camera = Zone(rotate=rotate, tilt=tilt), CAMERA.model_copy(update={"mirrored": mirrored})
    rotation = Rotation.from_euler("zx", (rotate, -tilt), degrees=True)
    expected_m = rotation.apply(RAW_POINTS_M * (-1 if mirrored else 1, 1, 1))

    transform = CameraTransform(zone)
    upright = transform.rotate_frame(DepthFrame(DEPTH, camera, 0))
    from_depth_m = transform.level_points(upright.camera.deproject(*np.indices(upright.depth.shape), upright.depth))
    np.testing.assert_allclose(sort_points(from_depth_m), sort_points(expected_m), atol=1e-5)

    for frame, layout in (
        (PointsFrame(RAW_POINTS_M[::35], 0), None),
        (JointsFrame(RAW_POINTS_M[::35], 0, 0, LAYOUTS["shrec22"]), "shrec22"),
    ):
        decoded = decode_frame(encode_frame(frame), create_hello(frame, mirrored=mirrored))
        (hand,) = Tracker(15, Preprocessing(points=22, layout=layout), zone).track_frame(decoded).hands
        np.testing.assert_allclose(hand.dense_points_m + hand.centre_m, expected_m[::35], atol=1e-5)


def test_optical_axis_points_down_for_a_positive_tilt():
    levelled_m = CameraTransform(Zone(tilt=30)).level_points(np.array([0, 0, 1], np.float32))
    assert levelled_m == pytest.approx((0, 0.5, 0.866), abs=1e-3)


@pytest.mark.parametrize("mirrored", [False, True])
def test_project_points_inverts_deprojection(mirrored):
    transform, camera = CameraTransform(Zone(tilt=40)), CAMERA.model_copy(update={"mirrored": mirrored})
    rows, columns = np.indices(DEPTH.shape)
    pixels = transform.project_points(transform.level_points(camera.deproject(rows, columns, DEPTH)), camera)
    np.testing.assert_allclose(pixels, np.stack([columns, rows], axis=-1), atol=1e-3)


def test_roi_outside_the_upright_image_is_refused():
    with pytest.raises(InputError, match="outside the 24x32 image"):
        CameraTransform(Zone(rotate=90, roi=(28, 0, 4, 4))).rotate_frame(DepthFrame(DEPTH, CAMERA, 0))
