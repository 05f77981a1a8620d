"""`reproduce`, on a directory of simulated joint takes."""

import json

import pytest

from handcue.models.training.experiment import Results
from tests.support.processes import REPOSITORY_ROOT, invoke_cli
from tests.support.takes import save_swipes

CHANGES = (
    "epochs=30 batch=8 learning_rate=0.02 architecture.width=8 architecture.frame_width=16 architecture.clip_frames=6"
)


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    save_swipes(root := tmp_path_factory.mktemp("takes"), ["ann", "bo"], 4)
    return root


@pytest.fixture
def reproduce(takes, tmp_path):
    def run_command(*arguments):
        changes = [argument for change in CHANGES.split() for argument in ("--set", change)]
        result = invoke_cli("reproduce", "--data", takes, "--out", tmp_path / "results.json", *changes, *arguments)
        return result.stderr if result.exit_code else json.loads((tmp_path / "results.json").read_text())["runs"]

    return run_command


def test_default_folds_test_each_subject(reproduce):
    assert [(run["fold"], run["clips"], run["accuracy"]) for run in reproduce()] == [("ann", 8, 1), ("bo", 8, 1)]


def test_further_seed_is_added_to_results(reproduce):
    (first_run,) = reproduce("--fold", "ann")
    runs = reproduce("--fold", "ann", "--seeds", 2)
    assert (runs[0], runs[1]["seed"]) == (first_run, 1)


def test_disturb_adds_scores_to_finished_run_without_training(reproduce, tmp_path):
    reproduce("--fold", "ann")
    checkpoint_path = tmp_path / "results.runs/ann.0/last.ckpt"
    modification_time = checkpoint_path.stat().st_mtime_ns
    (run,) = reproduce("--fold", "ann", "--disturb")
    assert (len(run["disturbed"]), run["accuracy"]) == (11, 1)
    assert checkpoint_path.stat().st_mtime_ns == modification_time


def test_other_recipe_is_refused_by_field(reproduce):
    reproduce("--fold", "ann")
    assert "recipe.architecture.kernel was 3 and is now 5" in reproduce("--set", "architecture.kernel=5")


def test_unknown_subject_is_an_error(reproduce):
    assert "'cy' is not one of: ann, bo" in reproduce("--fold", "cy")


def test_stored_results_open_with_perturbed_scores():
    results = Results.model_validate_json((REPOSITORY_ROOT / "results/shrec17-pose-traversal.json").read_bytes())
    assert results.summarize_runs()["noisy 50%"][0] == pytest.approx(0.725, abs=0.001)
