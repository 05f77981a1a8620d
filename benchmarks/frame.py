"""Times steps, frames and training in process, beside the paper's literal equations: python benchmarks/frame.py"""

import json
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from literal import create_literal_network
from timing import QUICK, print_matrix_speed, simulate_recording, time_calls_ms

from handcue.models.data.samples import DatasetSplit
from handcue.models.datasets.shrec17 import LABEL_SCHEMA
from handcue.models.export.bundle_export import export_bundle
from handcue.models.networks.gesture_network import GestureNetwork
from handcue.models.training.job import TrainingJob
from handcue.models.training.pipeline import create_manifest
from handcue.models.training.recipe import load_recipe
from handcue.streaming import JointsFrame, Recognizer
from handcue.streaming.inference.bundle import ONNX_STEP, list_shipped_bundles
from handcue.streaming.inference.onnx_runtime import create_session_options, onnxruntime
from handcue.streaming.inference.runtime import StepInput

# An hour at 15 steps a second.
STEP_COUNT = 200 if QUICK else 54_000
WINDOW_LENGTH = 32


def time_steps_ms(recognizer: Recognizer, step_count: int) -> np.ndarray:
    clouds = np.random.default_rng(0).normal(0, 0.04, (64, recognizer.manifest.preprocessing.points, 3)).astype("f")
    motion, state = np.array([0.1, 0, 0, 1 / 15], "f"), recognizer.runtime.initial_state()

    def run_step(index: int) -> None:
        nonlocal state
        ((_, state),) = recognizer.runtime([StepInput(clouds[index % len(clouds)], motion, state)])

    return time_calls_ms(run_step, range(step_count))


def profile_operators(directory: Path) -> str:
    """Return each operator type's share of a step, from ONNX Runtime's profiler."""
    options = create_session_options(batch=1)
    options.enable_profiling, options.profile_file_prefix = True, str(directory / "run")
    session = onnxruntime.InferenceSession(directory / ONNX_STEP, options, providers=["CPUExecutionProvider"])
    feed = {
        item.name: np.random.default_rng(0).normal(0, 0.04, item.shape).astype("f") for item in session.get_inputs()
    }
    for _ in range(2 if QUICK else 100):
        session.run(None, feed)
    totals = Counter()
    for event in json.loads(Path(session.end_profiling()).read_text()):
        if event["name"].endswith("_kernel_time"):
            totals[event["args"]["op_name"]] += event["dur"]
    return ", ".join(f"{name} {total / totals.total():.0%}" for name, total in totals.most_common(10))


def time_training_ms(network: GestureNetwork) -> np.ndarray:
    """Time the forward and backward pass on one clip."""
    network.train()
    return time_calls_ms(lambda _: network(*clip, network.initial_state(1))[0].classes.sum().backward(), repeats)


def measure_frame_rate(recognizer: Recognizer, frames: list, threads: int) -> float:
    start, streams = time.perf_counter(), 2 if QUICK else 16
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(recognizer.recognize, [frames] * streams))
    return streams * len(frames) / (time.perf_counter() - start)


def print_row(name: str, times_ms: np.ndarray, baseline_ms: np.ndarray) -> None:
    median, ratio = np.median(times_ms), np.median(baseline_ms) / np.median(times_ms)
    print(f"{name:<46} {median:9.3f} {times_ms.mean():9.3f} {np.percentile(times_ms, 99):9.3f} {ratio:9.1f}")


torch.set_num_threads(1)
torch.manual_seed(0)
print_matrix_speed()
print(f"{'ms':<46} {'median':>9} {'mean':>9} {'p99':>9} {'x faster':>9}")
recipe, repeats = load_recipe("paper-size"), range(1 if QUICK else 7)
paper = GestureNetwork(recipe.architecture, 28).eval()
baseline = create_literal_network(paper)
clip = torch.randn(1, WINDOW_LENGTH, recipe.architecture.points, 3) * 0.04, torch.rand(1, WINDOW_LENGTH, 4) * 0.2
with torch.no_grad():
    window_ms = time_calls_ms(lambda _: baseline(*clip, paper.initial_state(1)), repeats)
    torch.testing.assert_close(*(net(*clip, paper.initial_state(1))[0] for net in (paper, baseline)), atol=1e-3, rtol=0)
print_row(f"literal, paper size: {WINDOW_LENGTH}-frame window", window_ms, window_ms)
with tempfile.TemporaryDirectory() as directory:
    export_bundle(
        paper,
        create_manifest(paper, TrainingJob(recipe, LABEL_SCHEMA, DatasetSplit(), DatasetSplit())),
        Path(directory),
    )
    print_row("paper size: step", time_steps_ms(Recognizer.load(directory), STEP_COUNT // 50), window_ms)
    print("  of which", profile_operators(Path(directory)))

recordings = {
    f"{width}x{height}": simulate_recording(width, height, fps=15) for width, height in ((640, 480), (1280, 720))
}
for name in list_shipped_bundles():
    recognizer = Recognizer.load(name)
    recognizer.warm_up()
    times_ms = time_steps_ms(recognizer, STEP_COUNT)
    print_row(f"{name}: step, first {STEP_COUNT // 10}", times_ms[: STEP_COUNT // 10], window_ms)
    print_row(f"{name}: step, last {STEP_COUNT // 10} of {STEP_COUNT}", times_ms[-STEP_COUNT // 10 :], window_ms)
    joints = np.random.default_rng(0).normal(0, 0.03, (300, recognizer.manifest.preprocessing.points, 3))
    joint_recordings = {"joints": [JointsFrame(joints_m, index / 15) for index, joints_m in enumerate(joints)]}
    for size, frames in (joint_recordings if recognizer.info.kind == "joints" else recordings).items():
        times_ms = np.concatenate([time_calls_ms(recognizer.open_stream().push, frames) for _ in repeats])
        print_row(f"{name}: stepped {size} frame, to events", times_ms, window_ms)

literal_ms = time_training_ms(baseline)
print_row("literal, paper size: training, one clip", literal_ms, literal_ms)
print_row("paper size: training, one clip", time_training_ms(paper), literal_ms)
one_thread, two_threads = (measure_frame_rate(Recognizer.load(), recordings["640x480"], threads) for threads in (1, 2))
print(f"default: {one_thread:.0f} stepped fps on one thread, {two_threads:.0f} on two: {two_threads / one_thread:.2f}x")
