import pytest

from handcue.service.cli import doctor
from handcue.streaming.sources.realsense import RealSenseDevice, list_realsense_devices
from tests.support.processes import invoke_cli
from tests.support.realsense import require_realsense_sdk
from tests.support.webcam import require_hand_model


@pytest.fixture
def connect_cameras(monkeypatch, tmp_path):
    """Replace the machine's cameras. A RealSense whose serial is a recording is played by the SDK."""
    require_realsense_sdk()

    def connect(*realsense_devices, webcams=None):
        monkeypatch.setattr(doctor, "DEVICE_DIRECTORY", tmp_path)
        monkeypatch.setattr(doctor, "list_realsense_devices", lambda: realsense_devices)
        monkeypatch.setattr(doctor, "list_webcams", lambda: webcams or {})

    return connect


def test_sdk_lists_devices_in_its_worker():
    require_realsense_sdk()
    assert all(device.serial or device.fault for device in list_realsense_devices())


def test_no_camera_is_a_fault(connect_cameras):
    connect_cameras()
    result = invoke_cli("doctor")
    assert result.exit_code == 1
    assert "ok  provider: CPUExecutionProvider" in result.stdout
    assert "FIX cameras: none usable\n    Connect a webcam" in result.stdout


def test_streaming_camera_passes_without_the_webcam_extra(connect_cameras, db3, monkeypatch):
    connect_cameras(RealSenseDevice(name="D435", serial=str(db3), usb_version="3.2"), webcams={0: "HD Webcam"})
    monkeypatch.setattr(doctor, "is_mediapipe_installed", lambda: False)
    monkeypatch.setattr("handcue.streaming.sources.webcam.is_mediapipe_installed", lambda: False)
    result = invoke_cli("doctor")
    assert result.exit_code == 0
    assert "D435, USB 3.2, delivers frames" in result.stdout
    assert "ok  webcam:0: HD Webcam, cannot be opened (optional: " in result.stdout


def test_usb_2_and_a_faulty_device_are_both_reported(connect_cameras, db3):
    connect_cameras(RealSenseDevice(fault="USB error"), RealSenseDevice(serial=str(db3), usb_version="2.1"))
    result = invoke_cli("doctor")
    assert result.exit_code == 1
    assert "cannot be used: USB error" in result.stdout
    assert "Use a USB 3 port" in result.stdout


def test_listed_camera_that_cannot_stream_is_a_fault(connect_cameras, tmp_path):
    (path := tmp_path / "damaged.db3").write_text("damaged")
    connect_cameras(RealSenseDevice(name="D435", serial=str(path), usb_version="3.2"))
    result = invoke_cli("doctor")
    assert result.exit_code == 1
    assert "D435, USB 3.2, delivers no frames" in result.stdout


def test_listed_webcam_is_opened(connect_cameras):
    connect_cameras(webcams={63: "HD Webcam"})
    result = invoke_cli("doctor", "--hand-model", require_hand_model())
    assert "FIX webcam:63: HD Webcam, delivers no frames: the camera is not connected" in result.stdout


def test_source_argument_is_checked_alone():
    result = invoke_cli("doctor", "simulated")
    assert (result.exit_code, result.stdout.splitlines()[1:]) == (0, ["ok  simulated: delivers frames"])
