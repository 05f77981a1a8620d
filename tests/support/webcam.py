"""Colour videos for the tests of MediaPipe's sources."""

from importlib.util import find_spec

import pytest

from tests.support.data import require_real_data


def require_video(name):
    """Return the path of a real webcam video, or skip the test."""
    return require_real_data(f"mediapipe/{name}.mp4")


def require_hand_model():
    """Return the path of MediaPipe's hand model, or skip the test."""
    if not find_spec("mediapipe"):
        pytest.skip("needs mediapipe, from the webcam extra")
    return require_real_data("hand_landmarker.task")


def transform_video(input_path, output_path, transform_image, frame_count=None):
    """Write the first `frame_count` frames of a video, each passed through `transform_image`. Return `output_path`."""
    import cv2

    capture, images = cv2.VideoCapture(str(input_path)), []
    while (image := capture.read()[1]) is not None and len(images) != frame_count:
        images.append(transform_image(image))
    writer = cv2.VideoWriter(str(output_path), cv2.VideoWriter.fourcc(*"MJPG"), 30, images[0].shape[1::-1])
    for image in images:
        writer.write(image)
    writer.release()
    return output_path
