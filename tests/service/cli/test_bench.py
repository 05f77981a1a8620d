import json

import pytest

from tests.support.processes import invoke_cli


@pytest.mark.parametrize(("send", "expected_frame_count"), [("depth", 36), ("points", 18)])
def test_every_step_is_timed_and_limit_sets_exit_code(server, recording, send, expected_frame_count):
    options = ["--clients", 2, "--seconds", 0.59, "--send", send, "--json", "--max-p99-ms", 0]
    result = invoke_cli("bench", recording, "--server", server.url, *options)
    report = json.loads(result.stdout)
    assert (result.exit_code, report["frames"]) == (1, expected_frame_count)
    assert report["predictions"] + report["dropped_frames"] == 18
    assert report["stage_ms"].keys() >= {"queue", "find", "model", "decode", "send"}


def test_table_and_plot_are_written(server, recording, tmp_path):
    result = invoke_cli("bench", recording, "--server", server.url, "--seconds", 0.5, "--plot", tmp_path / "plot.png")
    assert (result.exit_code, "bare echo" in result.stdout) == (0, True)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
