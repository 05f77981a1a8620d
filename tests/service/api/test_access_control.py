import logging
import socket

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from handcue.client import Client, ServerError
from handcue.service.api.tokens import derive_read_only_token
from tests.support.servers import run_server
from tests.support.sockets import get_metrics, open_socket

TOKEN = "open+sesame"
ALLOWED_ORIGIN = "https://kiosk.example"


@pytest.fixture(scope="module")
def token_server():
    with run_server(token=TOKEN, allow_origin="https://Kiosk.example/") as server:
        yield server


def is_socket_accepted(server, path, **options):
    try:
        with open_socket(server, f"guarded/{path}", **options):
            return True
    except InvalidStatus as error:
        assert error.response.status_code == 403  # noqa: PT017
        return False


def test_the_default_address_is_loopback(server):
    assert server.url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize(
    ("origin", "expected_routes"),
    [
        ("same", ["events", "preview", "frames", "publish"]),
        ("http://localhost:3000", ["events"]),
        ("https://example.com", []),
        ("http://127.0.0.1.example.com", []),
        ("null", []),
    ],
)
def test_the_origin_determines_the_accepted_sockets(server, origin, expected_routes):
    origin = server.url if origin == "same" else origin
    routes = ["events", "preview", "frames", "publish"]
    assert [route for route in routes if is_socket_accepted(server, route, origin=origin)] == expected_routes


def test_a_foreign_host_header_is_refused_without_a_token(server):
    assert httpx.get(f"{server.url}/v1/streams", headers={"Host": "example.com"}).status_code == 403


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP", "Via"])
def test_a_proxied_request_needs_a_token(server, token_server, header):
    headers = {header: "192.0.2.1"}
    for path in "/", "/v1/streams":
        response = httpx.get(server.url + path, headers=headers)
        assert response.status_code == 403
        assert "proxy needs a token" in response.json()["detail"]
    assert not is_socket_accepted(server, "preview", additional_headers=headers)
    assert httpx.get(f"{token_server.url}/v1/streams", params={"token": TOKEN}, headers=headers).status_code == 200


def test_an_http_1_0_request_counts_as_proxied(server):
    url = httpx.URL(server.url)
    with socket.create_connection((url.host, url.port)) as connection:
        connection.sendall(b"GET /v1/streams HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        assert b" 403 " in connection.recv(4096)


@pytest.mark.parametrize(
    ("path", "expected_status"),
    [
        ("/healthz", 200),
        ("/readyz", 200),
        ("/", 200),
        ("/static/handcue.js", 200),
        ("/metrics", 403),
        ("/v1/streams", 403),
        ("/v1/streams?token=wröng", 403),
        ("/v1/streams?token=open%2Bsesame", 200),
        ("/v1/streams?token=open+sesame", 200),
    ],
)
def test_only_probes_and_the_page_need_no_token(token_server, path, expected_status):
    assert httpx.get(token_server.url + path).status_code == expected_status


@pytest.mark.parametrize("scheme", ["Bearer", "bearer", "BEARER"])
def test_the_authorization_scheme_is_case_insensitive(token_server, scheme):
    assert (
        httpx.get(f"{token_server.url}/v1/streams", headers={"Authorization": f"{scheme} {TOKEN}"}).status_code == 200
    )


def test_a_subscriber_needs_the_token(token_server):
    assert next(Client(token_server.url, TOKEN).subscribe()).source == "waiting"
    with pytest.raises(ServerError, match="needs the server's token"):
        next(Client(token_server.url).subscribe())


def test_the_read_only_token_only_subscribes_and_reads(token_server):
    query = f"?token={derive_read_only_token(TOKEN)}"
    routes = ["events", "preview", "frames", "publish", "echo"]
    assert [route for route in routes if is_socket_accepted(token_server, route + query)] == ["events"]
    expected_statuses = {
        ("GET", "streams"): 200,
        ("POST", "recognize"): 403,
        ("GET", "streams/a/settings"): 403,
        ("PUT", "streams/a/settings"): 403,
        ("DELETE", "streams/a/settings"): 403,
    }
    for (method, path), expected_status in expected_statuses.items():
        assert httpx.request(method, f"{token_server.url}/v1/{path}{query}").status_code == expected_status


def test_a_page_on_another_loopback_port_gets_no_preview_even_with_the_token(token_server):
    assert not is_socket_accepted(token_server, f"preview?token={TOKEN}", origin="http://127.0.0.1:1")


def test_an_allowed_origin_has_full_access(token_server):
    assert is_socket_accepted(token_server, f"publish?token={TOKEN}", origin=ALLOWED_ORIGIN)
    response = httpx.get(f"{token_server.url}/v1/models", params={"token": TOKEN}, headers={"Origin": ALLOWED_ORIGIN})
    assert response.headers["access-control-allow-origin"] == ALLOWED_ORIGIN


@pytest.mark.parametrize(
    ("token", "origin", "expected_access", "expected_reason", "expected_detail"),
    [
        (TOKEN, None, "full", None, ""),
        (derive_read_only_token(TOKEN), None, "read", "token", "read-only"),
        ("wrong", None, "none", "token", "is wrong"),
        (TOKEN, "http://localhost:3000", "subscribe", "origin", "--allow-origin http://localhost:3000"),
        ("wrong", "http://localhost:3000", "none", "token", "is wrong"),
        (TOKEN, "null", "none", "origin", "http.server"),
        ("wrong", "https://example.com", "none", "origin", "--allow-origin https://example.com"),
    ],
)
def test_the_access_route_tells_any_page_its_level(
    token_server, token, origin, expected_access, expected_reason, expected_detail
):
    headers = {"Origin": origin} if origin else {}
    response = httpx.get(f"{token_server.url}/v1/access", params={"token": token}, headers=headers)
    assert response.headers["access-control-allow-origin"] == "*"
    assert (response.json()["access"], response.json()["reason"]) == (expected_access, expected_reason)
    assert expected_detail in (response.json()["detail"] or "")


def test_a_failed_authentication_is_counted_and_logged_without_the_token(token_server, caplog):
    initial_count = get_metrics(token_server)["handcue_refusals_total",]
    httpx.get(f"{token_server.url}/v1/streams?token=mistyped")
    is_socket_accepted(token_server, "events?token=mistyped")
    assert get_metrics(token_server)["handcue_refusals_total",] == initial_count + 2
    assert [record.client for record in caplog.records if record.levelno == logging.WARNING] == ["127.0.0.1"] * 2
    assert "mistyped" not in caplog.text
