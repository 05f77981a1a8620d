import numpy as np
import pytest

from handcue.streaming import Camera, DepthFrame, InputError, Zone
from handcue.streaming.core.distortion import Distortion
from handcue.streaming.tracking.camera_transform import CameraTransform
from tests.support.realsense import require_realsense_sdk

SDK_COEFFICIENTS = {
    "none": [0, 0, 0, 0, 0],
    "brown_conrady": [-0.06, 0.07, 0.002, -0.003, -0.02],
    "inverse_brown_conrady": [0.14, 0.05, 0.004, 0.006, 0.03],
    "kannala_brandt4": [-0.01, 0.04, -0.04, 0.007, 0],
    "ftheta": [0.9, 0, 0, 0, 0],
}
RATIONAL_COEFFICIENTS = [5.2, 3.4, 0.002, -0.003, 0.17, 5.5, 5.1, 0.9]
ROWS, COLUMNS = np.mgrid[0:480:53, 0:640:71].reshape(2, -1)
DEPTH = np.full(len(ROWS), 10_000)


def create_camera(model, coefficients):
    distortion = Distortion.from_name(model, coefficients)
    return Camera(width=640, height=480, intrinsics=(470, 475, 315, 243), depth_scale=0.000125, distortion=distortion)


@pytest.mark.parametrize(("model", "coefficients"), SDK_COEFFICIENTS.items())
def test_deprojection_agrees_with_the_sdk(model, coefficients):
    rs, camera = require_realsense_sdk(), create_camera(model, coefficients)
    intrinsics = rs.intrinsics()
    intrinsics.fx, intrinsics.fy, intrinsics.ppx, intrinsics.ppy = camera.intrinsics
    intrinsics.model, intrinsics.coeffs = getattr(rs.distortion, model), coefficients
    expected_m = [rs.rs2_deproject_pixel_to_point(intrinsics, pixel, 1.25) for pixel in np.c_[COLUMNS, ROWS].tolist()]
    np.testing.assert_allclose(camera.deproject(ROWS, COLUMNS, DEPTH), expected_m, atol=5e-5)


def test_opencv_projects_rational_deprojection_back_to_its_pixels():
    cv2 = pytest.importorskip("cv2", reason="needs OpenCV, from the webcam extra")
    points_m = create_camera("rational_polynomial", RATIONAL_COEFFICIENTS).deproject(ROWS, COLUMNS, DEPTH)
    matrix = np.array([[470.0, 0, 315], [0, 475, 243], [0, 0, 1]])
    pixels, _ = cv2.projectPoints(points_m, np.zeros(3), np.zeros(3), matrix, np.array(RATIONAL_COEFFICIENTS))
    np.testing.assert_allclose(pixels.reshape(-1, 2), np.c_[COLUMNS, ROWS], atol=0.01)


@pytest.mark.parametrize("coefficients", [SDK_COEFFICIENTS["brown_conrady"], RATIONAL_COEFFICIENTS])
def test_rotated_image_deprojects_to_the_rotated_points(coefficients):
    camera = create_camera("plumb_bob", coefficients)
    frame = DepthFrame(np.zeros((480, 640), np.uint16), camera, 0)
    rotated_camera = CameraTransform(Zone(rotate=90)).rotate_frame(frame).camera
    x, y, z = camera.deproject(ROWS, COLUMNS, DEPTH).T
    np.testing.assert_allclose(rotated_camera.deproject(COLUMNS, 479 - ROWS, DEPTH), np.c_[-y, x, z], atol=1e-5)


@pytest.mark.parametrize(("model", "coefficients"), [("Modified Brown Conrady", [0.1]), ("plumb_bob", [0.1] * 12)])
def test_unsupported_distortion_is_refused(model, coefficients):
    with pytest.raises(InputError, match=model):
        Distortion.from_name(model, coefficients)
