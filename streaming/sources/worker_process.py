"""Runs a native library in a child process, so that a crash or a blocked call cannot stop the parent.

The parent uses `WorkerProcess`, and the child's main module calls `run_worker`. The child writes its result to standard
output and the cause of a failure as the last line of standard error. It stops when its standard input closes.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from threading import Event, Thread
from typing import IO, Any, NoReturn, Self, cast

from handcue.streaming.core.errors import InputError

STOP_TIMEOUT_S = 2.0


class FailureKind(IntEnum):
    """The exit status of a worker that failed."""

    TRANSIENT = 1
    PERMANENT = 3
    """A restart cannot succeed, for example because a library is missing."""
    STALLED = 4
    """The device is connected but delivers no frames."""


class WorkerError(InputError):
    def __init__(self, message: str, kind: FailureKind = FailureKind.TRANSIENT) -> None:
        super().__init__(message)
        self.kind = kind


class WorkerProcess:
    """A context manager that runs the function named `command` of `module`, with `arguments` as keywords."""

    def __init__(self, module: str, command: str, **arguments: Any) -> None:
        command_line = [sys.executable, "-P", "-m", module, command, json.dumps(arguments, default=str)]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command_line, stdin=pipe, stdout=pipe, stderr=pipe)
        self.output = cast(IO[bytes], self._process.stdout)
        self._stderr_tail: deque[bytes] = deque([b"the worker process ended"], maxlen=1)
        self._stderr_reader = Thread(target=self._stderr_tail.extend, args=(self._process.stderr,), daemon=True)
        self._stderr_reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._process.__exit__(None, None, None)

    def stop(self) -> None:
        """Let the worker release its device, and kill it if it is still running after `STOP_TIMEOUT_S`."""
        cast(IO[bytes], self._process.stdin).close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_TIMEOUT_S)
        self._process.kill()
        self._process.wait()
        self._stderr_reader.join()

    def check_exit_status(self, timeout_s: float = STOP_TIMEOUT_S) -> None:
        """Wait for the worker to exit, and raise `WorkerError` with the cause unless it succeeded."""
        try:
            status = self._process.wait(timeout_s)
        except subprocess.TimeoutExpired:
            raise WorkerError(f"the worker process did not finish within {timeout_s:g} s") from None
        self._stderr_reader.join()
        if status < 0:
            raise WorkerError(f"the worker process was terminated by signal {-status}")
        if status:
            last_stderr_line = self._stderr_tail[0].decode(errors="replace").strip()
            raise WorkerError(last_stderr_line, FailureKind(status) if status in FailureKind else FailureKind.TRANSIENT)


@contextmanager
def require_library(name: str, remedy: str) -> Iterator[None]:
    """In a worker, turn a failure to import or load a native library into a permanent failure."""
    try:
        yield
    except (ImportError, OSError) as error:
        print(f"{name} cannot be loaded ({' '.join(str(error).split())}). {remedy}", file=sys.stderr)
        sys.exit(FailureKind.PERMANENT)


def run_worker(*commands: Callable[..., None]) -> NoReturn:
    """Call the command that the parent named as `command(output, stop_event, **arguments)`, and exit."""
    # Native libraries log to file descriptor 1, which would corrupt the output.
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    stop_event = Event()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the parent too, which then stops the worker.
    signal.signal(signal.SIGTERM, lambda *_: Thread(target=_stop_worker, args=(stop_event,), daemon=True).start())
    Thread(target=_stop_on_closed_stdin, args=(stop_event,), daemon=True).start()
    command = {command.__name__: command for command in commands}[sys.argv[1]]
    try:
        command(output, stop_event, **json.loads(sys.argv[2]))
        output.flush()
    except Exception as error:
        print("\n" + " ".join((str(error) or repr(error)).split()), file=sys.stderr, flush=True)
        os._exit(error.kind if isinstance(error, WorkerError) else FailureKind.TRANSIENT)
    # Interpreter shutdown runs native destructors, which can block or log after the last line.
    os._exit(0)


def _stop_on_closed_stdin(stop_event: Event) -> None:
    os.read(0, 1)
    _stop_worker(stop_event)


def _stop_worker(stop_event: Event) -> None:
    stop_event.set()
    time.sleep(STOP_TIMEOUT_S)
    with suppress(OSError):  # The parent may have exited.
        os.write(2, b"\nthe worker process was stopped\n")
    os._exit(FailureKind.TRANSIENT)
