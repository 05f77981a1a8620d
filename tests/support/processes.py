"""Runners for the `handcue` command and other programs."""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from typer.testing import CliRunner

from handcue.service.cli import app

REPOSITORY_ROOT = Path(__file__).parents[2]
HANDCUE_COMMAND = [sys.executable, "-m", "handcue.service.cli"]


def invoke_cli(*arguments, **options):
    """Run `handcue` in this process, with no start-up time. The result has `exit_code`, `stdout` and `stderr`."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)


def run_cli(*arguments, **options):
    """Run `handcue` in a subprocess and return its `CompletedProcess`. `options` go to `subprocess.run`."""
    return subprocess.run([*HANDCUE_COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)


@contextmanager
def start_process(*command, **options):
    """Yield a `Popen` whose `stdout` is a text pipe, and terminate it on exit. `options` go to `Popen`."""
    with subprocess.Popen(list(map(str, command)), **{"stdout": subprocess.PIPE, **options}, encoding="utf-8") as child:
        try:
            yield child
        finally:
            child.terminate()


def start_cli(*arguments, **options):
    return start_process(*HANDCUE_COMMAND, *arguments, **options)


def start_node(script, *arguments):
    """Like `start_process`, for a JavaScript module in which the JavaScript client's `Client` is imported."""
    header = f"import {{ Client }} from {(REPOSITORY_ROOT / 'client/js/handcue.js').as_uri()!r};"
    return start_process(require_program("node"), "--input-type=module", "-e", header + script, *arguments)


def require_program(name):
    """Return the path of the executable `name`, or skip the test."""
    return shutil.which(name) or pytest.skip(f"needs {name} on the PATH")


def wait_until(predicate, timeout_s=20):
    """Poll `predicate` and return its first true value."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := predicate()):
        assert time.monotonic() < deadline_s, f"{predicate} was still false after {timeout_s} s."
        time.sleep(0.01)
    return value
