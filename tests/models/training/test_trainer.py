"""The trainer, on a linear model whose epochs take milliseconds."""

import csv
from types import SimpleNamespace

import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

from handcue.models.training.base_module import TrainingModule
from handcue.models.training.checkpoints import load_checkpoint, load_network_weights
from handcue.models.training.recipe import Recipe
from handcue.models.training.run_options import RunOptions
from handcue.models.training.trainer import run_trainer
from handcue.streaming import InputError
from tests.support.toy_datasets import RandomVectors


class LinearModule(TrainingModule):
    interrupt_epoch = None

    def loss(self, batch):
        if self.training and self.current_epoch == self.interrupt_epoch:
            raise KeyboardInterrupt
        loss = (self.network(batch[0]) - batch[0].flip(1)).square().mean()
        # The validation loss is lowest after epoch 2.
        return loss if self.training else loss * 0 + abs(self.current_epoch - 1), loss * 0


def train(directory, *, interrupt_epoch=None, examples=None, seed=0, run_options=None, validate=False, **fields):
    """Return the trained weight matrix."""
    torch.manual_seed(0)
    recipe = Recipe(**{"epochs": 4, "batch": 4, "learning_rate": 0.05} | fields)
    network = torch.nn.Sequential(torch.nn.Dropout(0.2), torch.nn.Linear(10, 10))
    module = LinearModule(network, recipe, examples or RandomVectors(), seed)
    module.interrupt_epoch = interrupt_epoch
    job = SimpleNamespace(recipe=recipe, get_identity=lambda: {"seed": seed})
    validation_loader = DataLoader(RandomVectors(), 4) if validate else None
    run_trainer(module, job, directory, run_options or RunOptions("cpu"), validation_loader)
    return network[1].weight.detach()


def read_metrics(directory):
    with (directory / "metrics.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.fixture
def interrupted_directory(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "interrupted", interrupt_epoch=2)
    return tmp_path / "interrupted"


def test_resumed_run_equals_uninterrupted_run(interrupted_directory, tmp_path):
    assert torch.equal(train(interrupted_directory), train(tmp_path / "uninterrupted"))
    assert read_metrics(interrupted_directory) == read_metrics(tmp_path / "uninterrupted")


def test_resumed_run_reports_its_epoch(interrupted_directory, capsys):
    train(interrupted_directory)
    assert f"Resuming {interrupted_directory} after epoch 2 of 4." in capsys.readouterr().err


def test_metrics_are_written_after_each_epoch(interrupted_directory):
    rows = read_metrics(interrupted_directory)
    assert [row["epoch"] for row in rows] == ["1", "2"]
    assert float(rows[1]["train_loss"]) < float(rows[0]["train_loss"])


def test_curves_are_plotted(tmp_path):
    train(tmp_path)
    assert Image.open(tmp_path / "curves.png").size == (810, 315)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"learning_rate": 0.01}, "recipe.learning_rate was 0.05 and is now 0.01"),
        ({"architecture": {"k": 1}}, "recipe.architecture.k was 2 and is now 1"),
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"epochs": 1}, "recipe.epochs was 4 and is now 1"),
    ],
)
def test_changed_setting_is_named(interrupted_directory, changes, message):
    with pytest.raises(InputError, match=message):
        train(interrupted_directory, **changes)


def test_finished_run_is_extended_with_nonzero_learning_rate(tmp_path):
    train(tmp_path)
    train(tmp_path, epochs=8)
    rows = read_metrics(tmp_path)
    assert [int(row["epoch"]) for row in rows] == list(range(1, 9))
    assert float(rows[5]["learning_rate"]) == pytest.approx(0.05 * 3 / 8, rel=0.05)


def test_milestones_divide_learning_rate_by_ten(tmp_path):
    train(tmp_path, milestones=[1, 3])
    assert [float(row["learning_rate"]) for row in read_metrics(tmp_path)] == pytest.approx([0.05, 5e-3, 5e-3, 5e-4])


def test_best_checkpoint_has_lowest_validation_loss(tmp_path):
    last_weights = train(tmp_path, validate=True, epochs=7)
    assert [float(row["validation_loss"]) for row in read_metrics(tmp_path)] == [1, 0, 1, 2, 3, 4, 5]
    assert load_checkpoint(tmp_path / "best.ckpt")["epoch"] == 1
    assert not torch.equal(load_network_weights(tmp_path / "best.ckpt")["1.weight"], last_weights)


def test_tensorboard_log_contains_loss(tmp_path):
    train(tmp_path, run_options=RunOptions("cpu", tensorboard=True))
    (event_file,) = (tmp_path / "tensorboard").glob("events.*")
    assert b"train_loss" in event_file.read_bytes()


def test_worker_receives_dataset_once_and_follows_epochs(tmp_path):
    examples = RandomVectors()
    weights = train(tmp_path / "worker", examples=examples, run_options=RunOptions("cpu", loader_workers=1))
    assert examples.pickle_count == 1
    assert torch.equal(weights, train(tmp_path / "in_process"))
