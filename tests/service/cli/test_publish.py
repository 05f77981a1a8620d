import json

from tests.support.messages import get_labels
from tests.support.processes import invoke_cli


def test_gestures_of_file_are_printed(server, recording, labels):
    result = invoke_cli("publish", recording, "--stream", "publish-text", "--server", server.url)
    assert [line.split()[2] for line in result.stdout.splitlines()] == labels


def test_zone_and_recognition_options_reach_server(server, recording):
    options = ["--labels", "grab", "--max-hands", 1, "--tilt", 3, "--hands", "--json"]
    lines = invoke_cli(
        "publish", recording, "--stream", "publish-json", "--server", server.url, *options
    ).stdout.splitlines()
    ready = json.loads(lines[0])
    assert (ready["zone"]["tilt"], ready["options"]["max_hands"], get_labels(lines)) == (3, 1, ["grab"])
    assert "hands" in {json.loads(line)["type"] for line in lines}
