import base64
import io

import numpy as np
import pytest
from PIL import Image

from handcue.service.pipeline.preview_renderer import Snapshot
from handcue.streaming import Camera, DepthFrame, JointsFrame, Recognizer, Zone
from handcue.streaming.core.landmarks import project_joints
from handcue.streaming.core.layout_conversion import convert_joints
from handcue.streaming.core.layouts import LAYOUTS
from tests.support.frames import simulate_joint_swipe


def render_preview(recognizer, frame, zone):
    stream = recognizer.open_stream(zone)
    hands = stream.process_frame(frame).tracks
    return Snapshot(frame, hands, stream.zone, recognizer.manifest.preprocessing, 30, 1).render_preview()


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("zone", [Zone(), Zone(rotate=180, tilt=20)], ids=["level", "inverted and tilted"])
def test_depth_marks_lie_on_the_hand_in_the_picture(recognizer, frames, zone, is_mirrored):
    depth = np.roll(frames[0].depth, 60, axis=1)
    depth = depth[::-1, ::-1] if zone.rotate else depth
    camera = Camera(**frames[0].camera.model_dump() | {"mirrored": is_mirrored})
    preview = render_preview(recognizer, DepthFrame(depth, camera, 0.0), zone)
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(preview.picture.partition(",")[2]))))
    columns, rows = (np.array(preview.hands[0].marks) * preview.image_size).round().astype(int).T
    assert np.median(picture[rows, columns]) > 150 > np.median(picture[rows, -columns])
    assert (preview.flipped, preview.marks) == (not is_mirrored, preview.hands[0].marks)


def test_each_webcam_hand_is_marked_at_its_mirrored_landmarks():
    joints_m = convert_joints(simulate_joint_swipe(1)[0].joints_m, LAYOUTS["shrec22"], LAYOUTS["mediapipe21"])
    landmarks = np.stack([project_joints(joints_m + np.float32((x_m, 0, 0)), (640, 480)) for x_m in (-0.15, 0.2)])
    frame = JointsFrame.from_mediapipe(landmarks, (640, 480), 0.0)
    preview = render_preview(Recognizer.load("skeleton"), frame, Zone(tilt=15))
    assert (preview.picture, preview.image_size, len(preview.parents)) == (None, (640, 480), 21)
    marks = sorted((hand.marks for hand in preview.hands), reverse=True)
    assert np.allclose(marks, (1, 0) + landmarks[..., :2] * (-1, 1), atol=0.002)
