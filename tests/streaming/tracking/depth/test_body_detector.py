from dataclasses import replace

import numpy as np
import pytest

from handcue.streaming import Camera, DepthFrame, Zone
from handcue.streaming.simulation.body_model import create_capsule
from handcue.streaming.simulation.depth_renderer import DepthRenderer
from handcue.streaming.tracking.camera_transform import CameraTransform
from handcue.streaming.tracking.depth.body_detector import BodyDetector

CAMERA = Camera(width=424, height=240, intrinsics=(215, 215, 212, 120), depth_scale=0.001)
FLOOR_M = 0.9


def render_room(distance_m=None):
    """Return a frame of a wall, a floor and, at `distance_m`, a person who reaches toward the camera."""
    z = distance_m or -9
    person = [
        create_capsule((0, -0.45, z), 0.17, (0, 0.05, z), 0.16),
        create_capsule((0, -0.72, z), 0.1, (0, -0.7, z), 0.1),
        create_capsule((-0.2, -0.45, z), 0.05, (-0.45, -0.4, z - 0.55), 0.04),
        *(create_capsule((side, 0.1, z), 0.08, (side, FLOOR_M, z), 0.06) for side in (-0.1, 0.1)),
    ]
    wall_m = max(3.6, z + 1)
    out_of_view = np.array([create_capsule((9, 9, 9), 0.01, (9, 9, 9.1), 0.01)])
    depth = DepthRenderer(CAMERA, out_of_view, wall_m, 0.002, np.random.default_rng(0)).capture(
        np.array(person) if distance_m else out_of_view
    )
    floor = (1000 * FLOOR_M * 215 / np.maximum(np.arange(240) - 120, 1)).clip(0, 60_000)
    return DepthFrame(np.minimum(depth, floor[:, None]).astype(np.uint16), CAMERA, 0)


def detect_body(frame, **zone_fields):
    detector = BodyDetector(CameraTransform(Zone(**zone_fields).for_region("body")))
    return detector.detect_surfaces(frame, [], 1), detector.absence_state


@pytest.mark.parametrize("distance_m", [1.8, 3.0, 3.9])
def test_body_excludes_wall_and_floor(distance_m):
    (surface,), _ = detect_body(render_room(distance_m))
    x, y, z = surface.points_m.T
    assert (x.min(), x.max(), y.min()) == pytest.approx((-0.49, 0.18, -0.82), abs=0.09)
    assert (z.min(), y.max()) == pytest.approx((distance_m - 0.58, FLOOR_M), abs=0.2)
    assert z.max() < distance_m + 0.3  # The sensor has flying pixels.


@pytest.mark.parametrize(("distance_m", "expected_state"), [(None, "lost"), (4.6, "too_far")])
def test_absence_state_names_the_cause(distance_m, expected_state):
    assert detect_body(render_room(distance_m)) == ([], expected_state)


@pytest.mark.parametrize("mirrored", [False, True])
def test_roi_refers_to_the_delivered_image(mirrored):
    frame = render_room(3.0)
    frame = replace(frame, depth=np.roll(frame.depth, 100, 1), camera=CAMERA.model_copy(update={"mirrored": mirrored}))
    assert len(detect_body(frame, range_m=(0.5, 3.4), roi=(212, 0, 212, 240))[0]) == 1
    assert detect_body(frame, range_m=(0.5, 3.4), roi=(0, 0, 212, 240))[0] == []
