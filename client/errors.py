"""The exceptions that the clients raise."""

import json
from contextlib import suppress


class ServerError(RuntimeError):
    """The server is unreachable, closed the connection, or rejected a request."""


class UnavailableError(ServerError):
    """A temporary failure: the same request may succeed later."""


def create_unreachable_error(server_url: str, cause: Exception) -> UnavailableError:
    return UnavailableError(f"Cannot reach {server_url} ({cause}). Is `handcue serve` running there?")


def format_http_error(subject: str, status_code: int, body: bytes | bytearray) -> str:
    """Describe the rejection of `subject`, with the `detail` of a JSON `body` or else the start of its text."""
    detail = body.decode(errors="replace")[:1000]
    with suppress(ValueError, LookupError, TypeError):
        detail = json.loads(body)["detail"]
    return f"The server rejected {subject} with HTTP {status_code}: {detail}"
