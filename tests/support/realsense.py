"""Recordings written by the RealSense SDK."""

import time

import pytest

_DEPTH_UNIT_M = 0.00025


def require_realsense_sdk():
    """Return the `pyrealsense2` module, or skip the test."""
    return pytest.importorskip("pyrealsense2", reason="needs pyrealsense2 and libusb-1.0", exc_type=ImportError)


def write_db3(path, frames, compressed=False):
    """Record `frames` (depth in mm) from an SDK software device to `path`, in units of 0.25 mm. Return `path`."""
    rs, camera = require_realsense_sdk(), frames[0].camera
    intrinsics, stream, device = rs.intrinsics(), rs.video_stream(), rs.software_device()
    intrinsics.width, intrinsics.height = camera.width, camera.height
    intrinsics.fx, intrinsics.fy, intrinsics.ppx, intrinsics.ppy = camera.intrinsics
    intrinsics.model, intrinsics.coeffs = rs.distortion.inverse_brown_conrady, [0.01, 0.002, 0, 0, 0]
    stream.type, stream.fmt, stream.bpp, stream.fps = rs.stream.depth, rs.format.z16, 2, 30
    stream.width, stream.height, stream.index, stream.uid = camera.width, camera.height, 0, 0
    stream.intrinsics = intrinsics
    device.register_info(rs.camera_info.serial_number, "123")
    sensor = device.add_sensor("Stereo Module")
    profile = sensor.add_video_stream(stream).as_video_stream_profile()
    sensor.add_read_only_option(rs.option.depth_units, _DEPTH_UNIT_M)
    recorder = rs.recorder(str(path), device, compressed)
    sensor.open(profile)
    sensor.start(lambda _: None)
    images = [frame.depth * 4 for frame in frames]  # The SDK does not copy pixels, so they must outlive the recorder.
    for frame, image in zip(frames, images, strict=True):
        sdk_frame = rs.software_video_frame()
        sdk_frame.pixels, sdk_frame.stride, sdk_frame.bpp = image, 2 * camera.width, 2
        sdk_frame.profile, sdk_frame.depth_units = profile, _DEPTH_UNIT_M
        sdk_frame.timestamp, sdk_frame.frame_number = 5000 + 1000 * frame.time_s, frame.sequence + 1
        sdk_frame.domain = rs.timestamp_domain.hardware_clock
        sensor.on_video_frame(sdk_frame)
        time.sleep(1 / 30)  # Playback reproduces the wall-clock intervals of the recording.
    sensor.stop()
    sensor.close()
    del recorder
    return path
