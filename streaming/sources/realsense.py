"""The source `realsense`. The SDK runs only in `realsense_worker`, because its calls can block indefinitely."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from handcue.streaming.core.errors import InputError
from handcue.streaming.sources.base import SourceOptions
from handcue.streaming.sources.camera import START_TIMEOUT_S, CameraSource
from handcue.streaming.sources.worker_process import WorkerProcess

WORKER_MODULE = "handcue.streaming.sources.realsense_worker"
RECORDING_SUFFIXES = (".bag", ".db3")


class RealSenseDevice(BaseModel, frozen=True):
    name: str = "RealSense device"
    serial: str = ""
    usb_version: str = ""
    fault: str = ""
    """Why the device cannot stream depth. Empty for a usable device."""


DEVICE_LIST = TypeAdapter(list[RealSenseDevice])


@dataclass(frozen=True)
class RealSenseSource(CameraSource):
    """`address` is a serial number, a recording for the SDK to play as a device, or empty for the first camera."""

    address: str = ""

    # The device counts microseconds in 32 bits.
    clock_period_s = 2**32 / 1e6

    def __post_init__(self) -> None:
        if self._is_playback and not Path(self.address).is_file():
            raise InputError(f"Cannot open {self}: the file does not exist.")

    def __str__(self) -> str:
        return f"realsense:{self.address}".removesuffix(":")

    def start_worker(self, *, reset_device: bool) -> WorkerProcess:
        selection = {"recording" if self._is_playback else "serial": self.address}
        return WorkerProcess(WORKER_MODULE, "write_depth_frames", reset_device=reset_device, **selection)

    @property
    def _is_playback(self) -> bool:
        return self.address.lower().endswith(RECORDING_SUFFIXES)


def open_realsense(address: str, _: SourceOptions) -> RealSenseSource:
    return RealSenseSource(address)


def list_realsense_devices() -> list[RealSenseDevice]:
    """Return every connected device, faulty ones included. Raise `WorkerError` if the SDK fails."""
    with WorkerProcess(WORKER_MODULE, "write_device_list") as worker:
        worker.check_exit_status(START_TIMEOUT_S)
        return DEVICE_LIST.validate_json(worker.output.read())
