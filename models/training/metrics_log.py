"""Writes a run's metrics.csv after each epoch, and its curves.png at the end."""

import csv
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer
from matplotlib.figure import Figure

from handcue.streaming.formats.atomic_write import write_atomically

METRICS_FILE, CURVES_FILE = "metrics.csv", "curves.png"
COLUMNS = ("epoch", "learning_rate", "train_loss", "train_accuracy", "validation_loss", "validation_accuracy")


class MetricsLog(Callback):
    """The rows are part of the checkpoint, so a resumed run has each epoch exactly once. Epochs count from 1."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._rows: list[dict[str, float]] = []

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self._rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._rows = state_dict["rows"]

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        learning_rate = trainer.optimizers[0].param_groups[0]["lr"]
        self._rows.append({"epoch": trainer.current_epoch + 1, "learning_rate": learning_rate})

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._record_metrics(trainer, "validation")

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._record_metrics(trainer, "train")
        if trainer.is_global_zero:
            self._directory.mkdir(parents=True, exist_ok=True)
            with write_atomically(self._directory / METRICS_FILE) as path, path.open("w", newline="") as file:
                writer = csv.DictWriter(file, COLUMNS)
                writer.writeheader()
                writer.writerows({name: f"{value:.6g}" for name, value in row.items()} for row in self._rows)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            self._plot_curves()

    def _record_metrics(self, trainer: Trainer, stage: str) -> None:
        for name in f"{stage}_loss", f"{stage}_accuracy":
            self._rows[-1][name] = trainer.callback_metrics[name].item()

    def _plot_curves(self) -> None:
        figure = Figure((9, 3.5), layout="constrained")
        for axes, metric in zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True):
            for stage in "train", "validation":
                if rows := [row for row in self._rows if f"{stage}_{metric}" in row]:
                    values = [row[f"{stage}_{metric}"] for row in rows]
                    axes.plot([row["epoch"] for row in rows], values, ".-", label=stage)
            axes.set(xlabel="Epoch", ylabel=metric.capitalize())
            axes.legend()
        figure.savefig(self._directory / CURVES_FILE, dpi=90)
