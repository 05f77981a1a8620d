"""The source `realsense` on the real SDK, with recordings and software devices in place of a camera."""

from contextlib import closing
from io import BytesIO
from itertools import islice
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest

from handcue.streaming import InputError, open_source
from tests.support.data import require_real_data
from tests.support.realsense import require_realsense_sdk

rs = require_realsense_sdk()

from handcue.streaming.sources import realsense_worker  # noqa: E402


def create_software_device(serial, modes=((848, 480, 30),)):
    """Return a device and its sensor, with a depth profile for each (width, height, fps) of `modes`."""
    device = rs.software_device()
    device.register_info(rs.camera_info.serial_number, serial)
    sensor = device.add_sensor("Stereo Module")
    for index, mode in enumerate(modes):
        stream = rs.video_stream()
        stream.type, stream.fmt, stream.bpp, stream.uid = rs.stream.depth, rs.format.z16, 2, index
        stream.width, stream.height, stream.fps = mode
        sensor.add_video_stream(stream)
    return device, sensor


class DeviceList(list):
    """Like the SDK's list, which constructs a device on indexing and raises if that fails."""

    def __getitem__(self, index):
        if isinstance(item := super().__getitem__(index), Exception):
            raise item
        return item


@pytest.fixture
def context():
    recovery_device = SimpleNamespace(supports=lambda _: False, is_in_recovery_mode=lambda: True)
    devices = [create_software_device("1", modes=())[0], create_software_device("2")[0], create_software_device("3")[0]]
    return SimpleNamespace(query_devices=lambda: DeviceList([RuntimeError("USB error"), recovery_device, *devices]))


def test_sdk_playback_equals_the_file_reader(db3):
    expected_frames = {round(frame.time_s, 4): frame for frame in open_source(db3)}
    with closing(iter(open_source(f"realsense:{db3}"))) as frames:
        for frame in islice(frames, 10):
            expected = expected_frames[round(frame.time_s, 4)]
            assert np.array_equal(frame.depth, expected.depth)
            assert (frame.camera.intrinsics, frame.camera.depth_scale) == (expected.camera.intrinsics, 0.00025)
            assert frame.camera.distortion.coefficients == pytest.approx(expected.camera.distortion.coefficients)


def test_sdk_playback_of_a_real_bag_equals_the_file_reader():
    path = require_real_data("single_depth_color_640x480.bag")
    frame = open_source(f"realsense:{path}").read_first_frame()
    (expected,) = [item for item in open_source(path) if np.array_equal(item.depth, frame.depth)]
    assert frame.time_s == pytest.approx(expected.time_s, abs=1e-3)
    assert frame.camera.intrinsics == expected.camera.intrinsics
    assert frame.camera.depth_scale == expected.camera.depth_scale


def test_missing_sdk_raises_without_retrying(tmp_path, monkeypatch):
    (tmp_path / "pyrealsense2.py").write_text("raise ImportError('libusb-1.0.so.0: cannot open')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(InputError, match=r"libusb.*handcue doctor"):
        next(iter(open_source("realsense:42")))


def test_missing_recording_is_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        open_source(f"realsense:{tmp_path}/missing.db3")


def test_each_faulty_device_is_listed_with_its_cause(context):
    faults = [description.fault for description, _ in realsense_worker.enumerate_devices(context)]
    assert faults[0] == "USB error"
    assert "recovery mode" in faults[1]
    assert faults[2:] == ["it has no depth stream", "", ""]


@pytest.mark.parametrize(("serial", "expected_serial"), [("", "2"), ("3", "3")])
def test_faulty_devices_do_not_hide_usable_ones(context, serial, expected_serial):
    device = realsense_worker.wait_for_device(context, serial, Event())
    assert device.get_info(rs.camera_info.serial_number) == expected_serial


@pytest.mark.parametrize(
    ("modes", "expected_mode"),
    [
        ([(1280, 720, 30), (848, 480, 90), (848, 480, 30), (640, 480, 30)], (848, 480, 30)),
        ([(848, 480, 10), (640, 480, 15), (480, 270, 30)], (640, 480, 15)),
    ],
)
def test_profile_selection_prefers_848x480_at_a_usable_rate(modes, expected_mode):
    device, _ = create_software_device("1", modes)
    _, profile = realsense_worker.select_depth_profile(device)
    assert (profile.width(), profile.height(), profile.fps()) == expected_mode


def test_global_time_is_disabled_while_streaming():
    device, software_sensor = create_software_device("1")
    option_range = rs.option_range()
    option_range.min, option_range.max, option_range.step, option_range.default = 0, 1, 1, 1
    software_sensor.add_option(rs.option.global_time_enabled, option_range)
    sensor, profile = realsense_worker.select_depth_profile(device)
    assert sensor.get_option(rs.option.global_time_enabled) == 1
    with realsense_worker.start_streaming(sensor, profile):
        assert sensor.get_option(rs.option.global_time_enabled) == 0


def test_sensor_is_closed_after_streaming():
    device, _ = create_software_device("1")
    sensor, profile = realsense_worker.select_depth_profile(device)
    with realsense_worker.start_streaming(sensor, profile):
        assert len(sensor.get_active_streams()) == 1
    assert sensor.get_active_streams() == []


@pytest.mark.parametrize("reset_device", [False, True])
def test_hardware_reset_is_called_only_on_request(db3, monkeypatch, reset_device):
    reset_devices, stop_event = [], Event()
    monkeypatch.setattr(rs.device, "hardware_reset", lambda device: reset_devices.append(device))
    stop_event.set()
    realsense_worker.write_depth_frames(BytesIO(), stop_event, recording=str(db3), reset_device=reset_device)
    assert len(reset_devices) == reset_device
