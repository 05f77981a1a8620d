import json
import subprocess
from itertools import islice

from handcue.client import Client
from tests.support.messages import read_until
from tests.support.processes import invoke_cli, start_cli
from tests.support.servers import find_free_port, run_server


def test_json_output_has_gestures_only_and_status_goes_to_stderr(server, frames, labels):
    with start_cli("watch", "watch-json", "--server", server.url, "--json", stderr=subprocess.PIPE) as process:
        assert process.stderr.readline() == "source waiting, hand lost\n"
        list(Client(server.url).publish("watch-json", frames))
        assert [json.loads(line).get("label") for line in islice(process.stdout, 3)] == labels


def test_status_poses_and_hands_are_printed_on_request(server, frames):
    with start_cli("watch", "watch-all", "--server", server.url, "--json", "--status", "--poses", "--hands") as process:
        assert json.loads(process.stdout.readline())["source"] == "waiting"
        list(Client(server.url).publish("watch-all", frames))
        message_types = {json.loads(line)["type"] for line in read_until(process.stdout, source="ended")}
    assert message_types == {"status", "gesture", "pose", "hands", "pointer"}


def test_wait_connects_to_server_that_starts_later_and_labels_filter(frames):
    arguments = ["watch", "--server", f"127.0.0.1:{(port := find_free_port())}", "--wait", "--labels", "tap, swipe_up"]
    with start_cli(*arguments, stderr=subprocess.PIPE) as process:
        assert "Retrying" in process.stderr.readline()
        with run_server(port=port) as server:
            next(line for line in process.stderr if "source waiting" in line)
            list(Client(server.url).publish("camera", frames))
            assert " s  swipe_up " in process.stdout.readline()


def test_unreachable_server_is_an_error_without_wait():
    result = invoke_cli("watch", "--server", f"127.0.0.1:{find_free_port()}")
    assert result.exit_code == 1
    assert result.stderr.startswith("handcue: Cannot reach")
