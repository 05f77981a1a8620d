"""Runs the Python programs in examples/."""

import re
import subprocess
import sys

import httpx

from handcue.client import Client
from tests.support.processes import REPOSITORY_ROOT, start_process, wait_until
from tests.support.servers import run_server

EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples"


def run_example(name, *arguments):
    return subprocess.check_output([sys.executable, EXAMPLES_DIRECTORY / name, *arguments], text=True)


def test_no_server_example_prints_gestures(recording, labels):
    assert run_example("no_server.py", recording).split()[2::3] == labels


def test_actions_example_controls_player_and_exits_on_grab(frames):
    with run_server() as server, start_process(sys.executable, EXAMPLES_DIRECTORY / "actions.py", server.url) as player:
        wait_until(lambda: httpx.get(f"{server.url}/v1/streams").json())
        list(Client(server.url).publish("camera", frames))
        assert player.stdout.read().splitlines()[-1] == "swipe_up {'track': 2, 'volume': 6, 'playing': False}"


def test_own_network_example_learns_its_task():
    assert int(re.search(r"Accuracy: (\d+)%", run_example("own_network.py"))[1]) > 90
