"""Requests to the REST routes."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import httpx

from handcue.client.connection_config import ConnectionConfig
from handcue.client.errors import ServerError, create_unreachable_error, format_http_error

TIMEOUT_S = 30


def send_request(config: ConnectionConfig, method: str, path: str, **options: Any) -> httpx.Response:
    """Return the successful response, or raise `ServerError`. `options` are keywords of `httpx.request`."""
    with _convert_errors(config), httpx.Client(**_get_client_options(config)) as http_client:
        return _check_response(http_client.request(method, config.url + path, **options), path)


async def send_request_async(config: ConnectionConfig, method: str, path: str, **options: Any) -> httpx.Response:
    with _convert_errors(config):
        async with httpx.AsyncClient(**_get_client_options(config)) as http_client:
            return _check_response(await http_client.request(method, config.url + path, **options), path)


def get_upload_options(file: IO[bytes], fields: Mapping[str, object]) -> dict[str, Any]:
    return {
        "files": {"file": file},
        "data": {name: _format_form_value(value) for name, value in fields.items() if value is not None},
        "timeout": httpx.Timeout(TIMEOUT_S, read=None),  # Recognition takes as long as the recording needs.
    }


def _format_form_value(value: object) -> str:
    match value:
        case Mapping():
            return ",".join(f"{key}={item}" for key, item in value.items())
        case [*items]:
            return ",".join(map(str, items))
    return str(value)


def _get_client_options(config: ConnectionConfig) -> dict[str, Any]:
    # Like the WebSockets, these requests ignore proxy variables and trust the system's certificates. Loading those
    # takes tens of milliseconds, so plain HTTP gets a context that trusts none.
    is_secure = config.url.startswith("https")
    context = ssl.create_default_context() if is_secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return {"headers": config.headers, "timeout": TIMEOUT_S, "trust_env": False, "verify": context}


def _check_response(response: httpx.Response, path: str) -> httpx.Response:
    if not response.is_success:
        raise ServerError(format_http_error(path, response.status_code, response.content))
    return response


@contextmanager
def _convert_errors(config: ConnectionConfig) -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise create_unreachable_error(config.url, error) from error
