"""The exception for invalid input, and helpers that raise it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol


class InputError(ValueError):
    """A file, message or option is invalid. The message names it, the cause and the remedy."""


class _ValidationError(Protocol):
    def errors(self) -> Sequence[Mapping[str, Any]]: ...


def format_validation_error(error: _ValidationError) -> str:
    """Return a pydantic validation error as one line that names each field."""
    errors = [(".".join(map(str, item["loc"])), item["msg"].removeprefix("Value error, ")) for item in error.errors()]
    return "; ".join(f"{field}: {problem}" if field else problem for field, problem in errors[:5])[:1000]


@contextmanager
def require_extra(name: str) -> Iterator[None]:
    """Convert a missing module in the block to an InputError that names the extra `name`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f'This needs {error.name}. In handcue\'s checkout, run: pip install ".[{name}]"') from error
