"""`train` and `evaluate` on a user's own recordings."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from handcue.models.data.track_extraction import extract_tracks
from handcue.streaming import Recognizer
from handcue.streaming.inference.bundle import Bundle
from tests.support.frames import simulate_frames, simulate_joint_swipe
from tests.support.messages import get_labels
from tests.support.processes import invoke_cli
from tests.support.takes import save_take, simulate_joint_circles


@pytest.fixture(scope="module")
def added_run(tmp_path_factory):
    """Adds `stir` to the bundle `skeleton`."""
    root = tmp_path_factory.mktemp("added")
    for seed in range(4):
        save_take(root, f"takes/stir/{'ab'[seed % 2]}--{seed}.npz", simulate_joint_circles(seed))
    save_take(root, "takes/none/a--1.npz", simulate_joint_swipe(0))
    arguments = ["train", "--data", root / "takes", "--out", root / "bundle", "--keep-labels", "--set", "epochs=2"]
    return {
        "arguments": arguments,
        "takes": root / "takes",
        "directory": root / "bundle",
        "stdout": invoke_cli(*arguments).stdout,
    }


@pytest.fixture(scope="module")
def depth_run(tmp_path_factory):
    """Trains all layers of `default` for two labels that need escaping, with no non-gesture recordings."""
    root = tmp_path_factory.mktemp("depth")
    for label, gesture in ("次へ", "swipe_right"), ("=$x^$", "tap"):
        for seed in range(3):
            save_take(root, f"takes/{label}/{seed}.npz", simulate_frames(gesture, seed=seed, fps=15, pause_s=0.5))
    result = invoke_cli("train", "--data", root / "takes", "--out", root / "bundle", "--set", "epochs=1")
    return {"takes": root / "takes", "directory": root / "bundle", "stdout": result.stdout}


def test_added_gesture_fires_beside_built_in_gestures(added_run):
    recognizer = Recognizer.load(added_run["directory"])
    recordings = simulate_joint_circles(9), simulate_joint_swipe(-1), simulate_joint_swipe(1)
    labels = [get_labels(recognizer.recognize(frames).events) for frames in recordings]
    assert labels == [["stir"], ["swipe_right"], ["swipe_left"]]


def test_report_has_events_and_stored_threshold_of_each_label(added_run):
    threshold = Bundle.open(added_run["directory"]).manifest.decoder.label_thresholds["stir"]
    assert "Held-out accuracy, on b: 100.0%" in added_run["stdout"]
    assert f"found 2 of 2, false 0, threshold {threshold}" in added_run["stdout"]
    assert "swipe_v, shake, stir." in added_run["stdout"]


def test_rerun_is_refused(added_run):
    assert "already holds a bundle" in invoke_cli(*added_run["arguments"]).stderr


def test_evaluate_labels_training_recordings(added_run):
    result = invoke_cli("evaluate", added_run["directory"], "--data", added_run["takes"], "--fold", "b", "--json")
    assert json.loads(result.stdout)["training_recordings"] == 2
    assert "trained on 2 of these 2 recordings" in result.stderr


def test_evaluate_scores_non_gesture_recordings_alone(tmp_path):
    save_take(tmp_path, "none/1.npz", simulate_joint_swipe(1))
    figures = json.loads(invoke_cli("evaluate", "skeleton", "--data", tmp_path, "--json").stdout)
    assert figures["false_per_minute"] == pytest.approx(60 / 3.5, rel=0.05)
    assert figures["labels"]["swipe_left"]["false_count"] == 1
    assert "training_recordings" not in figures


def test_evaluate_applies_zone(tmp_path):
    (track,) = extract_tracks(simulate_frames("tap"), Bundle.open("default").manifest.preprocessing)
    save_take(
        tmp_path, "tap/1.npz", [replace(frame, points_m=frame.points_m + np.float32([0, 0, 1.1])) for frame in track]
    )
    assert (
        json.loads(invoke_cli("evaluate", "default", "--data", tmp_path, "--range-m", "0.3,2.5", "--json").stdout)[
            "accuracy"
        ]
        == 1
    )


def test_depth_gestures_are_learned(depth_run):
    events = Recognizer.load(depth_run["directory"]).recognize(simulate_frames("tap", "swipe_right", seed=9)).events
    assert get_labels(events) == ["=$x^$", "次へ"]
    assert (depth_run["directory"] / "confusion.png").stat().st_size


def test_report_says_that_built_in_labels_are_dropped(depth_run):
    assert "Same-person accuracy: 100.0% of 2" in depth_run["stdout"]
    assert "does not have 14 labels of default. Give --keep-labels" in depth_run["stdout"]
    assert f"handcue serve --model {depth_run['directory']}" in depth_run["stdout"]


def test_predictions_file_has_each_clip_as_text(depth_run, tmp_path):
    invoke_cli(
        "evaluate", depth_run["directory"], "--data", depth_run["takes"], "--predictions", tmp_path / "clips.csv"
    )
    with (tmp_path / "clips.csv").open(encoding="utf-8") as file:
        rows = [(row["file"][-5:], row["label"], row["predicted_label"]) for row in csv.DictReader(file)]
    assert rows == [(f"{seed}.npz", label, label) for label in ("'=$x^$", "次へ") for seed in range(3)]
