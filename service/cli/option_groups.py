"""Reusable groups of options, which Typer lacks.

A parameter annotated `Annotated[T, Group(build)]` is replaced by the parameters of `build`, and receives its result.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any


@dataclass(frozen=True)
class Group:
    build: Callable[..., Any]


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return a wrapper of `command` whose signature has the options of each group."""
    parameters = inspect.signature(command).parameters
    groups = {
        name: (marker.build, inspect.signature(marker.build).parameters)
        for name, parameter in parameters.items()
        for marker in getattr(parameter.annotation, "__metadata__", ())
        if isinstance(marker, Group)
    }

    @wraps(command)
    def run_command(**values: Any) -> None:
        results = {name: build(**{key: values.pop(key) for key in keys}) for name, (build, keys) in groups.items()}
        command(**values, **results)

    expanded_parameters = [
        member
        for name, parameter in parameters.items()
        for member in (groups[name][1].values() if name in groups else [parameter])
    ]
    set_parameters(run_command, expanded_parameters)
    return run_command


def set_parameters(function: Callable[..., Any], parameters: list[inspect.Parameter]) -> None:
    """Declare `parameters` as the keyword parameters of `function`, for Typer to read."""
    signature = inspect.Signature([parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters])
    function.__signature__ = signature  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
