"""`train --dataset`, on a toy dataset. Two runs are shared by all tests."""

import json
import shlex
import signal
import subprocess

import numpy as np
import pytest
import torch

from handcue.models.networks.loading import load_network
from handcue.models.training.checkpoints import load_checkpoint, load_network_weights
from handcue.streaming import InputError, Recognizer
from handcue.streaming.inference.bundle import Bundle
from tests.support.frames import simulate_frames
from tests.support.processes import invoke_cli, run_cli, start_cli, wait_until

RECIPE = """
epochs = 24
batch = 1
dropout = 0
learning_rate = 0.02
[architecture]
points = 16
shape_points = 8
lstm_points = 4
width = 16
frame_width = 24
"""
CLIP_CHANGES = (
    "epochs=20 learning_rate=0.02 batch=8 architecture.points=16 architecture.width=8 architecture.clip_frames=4"
)


@pytest.fixture(scope="module")
def data_arguments(toy_shrec):
    return ["--dataset", "shrec17", "--data", toy_shrec]


@pytest.fixture(scope="module")
def stream_run(data_arguments, tmp_path_factory):
    """A run that was interrupted by Ctrl+C and resumed."""
    root = tmp_path_factory.mktemp("stream_run")
    (root / "recipe.toml").write_text(RECIPE)
    arguments = ["train", *data_arguments, "--recipe", root / "recipe.toml", "--out", root / "bundle"]
    with start_cli(*arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        wait_until(lambda: (root / "bundle/last.ckpt").exists() or process.poll() is not None, 200)
        process.send_signal(signal.SIGINT)
        interruption = process.stderr.read(), process.wait()
    return {
        "arguments": arguments,
        "directory": root / "bundle",
        "interruption": interruption,
        "result": invoke_cli(*arguments),
    }


@pytest.fixture(scope="module")
def clip_run(data_arguments, tmp_path_factory):
    """A paper's model, trained by two processes."""
    directory = tmp_path_factory.mktemp("clip_run")
    changes = [argument for change in CLIP_CHANGES.split() for argument in ("--set", change)]
    devices = ["--devices", 2, "--device", "cpu"]
    result = run_cli(
        "train", *data_arguments, "--recipe", "paper-reduced", *changes, *devices, "--out", directory, check=True
    )
    return {"directory": directory, "stdout": result.stdout}


def test_interrupt_explains_how_to_resume(stream_run):
    stderr, exit_code = stream_run["interruption"]
    assert "Run the same command to resume" in stderr
    assert exit_code == 130


def test_resumed_run_writes_all_files(stream_run):
    assert "Resuming" in stream_run["result"].stderr
    expected = {
        "manifest.json",
        "step.onnx",
        "step.pt2",
        "weights.npz",
        "rehearsal.npz",
        "metrics.csv",
        "curves.png",
        "best.ckpt",
    }
    assert expected <= {path.name for path in stream_run["directory"].iterdir()}


def test_trained_bundle_classifies_test_clips(stream_run, data_arguments):
    figures = json.loads(invoke_cli("evaluate", stream_run["directory"], *data_arguments, "--json").stdout)
    assert (figures["clips"], figures["accuracy"]) == (8, 1)
    assert Bundle.open(stream_run["directory"]).manifest.scores["validation"].accuracy == 1


def test_trained_bundle_runs_on_depth_frames(stream_run):
    assert (
        Recognizer.load(stream_run["directory"]).recognize(simulate_frames("swipe_left")).clip.label.startswith("swipe")
    )


def test_rerun_of_finished_run_is_refused(stream_run):
    manifest_path = stream_run["directory"] / "manifest.json"
    modification_time = manifest_path.stat().st_mtime_ns
    result = invoke_cli(*stream_run["arguments"])
    assert "already holds a bundle" in result.stderr
    assert "--set epochs=48" in result.stderr
    assert manifest_path.stat().st_mtime_ns == modification_time


def test_extension_with_other_recipe_names_field(stream_run):
    result = invoke_cli(*stream_run["arguments"], "--set", "epochs=25", "--set", "dropout=0.5")
    assert "recipe.dropout was 0.0 and is now 0.5" in result.stderr


def test_init_with_other_architecture_is_refused(stream_run, tmp_path):
    result = invoke_cli(*stream_run["arguments"], "--out", tmp_path, "--init", "default")
    assert "another architecture" in result.stderr


def test_init_starts_from_bundle_weights(stream_run, tmp_path, monkeypatch):
    monkeypatch.setattr("handcue.models.training.pipeline.fit_feature_replay", lambda *_: None)
    monkeypatch.setattr("handcue.models.training.pipeline.finish_bundle", lambda *_: Bundle.open("pss"))
    changes = ["--set", "epochs=1", "--set", "learning_rate=1e-9"]
    invoke_cli(*stream_run["arguments"], "--out", tmp_path, "--init", stream_run["directory"], *changes)
    expected = load_network(Bundle.open(stream_run["directory"])).head.weight.detach()
    np.testing.assert_allclose(load_network_weights(tmp_path / "last.ckpt")["head.weight"], expected, atol=1e-6)


@pytest.mark.parametrize("option", [["--mirrored"], ["--rotate", 90], ["--range-m", "0.3,2.5"], ["--keep-labels"]])
def test_dataset_rejects_options_of_custom_recordings(data_arguments, tmp_path, option):
    assert (
        f"{option[0]}: only for your own recordings"
        in invoke_cli("train", *data_arguments, "--out", tmp_path, *option).stderr
    )


def test_two_processes_share_each_batch(clip_run):
    # 24 clips in batches of 8 make 3 steps per epoch, and each step advances two optimizers.
    assert load_checkpoint(clip_run["directory"] / "last.ckpt")["global_step"] == 20 * 3 * 2
    assert clip_run["stdout"].count("Wrote the bundle") == 1


def test_printed_evaluate_command_runs(clip_run):
    _, *arguments = shlex.split(clip_run["stdout"].partition("Score it with: ")[2].splitlines()[0])
    assert json.loads(invoke_cli(*arguments, "--json").stdout)["accuracy"] == 1


def test_clip_model_is_not_served(clip_run):
    with pytest.raises(InputError, match="looks ahead"):
        Recognizer.load(clip_run["directory"])


def test_validation_split_is_refused_for_model_that_trained_on_it(clip_run, data_arguments):
    result = invoke_cli(
        "evaluate", clip_run["directory"], *data_arguments, "--protocol", "paper", "--split", "validation"
    )
    assert "was trained on the validation subjects" in result.stderr


def test_export_takes_weights_from_checkpoint(clip_run, tmp_path):
    checkpoint = load_checkpoint(clip_run["directory"] / "best.ckpt")
    checkpoint["state_dict"]["network.head.bias"].fill_(7)
    torch.save(checkpoint, tmp_path / "edited.ckpt")
    invoke_cli("export", clip_run["directory"], "--checkpoint", tmp_path / "edited.ckpt", "--out", tmp_path / "bundle")
    assert (load_network(Bundle.open(tmp_path / "bundle")).head.bias == 7).all()
