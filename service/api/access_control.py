"""Decides which routes a client may use, from its token and its Host, Origin and proxy headers."""

import logging
import secrets
from collections.abc import Collection
from typing import Literal, get_args
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from handcue.service.api.static_routes import STATIC_PREFIX
from handcue.service.api.tokens import derive_read_only_token
from handcue.service.metrics import Metrics
from handcue.service.settings import is_loopback

AccessLevel = Literal["none", "subscribe", "read", "full"]
# In ascending order: each level includes the previous ones.
ACCESS_LEVELS = get_args(AccessLevel)
PUBLIC_PATHS = ("/healthz", "/readyz", "/v1/access")
PROXY_HEADERS = ("forwarded", "via", "x-real-ip")

logger = logging.getLogger(__name__)


class Access(BaseModel, frozen=True):
    """A client's access level. `reason` and `detail` say why it is not `full`."""

    access: AccessLevel
    reason: Literal["token", "origin", "host", "proxy"] | None = None
    detail: str | None = None

    def allows(self, level: AccessLevel) -> bool:
        return ACCESS_LEVELS.index(self.access) >= ACCESS_LEVELS.index(level)


class AccessPolicy:
    def __init__(self, token: str | None, allowed_origins: Collection[str]) -> None:
        self._allowed_origins = allowed_origins
        self._token = token

    def get_access(self, connection: HTTPConnection) -> Access:
        origin_access = self._check_origin(connection)
        if origin_access.access == "none":
            return origin_access  # Before the token, so that a foreign page cannot test tokens.
        client_access = _check_token(connection, self._token) if self._token else _check_local_client(connection)
        return origin_access if client_access.allows(origin_access.access) else client_access

    def _check_origin(self, connection: HTTPConnection) -> Access:
        origin, host = connection.headers.get("origin"), connection.headers.get("host")
        if origin is None or origin.partition("://")[2] == host or origin in self._allowed_origins:
            return Access(access="full")
        if origin in ("null", "file://"):
            detail = (
                "A page opened from a file has no origin that can be allowed. "
                "Serve it over HTTP, for example with `python -m http.server --bind 127.0.0.1`."
            )
        else:
            detail = f"This page's origin is not allowed. Start the server with --allow-origin {origin[:200]}"
        return Access(access="subscribe" if _is_loopback_url(origin) else "none", reason="origin", detail=detail)


class AccessControlMiddleware:
    """Answers 403, before any WebSocket upgrade. CORS middleware does not check WebSockets."""

    def __init__(self, app: ASGIApp, policy: AccessPolicy, metrics: Metrics) -> None:
        self._app, self._policy, self._metrics = app, policy, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan" and (required_level := _get_required_level(scope)) != "none":
            access = self._policy.get_access(connection := HTTPConnection(scope))
            # The page asks for the token itself.
            is_login = scope["path"] == "/" and access.reason == "token"
            if not access.allows(required_level) and not is_login:
                self._metrics.refusals.inc()
                _log_refusal(connection, access)
                app = JSONResponse({"detail": access.detail}, 403)
        await app(scope, receive, send)


def create_router(policy: AccessPolicy) -> APIRouter:
    router = APIRouter()

    @router.get("/v1/access")
    async def get_access(request: Request, response: Response) -> Access:
        """The caller's access level. Any page may read it, since a browser hides why a WebSocket was refused."""
        response.headers["Access-Control-Allow-Origin"] = "*"
        access = policy.get_access(request)
        if access.access == "none" and _get_presented_token(request):
            _log_refusal(request, access)
        return access

    return router


def _get_required_level(scope: Scope) -> AccessLevel:
    path = scope["path"]
    if scope["type"] == "websocket":
        return "subscribe" if path.endswith("/events") else "full"
    if path in PUBLIC_PATHS or path.startswith(STATIC_PREFIX):
        return "none"
    return "read" if scope["method"] == "GET" and not path.endswith("/settings") else "full"


def _get_presented_token(connection: HTTPConnection) -> str:
    authorization = connection.headers.get("authorization", "")
    scheme, _, credentials = authorization.partition(" ")
    return connection.query_params.get("token") or (
        credentials.strip() if scheme.lower() == "bearer" else authorization
    )


def _check_token(connection: HTTPConnection, token: str) -> Access:
    presented_token = _get_presented_token(connection)
    if _compare_tokens(presented_token, token):
        return Access(access="full")
    if _compare_tokens(presented_token, derive_read_only_token(token)):
        return Access(
            access="read", reason="token", detail="This needs the server's full token, not the read-only one."
        )
    detail = "This needs the server's token, as `Authorization: Bearer TOKEN` or `?token=TOKEN`."
    return Access(access="none", reason="token", detail=f"The token is wrong. {detail}" if presented_token else detail)


def _compare_tokens(first: str, second: str) -> bool:
    # An unescaped "+" in a query decodes to a space.
    return secrets.compare_digest(first.replace(" ", "+").encode(), second.replace(" ", "+").encode())


def _check_local_client(connection: HTTPConnection) -> Access:
    """Check a client of a server that has no token, and therefore listens on loopback."""
    has_proxy_header = any(name in PROXY_HEADERS or name.startswith("x-forwarded-") for name in connection.headers)
    # A bare nginx `proxy_pass` adds no header, but older releases use HTTP/1.0 for it.
    if has_proxy_header or connection.scope.get("http_version") == "1.0":
        detail = "This request came through a proxy. A server behind a proxy needs a token: set HANDCUE_TOKEN."
        return Access(access="none", reason="proxy", detail=detail)
    # In DNS rebinding, a site resolves its own name to 127.0.0.1, so that Origin and Host agree.
    if not _is_loopback_url(f"//{connection.headers.get('host', '')}"):
        return Access(access="none", reason="host", detail="Without a token, the Host header must be localhost.")
    return Access(access="full")


def _is_loopback_url(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname)
    except ValueError:
        return False


def _log_refusal(connection: HTTPConnection, access: Access) -> None:
    client_host = connection.client.host if connection.client else None
    logger.warning("Refused %.200s: %s", connection.scope["path"], access.detail, extra={"client": client_host})
