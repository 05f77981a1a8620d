"""Files that handcue 0.1.0 saved keep opening. The expected values are those that 0.1.0 gave."""

import json
import shutil
import statistics
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from handcue.service.loading import load_model
from handcue.streaming import LAYOUTS, PointsFrame, Recognizer, open_source, save_recording
from tests.support.messages import get_labels
from tests.support.processes import invoke_cli

RELEASE_DIRECTORY = Path(__file__).parent / "v0.1.0"
FIRST_ROWS_M = np.arange(66).reshape(22, 3) / 1000 + (0, 0, 0.5)

parametrize_suffix = pytest.mark.parametrize("suffix", [".npz", "-killed.npz.part"])


def read_recording(name):
    frames = list(open_source(RELEASE_DIRECTORY / name))
    assert [frame.time_s - frames[0].time_s for frame in frames] == pytest.approx([0, 1 / 30, 2 / 30])
    return frames


def read_swipe(kind):
    frames = list(open_source(RELEASE_DIRECTORY / "swipe.npz"))
    if kind == "joints":
        return frames
    clouds_m = [np.concatenate([frame.joints_m + offset_m for offset_m in (0, 0.004, -0.004)]) for frame in frames]
    return [PointsFrame(cloud_m, frame.time_s, frame.sequence) for cloud_m, frame in zip(clouds_m, frames, strict=True)]


@parametrize_suffix
def test_depth_recording_opens_with_its_pixels_and_camera(suffix):
    frames = read_recording(f"depth{suffix}")
    camera = frames[0].camera
    assert np.array_equal(
        [frame.depth for frame in frames], [1000 + np.arange(768).reshape(24, 32) + i for i in range(3)]
    )
    assert (camera.intrinsics, camera.depth_scale, camera.mirrored) == ((23, 24, 16, 12), 0.0005, True)
    assert (camera.distortion.model, camera.distortion.coefficients) == ("brown_conrady", (0.1, 0.01, 0, 0, 0))


@parametrize_suffix
def test_points_recording_opens_with_its_points(suffix):
    frames = read_recording(f"points{suffix}")
    assert np.allclose([frame.points_m for frame in frames], [FIRST_ROWS_M + index / 100 for index in range(3)])


@parametrize_suffix
def test_joints_recording_opens_with_its_joints_and_layout(suffix):
    frames = read_recording(f"joints{suffix}")
    assert np.allclose([frame.joints_m for frame in frames], [FIRST_ROWS_M + index / 100 for index in range(3)])
    assert frames[0].layout == LAYOUTS["shrec22"]


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
@pytest.mark.parametrize(("kind", "expected_confidence"), [("points", 0.8995), ("joints", 0.9453)])
def test_bundle_gives_released_clip_prediction(kind, expected_confidence, runtime):
    clip = load_model(str(RELEASE_DIRECTORY / f"{kind}-bundle"), runtime=runtime).recognize(read_swipe(kind)).clip
    assert (clip.label, clip.confidence) == ("left", pytest.approx(expected_confidence, abs=0.002))


def test_bundle_gives_released_gesture():
    result = invoke_cli(
        "recognize", RELEASE_DIRECTORY / "swipe.npz", "--model", RELEASE_DIRECTORY / "joints-bundle", "--json"
    )
    assert get_labels(result.stdout.splitlines()) == ["left"]


def test_gesture_is_added_to_bundle_through_its_rehearsal_file(tmp_path):
    swipe = read_swipe("joints")
    (tmp_path / "data/lift").mkdir(parents=True)
    for index in range(3):
        heights_m = np.interp(np.arange(len(swipe)), (25, 45, 65), (0, 0.2 + index / 100, 0))
        frames = [
            replace(frame, joints_m=swipe[0].joints_m - (0, height_m, 0))
            for frame, height_m in zip(swipe, heights_m, strict=True)
        ]
        save_recording(tmp_path / f"data/lift/{index}.npz", frames)
    result = invoke_cli(
        *("train", "--data", tmp_path / "data", "--out", tmp_path / "bundle"),
        *(
            "--init",
            RELEASE_DIRECTORY / "joints-bundle",
            "--keep-labels",
            "--set",
            "epochs=1",
            "--set",
            "epoch_streams=32",
        ),
    )
    assert result.exit_code == 0, result.stderr
    recognizer = Recognizer.load(tmp_path / "bundle")
    assert recognizer.manifest.labels == ("left", "right", "lift")
    assert recognizer.recognize(swipe).clip.label == "left"


def test_reproduce_reports_runs_of_result_file_without_changing_it(tmp_path):
    path = shutil.copy(RELEASE_DIRECTORY / "results.json", tmp_path)
    result = invoke_cli(
        *("reproduce", "--dataset", "shrec17", "--data", tmp_path, "--recipe", "pose-reduced"),
        *("--architecture", "deformable-pose-traversal", "--seeds", 3, "--disturb", "--out", path),
    )
    released_text = (RELEASE_DIRECTORY / "results.json").read_text()
    mean_accuracy = statistics.mean(run["accuracy"] for run in json.loads(released_text)["runs"])
    assert f"{mean_accuracy:.1%}" in result.stdout, result.stderr
    assert Path(path).read_text() == released_text
