"""Access to real data, which is not in the repository."""

import os
from pathlib import Path

import pytest


def require_real_data(name):
    """Return the path of the file or directory `name` in $HANDCUE_TEST_DATA, or skip the test."""
    path = Path(os.environ.get("HANDCUE_TEST_DATA", "no-data"), name)
    if not path.exists():
        pytest.skip(f"needs real data: set HANDCUE_TEST_DATA to a directory with {name} (see docs/development.md)")
    return path
