"""Clients of a handcue server."""

from typing import TYPE_CHECKING, Any

from handcue.client.connection_config import DEFAULT_SERVER
from handcue.client.errors import ServerError, UnavailableError
from handcue.client.sync_client import Client

if TYPE_CHECKING:
    from handcue.client.async_client import AsyncClient

__all__ = ["DEFAULT_SERVER", "AsyncClient", "Client", "ServerError", "UnavailableError"]


def __getattr__(name: str) -> Any:
    """Import `AsyncClient`, and with it asyncio, on first use."""
    if name != "AsyncClient":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from handcue.client.async_client import AsyncClient

    return AsyncClient
