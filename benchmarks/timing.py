"""Helpers of the benchmarks. With `--quick`, a benchmark only shows that it runs."""

import sys
import time
from collections.abc import Callable, Iterable

import numpy as np

from handcue.streaming import Camera
from handcue.streaming.sources.simulated import SimulatedSource

QUICK = "--quick" in sys.argv


def print_matrix_speed() -> int:
    """Print and return the float32 GFLOP/s of a matrix product, by which machines can be compared."""
    matrix = np.ones((1024, 1024), np.float32)
    matrix @ matrix
    start_s = time.process_time()
    for _ in range(20):
        matrix @ matrix
    speed = round(20 * 2 * 1024**3 / (time.process_time() - start_s) / 1e9)
    print(f"Matrix speed: {speed} GFLOP/s")
    return speed


def time_calls_ms(function: Callable, items: Iterable) -> np.ndarray:
    """Return the processor time of `function(item)` for each of `items`."""
    times_s = []
    for item in items:
        start_s = time.process_time()
        function(item)
        times_s.append(time.process_time() - start_s)
    return 1000 * np.array(times_s)


def simulate_recording(width: int = 640, height: int = 480, fps: float = 30) -> list:
    """Return the depth frames of about 20 s of gestures or, with `--quick`, of one gesture."""
    focal_px = 460 * height / 480
    intrinsics = focal_px, focal_px, width / 2, height / 2
    camera = Camera(width=width, height=height, intrinsics=intrinsics, depth_scale=0.001)
    gestures = ["tap"] if QUICK else ["swipe_right", "tap", "grab", "expand", "swipe_x", "shake"]
    return list(SimulatedSource(gestures, camera=camera, fps=fps, seed=7))
