from types import SimpleNamespace

import numpy as np
import pytest

from handcue.streaming import InputError, JointsFrame, PointsFrame
from handcue.streaming.core.landmarks import deproject_landmarks

IMAGE_SIZE = (640, 480)
LANDMARKS = np.random.default_rng(0).uniform((0.2, 0.4, -0.05), (0.4, 0.7, 0), (2, 21, 3)).astype(np.float32)


def test_from_mediapipe_takes_arrays_and_landmark_objects():
    objects = [[SimpleNamespace(x=x, y=y, z=z) for x, y, z in hand] for hand in LANDMARKS]
    for landmarks in LANDMARKS, objects:
        frame = JointsFrame.from_mediapipe(landmarks, IMAGE_SIZE, 1.5)
        np.testing.assert_allclose(frame.hands_m, deproject_landmarks(LANDMARKS, IMAGE_SIZE))
        assert (frame.time_s, frame.layout.name, frame.image_size) == (1.5, "mediapipe21", IMAGE_SIZE)


@pytest.mark.parametrize("landmarks", [None, [], np.full((21, 3), np.nan)], ids=["none", "empty", "nan"])
def test_from_mediapipe_without_a_hand_gives_missing_joints(landmarks):
    (joints_m,) = JointsFrame.from_mediapipe(landmarks, IMAGE_SIZE, 0).hands_m
    assert np.isnan(joints_m).all()


def test_from_mediapipe_refuses_another_shape():
    with pytest.raises(InputError, match=r"\(21, 3\)"):
        JointsFrame.from_mediapipe(LANDMARKS[0, :20], IMAGE_SIZE, 0)


def test_frame_refuses_more_than_eight_hands():
    with pytest.raises(InputError, match="9 hands"):
        PointsFrame.from_hands(np.ones((9, 10, 3)), 0)
