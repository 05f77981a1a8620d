"""Measures `handcue recognize` on each file format, at one length and at ten times that length.

Usage: python benchmarks/files.py [--quick] [FORMAT ...]. It prints processor time and peak memory, and needs Unix.
"""

import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.io import savemat
from timing import QUICK

from handcue.streaming import Camera
from handcue.streaming.core.landmarks import project_joints
from handcue.streaming.core.layout_conversion import convert_joints
from handcue.streaming.core.layouts import LAYOUTS
from handcue.streaming.sources.simulated import SimulatedSource

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.frames import simulate_joint_swipe
from tests.support.recordings import BagWriter, encode_compressed_image, write_images

FPS = 30
DEPTH_DURATIONS_S, JOINT_DURATIONS_S = ((1,), (4,)) if QUICK else ((2, 20), (30, 300))
CAMERA = Camera(width=640, height=480, intrinsics=(460, 460, 320, 240), depth_scale=0.001)
DEPTH_OPTIONS = ["--intrinsics", ",".join(map(str, CAMERA.intrinsics)), "--fps", str(FPS)]
# Encoding is slower than reading, so a video repeats this many images.
IMAGE_COUNT = 10
# The peak memory of a process includes its parent's at the time of the fork, so a small process starts handcue.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "handcue.service.cli", *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""

type Writer = Callable[[Path, int], object]


@cache
def render_images() -> list[np.ndarray]:
    frames = iter(SimulatedSource(["tap"], camera=CAMERA, fps=FPS, seed=7))
    return [next(frames).depth for _ in range(IMAGE_COUNT)]


def stack_images(frame_count: int) -> np.ndarray:
    return np.resize(render_images(), (frame_count, CAMERA.height, CAMERA.width))


def write_sequence(path: Path, frame_count: int, name_template: str) -> None:
    names = [name_template.format(index=index, time_s=1_790_000_000 + index / FPS) for index in range(frame_count)]
    write_images(path, names[:IMAGE_COUNT], render_images())
    for index in range(IMAGE_COUNT, frame_count):
        (path / names[index]).hardlink_to(path / names[index % IMAGE_COUNT])


def write_tum_directory(path: Path, frame_count: int) -> None:
    write_sequence(path, frame_count, "depth/{time_s:.6f}.png")
    (path / "depth.txt").write_text("".join(f"{image.stem} depth/{image.name}\n" for image in path.glob("depth/*")))


def write_zip(path: Path, frame_count: int, write_directory: Writer) -> None:
    write_directory(path.with_name("content"), frame_count)
    shutil.make_archive(str(path.with_suffix("")), "zip", path.with_name("content"))


def write_bag(
    path: Path,
    frame_count: int,
    encoding: str = "16UC1",
    storage: str = "db3",
    compression: str | None = None,
    trailer: bytes = b"",
) -> None:
    with BagWriter(path, storage, compression) as bag:
        if ";" not in encoding:
            times_s = np.arange(frame_count) / FPS
            bag.write_depth("/depth", encoding, stack_images(frame_count), times_s, lambda data: data + trailer)
            return
        payloads = [np.frombuffer(encode_compressed_image(encoding, image), np.uint8) for image in render_images()]
        for index in range(frame_count):
            fields = encoding, payloads[index % IMAGE_COUNT]
            bag.write_message("/depth/compressedDepth", "sensor_msgs/msg/CompressedImage", index / FPS, *fields)


def repeat_joints_m(frame_count: int) -> np.ndarray:
    return np.resize([frame.joints_m for frame in simulate_joint_swipe(1)], (frame_count, 22, 3))


def write_table(path: Path, frame_count: int, row_per: str) -> None:
    joints_m, names = repeat_joints_m(frame_count), [f"{axis}{joint}" for joint in range(22) for axis in "xyz"]
    if row_per == "joint":
        header, keys = ["time", "joint", *"xyz"], np.indices((frame_count, 22)).reshape(2, -1).T / (FPS, 1)
    elif row_per == "hand":
        joints_m = np.stack([joints_m, np.add(joints_m, (0.5, 0, 0))], axis=1)
        header, keys = ["time", "hand", *names], np.indices((frame_count, 2)).reshape(2, -1).T / (FPS, 1)
    else:
        header, keys = ["time", *names], np.arange(frame_count)[:, None] / FPS
    np.savetxt(path, np.hstack([keys, joints_m.reshape(len(keys), -1)]), "%.7g", ",", header=",".join(header))


def write_landmarks(path: Path, frame_count: int) -> None:
    joints_m = convert_joints(repeat_joints_m(frame_count), LAYOUTS["shrec22"], LAYOUTS["mediapipe21"])
    landmarks = project_joints(joints_m, (640, 480))
    np.savez(path, landmarks=landmarks, image_size=(640, 480), timestamps=np.arange(frame_count) / FPS)


DEPTH_WRITERS: dict[str, Writer] = {
    "plain.npz": lambda path, frame_count: np.savez(path, depth=stack_images(frame_count)),
    "deflated.npz": lambda path, frame_count: np.savez_compressed(path, depth=stack_images(frame_count)),
    "depth.npy": lambda path, frame_count: np.save(path, stack_images(frame_count)),
    "depth.mat": lambda path, frame_count: savemat(path, {"depth": stack_images(frame_count).transpose(1, 2, 0)}),
    "png": partial(write_sequence, name_template="{index}.png"),
    "tiff": partial(write_sequence, name_template="{index}.tiff"),
    "npy-per-frame": partial(write_sequence, name_template="{index}.npy"),
    "tum": write_tum_directory,
    "png.zip": partial(write_zip, write_directory=partial(write_sequence, name_template="{index}.png")),
    "ros1.bag": write_bag,
    "realsense-2.49.bag": partial(write_bag, encoding="mono16", compression="LZ4", trailer=struct.pack("<f", 0.001)),
    "png-16UC1.bag": partial(write_bag, encoding="16UC1; compressedDepth png"),
    "png-32FC1.bag": partial(write_bag, encoding="32FC1; compressedDepth png"),
    "rvl.bag": partial(write_bag, encoding="16UC1; compressedDepth rvl"),
    "db3": write_bag,
    "zstd-db3": partial(write_bag, compression="MESSAGE"),
    "mcap": partial(write_bag, storage="mcap"),
    "db3.zip": partial(write_zip, write_directory=partial(write_bag, compression="MESSAGE")),
}
JOINT_WRITERS: dict[str, Writer] = {
    **{f"row-per-{row_per}.csv": partial(write_table, row_per=row_per) for row_per in ("frame", "hand", "joint")},
    "landmarks.npz": write_landmarks,
}


def measure_format(name: str) -> Iterator[str]:
    """Yield the processor time and peak memory for each duration."""
    is_depth = name in DEPTH_WRITERS
    options = DEPTH_OPTIONS if is_depth else ["--layout", "shrec22"] * name.endswith(".csv")
    if is_depth and "32FC1" not in name:
        options = [*options, "--depth-scale", "0.001"]
    for duration_s in DEPTH_DURATIONS_S if is_depth else JOINT_DURATIONS_S:
        with tempfile.TemporaryDirectory() as directory:
            (DEPTH_WRITERS | JOINT_WRITERS)[name](path := Path(directory, name), FPS * duration_s)
            output = subprocess.check_output([sys.executable, "-c", LAUNCHER, "recognize", path, *options], text=True)
        time_s, peak_mib = map(float, output.split())
        yield f"{duration_s:4} s: {time_s:5.2f} s, {peak_mib:4.0f} MiB"


if __name__ == "__main__":
    all_names = [*DEPTH_WRITERS, *JOINT_WRITERS][:: 6 if QUICK else 1]
    for format_name in [argument for argument in sys.argv[1:] if not argument.startswith("--")] or all_names:
        print(f"{format_name:<20}", *measure_format(format_name), sep="   ", flush=True)
