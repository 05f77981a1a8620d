"""The webcam and video sources, on MediaPipe and real webcam videos."""

import socket
import sys
from contextlib import closing
from itertools import islice
from threading import Event

import numpy as np
import pytest

from handcue.streaming import InputError, open_source
from handcue.streaming.core.landmarks import project_joints
from handcue.streaming.sources import camera, webcam
from tests.support.webcam import require_hand_model, require_video, transform_video

FRAME_COUNT = 15


@pytest.fixture(scope="module")
def hand_model():
    return require_hand_model()


@pytest.fixture(scope="module")
def video_path(hand_model, tmp_path_factory):
    output_path = tmp_path_factory.mktemp("video") / "hand.avi"
    return transform_video(require_video("zoom_in-1"), output_path, lambda image: image, FRAME_COUNT)


@pytest.fixture(scope="module")
def video_frames(video_path, hand_model):
    return list(open_source(video_path, hand_model=hand_model))


def get_image_positions(frames):
    return np.array([project_joints(frame.joints_m, frame.image_size)[:, :2] for frame in frames])


def test_video_yields_every_frame_with_its_timestamp(video_frames):
    assert [frame.time_s for frame in video_frames] == pytest.approx(np.arange(FRAME_COUNT) / 30)


def test_video_landmarks_match_the_published_ones(video_frames):
    expected_positions = np.load(require_video("zoom_in-1").with_suffix(".npz"))["landmarks"][:FRAME_COUNT, :, :2]
    assert np.abs(get_image_positions(video_frames) - expected_positions).mean() < 0.01


def test_mirrored_video_gives_the_unmirrored_landmarks(video_path, video_frames, hand_model, tmp_path):
    selfie_path = transform_video(video_path, tmp_path / "selfie.avi", np.fliplr)
    frames = list(open_source(selfie_path, hand_model=hand_model, mirrored=True))
    assert np.abs(get_image_positions(frames) - get_image_positions(video_frames)).mean() < 0.01


@pytest.mark.parametrize("max_hands", [1, 2])
def test_max_hands_limits_the_hands_of_two_people(video_path, hand_model, tmp_path, max_hands):
    path = transform_video(video_path, tmp_path / "two.avi", lambda image: np.hstack([image[:, 80:-80]] * 2), 5)
    *_, last_frame = open_source(path, hand_model=hand_model, max_hands=max_hands)
    assert len(last_frame.hands_m) == max_hands


def test_face_is_not_a_second_hand(hand_model):
    frames = islice(open_source(require_video("swipe_right-1"), hand_model=hand_model), 12)
    assert {len(frame.hands_m) for frame in frames} == {1}


def test_video_can_be_iterated_again(video_path, hand_model):
    source = open_source(video_path, hand_model=hand_model, fps=10)
    assert [[frame.time_s for frame in islice(source, 2)] for _ in range(2)] == [[0, 0.1]] * 2


def test_undecodable_video_is_refused_on_opening(hand_model, tmp_path):
    (path := tmp_path / "cut.mp4").write_bytes(require_video("zoom_in-1").read_bytes()[:500])
    with pytest.raises(InputError, match=r"Cannot read .*cut.mp4: it has no video stream"):
        open_source(path, hand_model=hand_model)


@pytest.mark.skipif(sys.platform != "linux", reason="MediaPipe's use of the proxy settings is known for Linux only")
def test_mediapipe_uploads_no_usage_metrics(video_path, hand_model, monkeypatch):
    """MediaPipe uploads when a landmarker is closed, through the user's proxy unless the worker prevents it."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        list(open_source(video_path, hand_model=hand_model, max_hands=1))
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_webcam_recovers_after_it_is_unplugged(video_path, hand_model, tmp_path, monkeypatch):
    monkeypatch.setattr(camera, "MIN_RESTART_DELAY_S", 0.01)
    (device_path := tmp_path / "device.avi").symlink_to(video_path)
    source, failures = open_source(f"webcam:{device_path}", hand_model=hand_model, max_hands=1), []

    def reconnect_after_second_failure(cause):
        failures.append(cause)
        if len(failures) == 2:
            device_path.symlink_to(video_path)

    with closing(source.read_frames(Event(), reconnect_after_second_failure)) as frames:
        first_frame = next(frames)
        device_path.unlink()
        recovered_frame = next(frame for frame in frames if len(failures) >= 2)
    assert "not connected" in failures[1]
    assert recovered_frame.time_s > first_frame.time_s
    assert recovered_frame.image_size == first_frame.image_size


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(webcam, "is_mediapipe_installed", lambda: False)
    with pytest.raises(InputError, match=r"mediapipe.*\[webcam\]"):
        open_source("webcam")


def test_invalid_address_is_refused():
    with pytest.raises(InputError, match="takes a camera index"):
        open_source("webcam:front")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enumerates webcams")
def test_webcam_list_omits_metadata_and_realsense_nodes(tmp_path, monkeypatch):
    for number, name, index in [(0, "Intel(R) RealSense(TM) Depth Ca", 0), (10, "HD Webcam", 0), (11, "HD Webcam", 1)]:
        (node := tmp_path / f"video{number}").mkdir()
        (node / "name").write_text(f"{name}\n")
        (node / "index").write_text(f"{index}\n")
    monkeypatch.setattr(webcam, "VIDEO_DEVICE_DIRECTORY", tmp_path)
    assert webcam.list_webcams() == {10: "HD Webcam"}
