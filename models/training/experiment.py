"""One cell of a paper's table: a recipe trained for several seeds and folds, with the results in a JSON file."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal

import torch
from pydantic import BaseModel, Field, ValidationError

from handcue.models.datasets.base import PublicDataset, Split
from handcue.models.evaluation.clips import WholeClipClassifier, score_clips
from handcue.models.evaluation.perturbations import generate_perturbed_clips
from handcue.models.training.checkpoints import describe_differences
from handcue.models.training.job import TrainingJob
from handcue.models.training.recipe import Recipe
from handcue.models.training.run_options import RunOptions
from handcue.models.training.trainer import is_first_process, train_network
from handcue.streaming.core.errors import InputError
from handcue.streaming.formats.atomic_write import write_atomically
from handcue.streaming.inference.bundle import Score


class Run(Score, frozen=True):
    fold: str
    seed: int
    core_minutes: float
    disturbed: dict[str, Score] = Field(default_factory=dict)
    """The scores under each condition of `generate_perturbed_clips`."""


class Results(BaseModel, frozen=True):
    format_version: Literal[1] = 1
    command: str
    dataset: str
    """A public dataset's name, or `custom:` and a digest of a user's recordings."""
    split: Split
    recipe: Recipe
    runs: tuple[Run, ...] = ()

    def summarize_runs(self) -> dict[str, tuple[float, float | None]]:
        """Return the mean and sample standard deviation of each accuracy, and then of each perturbed accuracy."""
        columns = {name: [getattr(run, name) for run in self.runs] for name in ("accuracy", "variant_accuracy")}
        for run in self.runs:
            for name, score in run.disturbed.items():
                columns.setdefault(name, []).append(score.accuracy)
        return {
            name: (statistics.mean(values), statistics.stdev(values) if len(values) > 1 else None)
            for name, values in columns.items()
        }


@dataclass(frozen=True)
class Experiment:
    """Skips the runs that `results_path` has, and resumes an unfinished one.

    Each run's checkpoints and metrics stay in a directory beside `results_path`, named with the suffix `.runs`.
    """

    plan: Results
    dataset: PublicDataset
    root: Path
    results_path: Path
    options: RunOptions
    perturb: bool = False

    def run_folds(self, folds: Sequence[str], seeds: Sequence[int]) -> Results:
        if not self.plan.recipe.architecture.clip_frames:
            raise InputError("This needs a recipe that sets architecture.clip_frames. Use `handcue train` for others.")
        if self.perturb and self.plan.recipe.kind != "joints":
            raise InputError("--disturb rotates joints and adds noise to them, so it needs a pose architecture.")
        runs = {(run.fold, run.seed): run for run in self._load_finished_runs()}
        for fold, seed in product(folds, seeds):
            previous = runs.get((fold, seed))
            if previous and (previous.disturbed or not self.perturb):
                continue
            # A finished run resumes at its end. Without its checkpoint, it is trained and scored again.
            if run := self._train_and_score(fold, seed):
                core_minutes = max(run.core_minutes, previous.core_minutes if previous else 0)
                runs[fold, seed] = run.model_copy(update={"core_minutes": core_minutes})
                with write_atomically(self.results_path) as path:
                    results = self.plan.model_copy(update={"runs": tuple(runs.values())})
                    path.write_text(results.model_dump_json(indent=1) + "\n", "utf-8")
        if not is_first_process():
            raise SystemExit
        return self.plan.model_copy(update={"runs": tuple(runs.values())})

    def _load_finished_runs(self) -> tuple[Run, ...]:
        if not self.results_path.exists():
            return ()
        try:
            stored = Results.model_validate_json(self.results_path.read_bytes())
        except ValidationError as error:
            raise InputError(f"{self.results_path} is not a results file. Choose a new --out.") from error
        fields = {"dataset", "split", "recipe"}
        if differences := describe_differences(
            *(one.model_dump(mode="json", include=fields) for one in (stored, self.plan))
        ):
            raise InputError(
                f"{self.results_path} holds results with other settings: {differences}. Choose a new --out."
            )
        return stored.runs

    def _train_and_score(self, fold: str, seed: int) -> Run | None:
        recipe = self.plan.recipe
        if self.plan.split == "validation":
            recipe = recipe.model_copy(update={"hold_out_validation": True})
        if not (clips := self.dataset.read(self.root, self.plan.split, recipe.kind, fold).clips):
            raise InputError(f"Fold {fold} has no {self.plan.split} clips.")
        job, start_s = TrainingJob.from_dataset(recipe, self.dataset, self.root, fold, seed), time.process_time()
        network = train_network(job, self.results_path.with_suffix(".runs") / f"{fold}.{seed}", self.options)
        if not is_first_process():
            return None
        core_minutes = round((time.process_time() - start_s) / 60, 1)
        classifier = WholeClipClassifier(
            lambda *inputs: network(*(torch.from_numpy(array)[None] for array in inputs))[0].numpy(),
            job.preprocessing,
            job.label_schema,
        )
        with torch.no_grad():
            conditions = generate_perturbed_clips(clips, job.preprocessing.scale) if self.perturb else ()
            scores = {name: score_clips(classifier, perturbed_clips) for name, perturbed_clips in conditions}
            score = score_clips(classifier, clips)
        return Run(fold=fold, seed=seed, core_minutes=core_minutes, disturbed=scores, **dict(score))
