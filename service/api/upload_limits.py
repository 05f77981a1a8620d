"""Middleware that limits request bodies and concurrent uploads."""

import asyncio
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from handcue.service.metrics import Metrics
from handcue.service.settings import Settings

# The form parser writes each chunk in a thread, so small chunks are joined to this size first.
CHUNK_BYTES = 2**20
MAX_JSON_BODY_BYTES = 2**16
LINGER_TIMEOUT_S = 5


class UploadLimitMiddleware:
    """Answers 429 before an excess upload is read, and 503 if shutdown cancels one. Counts refused uploads."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app, self._metrics, self._max_uploads = app, metrics, settings.max_uploads
        self._slots = asyncio.Semaphore(settings.max_uploads)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_response_started = False

        async def send_and_count(message: Message) -> None:
            nonlocal has_response_started
            if message["type"] == "http.response.start":
                has_response_started = True
                if message["status"] >= 400:
                    self._metrics.refusals.inc()
            await send(message)

        async def refuse_upload(status_code: int, detail: str) -> None:
            await JSONResponse({"detail": detail}, status_code, {"Retry-After": "1"})(scope, receive, send_and_count)

        if scope.get("method") != "POST":
            await self._app(scope, receive, send)
        elif self._slots.locked():
            await refuse_upload(429, f"The server is at its limit of {self._max_uploads} uploads (--max-uploads).")
        else:
            try:
                async with self._slots:
                    await self._app(scope, receive, send_and_count)
            except asyncio.CancelledError:  # Only uvicorn's shutdown cancels a request.
                if not has_response_started:
                    await refuse_upload(503, "The server shut down before it finished this upload. Send it again.")


class BodyLimitMiddleware:
    """Answers 413 to an oversized request body and 408 to a stalled one. Starlette's limit gives no `detail`."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            is_upload = scope["method"] == "POST"
            max_bytes = self._settings.max_upload_bytes if is_upload else MAX_JSON_BODY_BYTES
            receive = _LimitedBody(scope, receive, max_bytes, self._settings.idle_timeout_s).receive_chunk
        await self._app(scope, receive, send)


class _LimitedBody:
    def __init__(self, scope: Scope, receive: Receive, max_bytes: int, timeout_s: float) -> None:
        self._receive, self._max_bytes, self._timeout_s = receive, max_bytes, timeout_s
        self._declared_bytes = int(Headers(scope=scope).get("content-length", 0))
        self._received_bytes, self._is_complete = 0, False

    async def receive_chunk(self) -> Message:
        if self._is_complete:
            return await self._receive()
        self._check_size(self._declared_bytes)
        chunks, target_bytes = [], self._received_bytes + CHUNK_BYTES
        while not self._is_complete and self._received_bytes < target_bytes:
            try:
                async with asyncio.timeout(self._timeout_s):
                    message = await self._receive()
            except TimeoutError:
                raise HTTPException(408, f"The upload stalled: no data for {self._timeout_s:g} s.") from None
            chunks.append(message.get("body", b""))
            self._received_bytes += len(chunks[-1])
            self._check_size(self._received_bytes)
            self._is_complete = not message.get("more_body")
        return {**message, "body": b"".join(chunks)}

    def _check_size(self, size_bytes: int) -> None:
        if size_bytes > self._max_bytes:
            raise HTTPException(413, f"The request exceeds the server's limit of {self._max_bytes} bytes.")


class LingeringCloseMiddleware:
    """After an early response, discards the rest of the request body for up to `LINGER_TIMEOUT_S`.

    Closing a socket with unread data resets the connection. A proxy that is still sending then answers 502.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_unread_body = True

        async def receive_and_track() -> Message:
            nonlocal has_unread_body
            message = await receive()
            has_unread_body = message.get("more_body", False)
            return message

        async def send_and_linger(message: Message) -> None:
            if has_unread_body and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(LINGER_TIMEOUT_S):
                        while has_unread_body:
                            await receive_and_track()
                message = {"type": "http.response.body"}
            await send(message)

        if scope.get("method") in ("POST", "PUT"):
            await self._app(scope, receive_and_track, send_and_linger)
        else:
            await self._app(scope, receive, send)
