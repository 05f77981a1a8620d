"""The `doctor` command."""

import os
import sys
from collections.abc import Iterator
from ctypes.util import find_library
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from handcue.service.cli import options
from handcue.service.loading import Runtime, load_model
from handcue.streaming.core.errors import InputError
from handcue.streaming.inference.runtime import Device
from handcue.streaming.sources import open_source
from handcue.streaming.sources.camera import CameraSource
from handcue.streaming.sources.realsense import list_realsense_devices
from handcue.streaming.sources.webcam import is_mediapipe_installed, list_webcams

DEVICE_DIRECTORY = Path("/dev")


class Finding(NamedTuple):
    subject: str
    state: str
    fix: str = ""
    """Empty if nothing is wrong."""


def doctor(
    sources: Annotated[
        list[str] | None, typer.Argument(help="Check only these sources.", show_default="every connected camera")
    ] = None,
    device: options.Device = "cpu",
    runtime: options.Runtime = "onnx",
    hand_model: Annotated[
        Path | None, typer.Option(envvar="HANDCUE_HAND_MODEL", help="MediaPipe's hand_landmarker.task file.")
    ] = None,
) -> None:
    """Check the model runtime and permissions, and read a frame from each camera. Exit with 1 on any fault."""
    findings = [_check_runtime(device, runtime)]
    if sources:
        findings += [_check_source(source, hand_model) for source in sources]
    else:
        findings += [*_check_permissions(), *_check_cameras(hand_model)]
    for subject, state, fix in findings:
        typer.echo(f"FIX {subject}: {state}\n    {fix}" if fix else f"ok  {subject}: {state}")
    raise typer.Exit(any(finding.fix for finding in findings))


def _check_runtime(device: Device, runtime: Runtime) -> Finding:
    try:
        return Finding("provider", load_model("default", device, runtime).runtime.provider)
    except InputError as error:
        return Finding("provider", "cannot be loaded", str(error))


def _check_permissions() -> Iterator[Finding]:
    if sys.platform != "linux":
        return
    nodes = sorted(DEVICE_DIRECTORY.glob("video*"))
    if inaccessible_nodes := [str(node) for node in nodes if not os.access(node, os.R_OK | os.W_OK)]:
        fix = "Run `sudo usermod -aG video $USER` and log in again. A RealSense also needs librealsense's udev rules."
        yield Finding("permissions", f"cannot open {', '.join(inaccessible_nodes)}", fix)
    else:
        yield Finding("permissions", f"{len(nodes)} video devices, none inaccessible")


def _check_cameras(hand_model: Path | None) -> list[Finding]:
    """A missing library or extra is a fault only if no camera works without it."""
    cameras: list[Finding] = []
    missing_support: list[Finding] = []
    if not find_spec("pyrealsense2"):
        fix = "Run `pip install pyrealsense2`, or build it from librealsense where there is no wheel."
        missing_support.append(Finding("RealSense SDK", "not installed", fix))
    elif sys.platform == "linux" and not find_library("usb-1.0"):
        missing_support.append(Finding("RealSense SDK", "libusb is missing", "Run `sudo apt install libusb-1.0-0`."))
    else:
        cameras += _check_realsense_devices()
    for index, name in list_webcams().items():
        finding = _check_source(f"webcam:{index}", hand_model, name)
        (cameras if is_mediapipe_installed() else missing_support).append(finding)
    if any(not camera.fix for camera in cameras):
        return cameras + [Finding(subject, f"{state} (optional: {fix})") for subject, state, fix in missing_support]
    fix = "Connect a webcam or a D400-series camera. The RealSense SDK no longer supports the L515 or SR300."
    return missing_support + (cameras or [Finding("cameras", "none usable", fix)])


def _check_realsense_devices() -> Iterator[Finding]:
    try:
        devices = list_realsense_devices()
    except InputError as error:
        yield Finding("RealSense SDK", str(error), "Disconnect the camera and connect it again.")
        return
    for device in devices:
        source = f"realsense:{device.serial}".removesuffix(":")
        description = f"{device.name}, USB {device.usb_version or 'not used'}"
        if device.fault:
            yield Finding(source, description, f"The device cannot be used: {device.fault}.")
            continue
        finding = _check_source(source, None, description)
        if not finding.fix and device.usb_version.startswith("2"):
            finding = finding._replace(fix="USB 2 limits the image size and frame rate. Use a USB 3 port and cable.")
        yield finding


def _check_source(source: str, hand_model: Path | None, description: str = "") -> Finding:
    prefix = f"{description}, " if description else ""
    try:
        frames = open_source(source, hand_model=hand_model)
    except InputError as error:
        return Finding(source, f"{prefix}cannot be opened", str(error))
    try:
        frames.read_first_frame() if isinstance(frames, CameraSource) else next(iter(frames))
    except InputError as error:
        fix = "Stop any program that uses the camera, including `handcue serve`, or disconnect and connect it."
        return Finding(source, f"{prefix}delivers no frames: {error}", fix)
    return Finding(source, f"{prefix}delivers frames")
