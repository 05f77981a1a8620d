"""The worker process of the source `realsense`, and the only module that calls the RealSense SDK."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Event
from typing import IO, Any

import numpy as np

from handcue.streaming.core.distortion import Distortion
from handcue.streaming.core.frames import MAX_SIDE_PX, Camera, DepthFrame
from handcue.streaming.formats.frame_log import write_frames
from handcue.streaming.sources.realsense import DEVICE_LIST, RealSenseDevice
from handcue.streaming.sources.worker_process import FailureKind, WorkerError, require_library, run_worker

with require_library("the RealSense SDK", "Run `handcue doctor` for the fix"):
    import pyrealsense2 as rs

CONNECT_TIMEOUT_S = 10.0
CONNECT_POLL_INTERVAL_S = 0.5
FIRST_FRAME_TIMEOUT_S = 5.0
FRAME_POLL_INTERVAL_MS = 100
RESET_DURATION_S = 2.0
"""Time for a device to leave the bus after `hardware_reset`, so that its stale entry is not opened."""


def write_device_list(output: IO[bytes], _: Event) -> None:
    output.write(DEVICE_LIST.dump_json([description for description, _ in enumerate_devices(rs.context())]))


def write_depth_frames(
    output: IO[bytes], stop_event: Event, *, serial: str = "", recording: str = "", reset_device: bool = False
) -> None:
    context = rs.context()
    playback_device = context.load_device(recording) if recording else None
    if reset_device:
        (playback_device or wait_for_device(context, serial, stop_event)).hardware_reset()
        stop_event.wait(RESET_DURATION_S)
    sensor, profile = select_depth_profile(playback_device or wait_for_device(context, serial, stop_event))
    with start_streaming(sensor, profile) as queue:
        write_frames(output, _read_depth_frames(queue, profile.get_intrinsics(), stop_event))


def enumerate_devices(context: Any) -> Iterator[tuple[RealSenseDevice, Any]]:
    """Yield each device with its description. A device that cannot stream depth is None, and has a `fault`."""
    devices = context.query_devices()
    fields = {
        "name": rs.camera_info.name,
        "serial": rs.camera_info.serial_number,
        "usb_version": rs.camera_info.usb_type_descriptor,
    }
    for index in range(len(devices)):
        values = {}
        try:
            device = devices[index]  # Constructs the device, which can fail for this one alone.
            values = {name: device.get_info(field) for name, field in fields.items() if device.supports(field)}
            if device.is_in_recovery_mode():
                raise WorkerError("it is in recovery mode, and needs its firmware reinstalled with rs-fw-update")
            select_depth_profile(device)
        except (RuntimeError, WorkerError) as error:
            yield RealSenseDevice(**values, fault=str(error)), None
        else:
            yield RealSenseDevice(**values), device


def wait_for_device(context: Any, serial: str, stop_event: Event) -> Any:
    """Return the usable device with `serial`, or the first usable one if `serial` is empty."""
    deadline_s = time.monotonic() + CONNECT_TIMEOUT_S
    while True:
        faults = ""
        for description, device in enumerate_devices(context):
            if device is None:
                faults += f"; skipped {description.name}: {description.fault}"
            elif serial in ("", description.serial):
                return device
        if stop_event.wait(CONNECT_POLL_INTERVAL_S) or time.monotonic() > deadline_s:
            raise WorkerError(f"no usable camera {'with this serial number ' if serial else ''}is connected{faults}")


def select_depth_profile(device: Any) -> tuple[Any, Any]:
    """Return the sensor and the profile of the device's best Z16 depth stream."""
    candidates = [
        (sensor, profile.as_video_stream_profile())
        for sensor in device.query_sensors()
        for profile in sensor.get_stream_profiles()
        if profile.stream_type() == rs.stream.depth and profile.format() == rs.format.z16
    ]
    if not candidates:
        raise WorkerError("it has no depth stream")
    return min(candidates, key=lambda candidate: _compute_profile_cost(candidate[1]))


@contextmanager
def start_streaming(sensor: Any, profile: Any) -> Iterator[Any]:
    """Yield the sensor's frame queue. A sensor that is not stopped and closed may not stream again until a reset."""
    # Global time is fitted to the host's wall clock, so a step of that clock would distort the timestamps.
    option = rs.option.global_time_enabled
    if sensor.supports(option) and not sensor.is_option_read_only(option):
        sensor.set_option(option, 0)
    queue = rs.frame_queue(4)
    with ExitStack() as cleanup:
        sensor.open(profile)
        cleanup.callback(sensor.close)
        sensor.start(queue)
        cleanup.callback(sensor.stop)
        yield queue


def _read_depth_frames(queue: Any, intrinsics: Any, stop_event: Event) -> Iterator[DepthFrame]:
    """Raise if no first frame arrives. The parent detects a later stall."""
    deadline_s, camera = time.monotonic() + FIRST_FRAME_TIMEOUT_S, None
    while not stop_event.is_set():
        has_frame, frame = queue.try_wait_for_frame(FRAME_POLL_INTERVAL_MS)
        if not has_frame:
            if camera is None and time.monotonic() > deadline_s:
                raise WorkerError(f"no frame arrived within {FIRST_FRAME_TIMEOUT_S:g} s", FailureKind.STALLED)
            continue
        camera = Camera(
            width=intrinsics.width,
            height=intrinsics.height,
            intrinsics=(intrinsics.fx, intrinsics.fy, intrinsics.ppx, intrinsics.ppy),
            # The sensor's depth_units option can read 0 before streaming starts.
            depth_scale=round(frame.as_depth_frame().get_units(), 9),
            depth_scale_verified=True,
            distortion=Distortion.from_name(intrinsics.model.name, intrinsics.coeffs),
        )
        # Copy the pixels: a view would hold one of the 16 frames in the SDK's pool.
        yield DepthFrame(np.array(frame.get_data()), camera, frame.get_timestamp() / 1000, frame.get_frame_number())


def _compute_profile_cost(profile: Any) -> tuple[bool, int, int]:
    """Order profiles by: at least 15 fps, then size nearest to the D400's native 848x480, then rate nearest to 30."""
    is_unusable = profile.fps() < 15 or profile.width() > MAX_SIDE_PX
    return is_unusable, 2 * abs(profile.height() - 480) + abs(profile.width() - 848), abs(profile.fps() - 30)


if __name__ == "__main__":
    run_worker(write_device_list, write_depth_frames)
