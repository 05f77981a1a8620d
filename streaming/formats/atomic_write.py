"""Writes a file so that readers see either its previous content or its complete new content."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the name of `path`, and rename it to `path` if the block raises no exception.

    The block may create a file or, if `path` does not exist or is an empty directory, a directory.
    """
    with TemporaryDirectory(prefix=".handcue-", dir=path.parent) as temporary_directory:
        yield (temporary_path := Path(temporary_directory, path.name))
        temporary_path.replace(path)
