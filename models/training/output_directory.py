"""The check that a run overwrites no finished bundle. It needs no PyTorch, so a refusal is immediate."""

from pathlib import Path

from handcue.models.training.recipe import Recipe
from handcue.streaming.core.errors import InputError
from handcue.streaming.inference.bundle import MANIFEST, Bundle

LAST_CHECKPOINT, BEST_CHECKPOINT = "last.ckpt", "best.ckpt"


def check_output_directory(directory: Path, epochs: int | None = None) -> None:
    """Raise InputError if `directory` holds a bundle, unless `epochs` extends the run that wrote it."""
    if not (directory / MANIFEST).exists():
        return
    message = f"{directory} already holds a bundle. Choose a new --out"
    if epochs is None or not (directory / LAST_CHECKPOINT).exists():
        raise InputError(f"{message}.")
    stored_recipe = Bundle.open(directory).manifest.training.get("recipe")
    finished_epochs = Recipe.model_validate(stored_recipe or {}).epochs
    if epochs <= finished_epochs:
        raise InputError(f"{message}, or extend its {finished_epochs} epochs with --set epochs={2 * finished_epochs}.")
