import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZIP_DEFLATED, ZipFile

import httpx
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from handcue.client import Client
from handcue.service.api.tokens import derive_read_only_token
from handcue.service.cli import serve
from tests.support.processes import HANDCUE_COMMAND, invoke_cli, start_cli
from tests.support.sockets import open_socket


def read_url(process):
    return process.stdout.readline().split()[-1]


def test_the_demo_prints_correct_gestures_without_importing_torch():
    arguments = ["demo", "--once", "--port", "0", "swipe_left", "tap"]
    command = [sys.executable, "-X", "importtime", *HANDCUE_COMMAND[1:], *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.match(r"A simulated camera is live at http://127.0.0.1:\d+\n", result.stdout)
    assert re.findall(r" s  (\w+) .*simulated: (\w+)", result.stdout) == [("swipe_left",) * 2, ("tap",) * 2]
    imported_modules = set(re.findall(r"\| +(\w+)$", result.stderr, re.MULTILINE))
    assert "onnxruntime" in imported_modules
    assert "torch" not in imported_modules


@pytest.fixture(scope="module")
def finished_run(recording, tmp_path_factory):
    """Run `serve` with a generated token, use it, end it with SIGTERM, and return what it did."""
    state_directory = tmp_path_factory.mktemp("state")
    (state_directory / "token").write_text(token := "a-generated-secret-token")
    variables = {"HANDCUE_STATE_DIR": str(state_directory), "HANDCUE_MAX_STRAEMS": "1", "HANDCUE_LABELS": "swipe_right"}
    arguments = ["serve", "--host", "0.0.0.0", "--port", 0, "--source", f"door={recording}", "--range-m", "0.2,1.1"]
    with start_cli(*arguments, env=os.environ | variables, stderr=subprocess.PIPE) as process:
        server = SimpleNamespace(url=read_url(process))
        gesture = next(Client(server.url, token).gestures("door"))
        for path in f"a/events?token={token}&labels=tap?token={token}", f"{token}!/events?token={token}":
            with open_socket(server, path) as socket:
                socket.recv(30)
        with open_socket(server, f"a/publish?token={token}") as socket:
            socket.send('{"type": "hello", "kind": "points"}')
            socket.recv(30)
            process.terminate()
            with pytest.raises(ConnectionClosed) as closed:
                socket.recv(30)
        output, logs = process.communicate(timeout=60)
    return SimpleNamespace(
        token=token,
        gesture=gesture,
        close_code=closed.value.rcvd.code,
        exit_status=process.returncode,
        output=server.url + output + logs,
        log_entries=[json.loads(line) for line in logs.splitlines()],
    )


def test_serve_plays_a_named_source(finished_run):
    assert (finished_run.gesture.stream, finished_run.gesture.label) == ("door", "swipe_right")


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_sigterm_closes_sockets_and_exits_with_0(finished_run):
    assert (finished_run.close_code, finished_run.exit_status) == (1012, 0)
    assert not [entry for entry in finished_run.log_entries if entry["level"] == "error"]


def test_the_token_reaches_neither_redirected_output_nor_logs(finished_run):
    assert "token=[redacted]" in finished_run.output
    assert "handcue token --link" in finished_run.output
    assert finished_run.token not in finished_run.output


def test_only_a_misspelled_variable_is_reported(finished_run):
    (message,) = [entry["message"] for entry in finished_run.log_entries if "is not a setting" in entry["message"]]
    assert re.match("HANDCUE_MAX_STRAEMS .* HANDCUE_MAX_STREAMS", message)


def test_the_effective_model_and_settings_are_logged(finished_run):
    (entry,) = [entry for entry in finished_run.log_entries if entry.get("stream") == "door" and "model" in entry]
    assert (entry["model"], entry["settings"]) == ("default", {"range_m": [0.2, 1.1], "labels": ["swipe_right"]})


def test_a_terminal_gets_the_link_with_its_token(monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert serve._get_printable_link(SimpleNamespace(url="http://a", link="http://a/?token=b")) == "http://a/?token=b"


@pytest.mark.parametrize(
    ("flags", "expected_output"),
    [
        ([], "a+b"),
        (["--read-only"], derive_read_only_token("a+b")),
        (["--link"], "http://127.0.0.1:8001/?token=a%2Bb"),
    ],
)
def test_token_prints_the_requested_form(flags, expected_output):
    result = invoke_cli("token", *flags, env={"HANDCUE_TOKEN": "a+b", "HANDCUE_PORT": "8001"})
    assert result.stdout.strip() == expected_output


@pytest.mark.parametrize(
    ("arguments", "expected_cause"),
    [
        (["serve", "--source", "simulated", "--source", "simulated"], "Two sources"),
        (["serve", "--max-streams", "0"], "max_streams"),
        (["demo", "wave"], "wave"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(arguments, expected_cause):
    result = invoke_cli(*arguments)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert expected_cause in line


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's prlimit")
def test_compression_bombs_are_refused_under_a_memory_limit(tmp_path):
    import resource

    archive = ZipFile(tmp_path / "bomb.npz", "w", ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("depth.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<u2", "fortran_order": True, "shape": (200, 1000, 1000)})
        file.writelines([bytes(10**6)] * 400)
    with start_cli("serve", "--port", 0, "--log-level", "error", "--max-unpacked-bytes", 3 * 10**8) as process:
        url = read_url(process)
        used_bytes = 1024 * int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (used_bytes + 2**28,) * 2)
        response = httpx.post(f"{url}/v1/recognize", files={"file": ("bomb.npz", (tmp_path / "bomb.npz").read_bytes())})
    assert response.status_code == 413
