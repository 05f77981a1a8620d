"""Decides which connection failures are retried, and after what delay."""

import logging
import random
from collections.abc import Generator

from websockets.client import backoff
from websockets.exceptions import InvalidStatus, WebSocketException

from handcue.client.errors import ServerError, UnavailableError, create_unreachable_error, format_http_error

MIN_DELAY_S, MAX_DELAY_S = 0.1, 5.0

logger = logging.getLogger("handcue.client")


class RetryPolicy:
    """Supplies `process_exception` and `reconnect_delays` to websockets.

    `wait` applies until the server has sent its first message, and `reconnect` afterwards. The delay is reset by a
    message, not by a handshake as in websockets, because an overloaded server accepts a connection and then closes it.
    """

    def __init__(self, server_url: str, *, wait: bool, reconnect: bool) -> None:
        self._server_url, self._wait, self._reconnect = server_url, wait, reconnect
        self._delays_s: Generator[float] | None = None
        self.has_connected = False

    def record_success(self) -> None:
        if self._delays_s:
            logger.info("Connected to %s.", self._server_url)
        self.has_connected, self._delays_s = True, None

    def process_exception(self, error: Exception) -> Exception | None:
        """Return the exception to raise in place of `error`, or None to retry."""
        error = self._convert_error(error)
        if not isinstance(error, UnavailableError) or not (self._reconnect if self.has_connected else self._wait):
            return error
        if not self._delays_s:
            logger.warning("%s Retrying.", error)
        return None

    def get_delays_s(self) -> Generator[float]:
        if not self._delays_s:
            # The jitter keeps many clients from reconnecting at the same instant.
            self._delays_s = (
                delay_s * random.uniform(0.5, 1) for delay_s in backoff(MIN_DELAY_S, 2 * MIN_DELAY_S, MAX_DELAY_S, 2)
            )
        return self._delays_s

    def _convert_error(self, error: Exception) -> Exception:
        match error:
            case InvalidStatus(response=response):
                error_type = UnavailableError if response.status_code >= 500 else ServerError
                body = response.body or b"a stream name has 1 to 64 letters, digits, `_`, `.` and `-`."
                return error_type(format_http_error("the connection", response.status_code, body))
            case OSError() | WebSocketException():
                return create_unreachable_error(self._server_url, error)
        return error
