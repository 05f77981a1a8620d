import json

from handcue.streaming.inference.bundle import list_shipped_bundles
from tests.support.processes import invoke_cli


def test_json_lists_shipped_bundles():
    assert [
        json.loads(line)["name"] for line in invoke_cli("models", "--json").stdout.splitlines()
    ] == list_shipped_bundles()


def test_architectures_option_lists_trainable_networks():
    assert "pointlstm-pss" in invoke_cli("models", "--architectures").stdout.splitlines()
