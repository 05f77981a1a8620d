"""A server's address and token, shared by the blocking and the async client."""

import secrets
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from websockets.exceptions import InvalidURI
from websockets.uri import parse_uri

from handcue.client.errors import ServerError

DEFAULT_SERVER = "http://127.0.0.1:8000"


@dataclass(frozen=True)
class ConnectionConfig:
    server: str
    token: str | None = field(repr=False)
    reconnect: bool
    wait: bool
    publisher_id: str = field(default_factory=lambda: secrets.token_hex(16), repr=False)

    def __post_init__(self) -> None:
        try:
            parse_uri(self._format_url("ws"))
        except (ValueError, InvalidURI) as error:
            raise ServerError(f"server must be a URL such as {DEFAULT_SERVER}; got {self.server!r}.") from error
        if self.token and not (self.token.isascii() and self.token.isprintable()):
            raise ServerError("token must consist of printable ASCII characters.")

    @property
    def url(self) -> str:
        return self._format_url("http")

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def get_websocket_options(self, stream: str, route: str) -> dict[str, Any]:
        """Return the arguments of `connect` in `websockets`."""
        return {
            "uri": self._format_url("ws") + format_stream_path(stream, route),
            "additional_headers": self.headers,
            "compression": None,  # Deflating one depth frame takes over 20 ms.
            "proxy": None,
            "max_queue": None,  # A full queue would stop the replies to the server's pings.
            "close_timeout": 1,
        }

    def _format_url(self, protocol: str) -> str:
        scheme, _, address = self.server.rpartition("://")
        tls_suffix = "s" if scheme.lower() in ("https", "wss") else ""
        return f"{protocol}{tls_suffix}://{address.rstrip('/')}"


def format_stream_path(stream: str, route: str) -> str:
    return f"/v1/streams/{quote(stream, safe='')}/{route}"
