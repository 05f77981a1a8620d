import base64
import hashlib
import subprocess
import sys

import httpx

from handcue.service.api import static_routes
from tests.support.servers import run_server

# Schemathesis rewrites a nullable tuple's `prefixItems` into an invalid schema, so it cannot check settings responses.
SCHEMATHESIS_CONFIG = """
seed = 1
phases.stateful.enabled = false
generation.max-examples = 10

[checks]
enabled = false
not_a_server_error.enabled = true
status_code_conformance.enabled = true
content_type_conformance.enabled = true
response_schema_conformance.enabled = true

[[operations]]
include-path = "/v1/streams/{name}/settings"
checks.response_schema_conformance.enabled = false
"""


def test_the_http_routes_conform_to_their_schema(tmp_path):
    (tmp_path / "schemathesis.toml").write_text(SCHEMATHESIS_CONFIG)
    with run_server(state_dir=tmp_path) as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stdout.decode()


def test_the_content_security_policy_allows_the_pages_inline_script(server, tmp_path, monkeypatch):
    (tmp_path / "index.html").write_text("<script>start()</script>")
    monkeypatch.setattr(static_routes, "PAGE_DIRECTORY", tmp_path)
    digest = base64.b64encode(hashlib.sha256(b"start()").digest()).decode()
    assert httpx.get(server.url).headers["content-security-policy"].endswith(f"script-src 'self' 'sha256-{digest}'")
