"""A run's checkpoints, and the check that a resumed run is the same run."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from handcue.streaming.core.errors import InputError

MAX_REPORTED_DIFFERENCES = 8


def load_checkpoint(path: Path) -> dict[str, Any]:
    try:
        checkpoint: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
    except OSError:
        raise
    except Exception as error:  # torch.load raises several unrelated types for a damaged file.
        raise InputError(f"{path} is not a readable checkpoint: {error}") from error
    return checkpoint


def load_network_weights(path: Path) -> dict[str, Tensor]:
    """Return the `state_dict` of the network in a checkpoint."""
    weights = load_checkpoint(path).get("state_dict", {})
    return {name.removeprefix("network."): tensor for name, tensor in weights.items() if name.startswith("network.")}


def count_finished_epochs(checkpoint: Mapping[str, Any]) -> int:
    return int(checkpoint["epoch"]) + 1


def check_resumable(directory: Path, checkpoint: Mapping[str, Any], identity: Mapping[str, Any]) -> None:
    """Raise InputError that names each field in which `identity` differs from the checkpoint's.

    `recipe.epochs` may differ, which extends a run, unless the checkpoint has more finished epochs.
    """
    stored = checkpoint["hyper_parameters"]
    if (epochs := identity["recipe"]["epochs"]) >= count_finished_epochs(checkpoint):
        stored = stored | {"recipe": stored["recipe"] | {"epochs": epochs}}
    if differences := describe_differences(stored, identity):
        raise InputError(
            f"{directory} holds a run with other settings: {differences}. "
            "Restore them to resume it, or choose a new --out."
        )


def describe_differences(stored: Mapping[str, Any], current: Mapping[str, Any]) -> str:
    """Return the nested fields that differ with both values, or an empty string."""
    stored, current = dict(_flatten_fields(stored)), dict(_flatten_fields(current))
    differences = [
        "the training data differs"
        if name == "data"
        else f"{name} was {stored.get(name)} and is now {current.get(name)}"
        for name in stored | current
        if stored.get(name) != current.get(name)
    ]
    return "; ".join(differences[:MAX_REPORTED_DIFFERENCES])


def _flatten_fields(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, Mapping):
            yield from _flatten_fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
