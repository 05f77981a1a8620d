"""An HTTP POST of each event's JSON."""

import httpx

from handcue.client.sinks.base import DeliveryError, EventSink, TargetUnavailableError
from handcue.streaming.core.errors import InputError
from handcue.streaming.protocol.messages import Event

REQUEST_TIMEOUT_S = 3.0


class WebhookSink(EventSink):
    def __init__(self, url: str) -> None:
        try:
            self._url = httpx.URL(url)
            if self._url.scheme not in ("http", "https") or not self._url.host or (self._url.port or 0) > 65535:
                raise httpx.InvalidURL(url)
        except httpx.InvalidURL:
            raise InputError("--webhook must be an http:// or https:// URL with a valid host and port.") from None
        self.name = f"Webhook {self._url.netloc.decode()}"  # The path of a webhook is often its secret.
        self._http_client = httpx.Client(timeout=REQUEST_TIMEOUT_S)

    def send_event(self, event: Event) -> None:
        try:
            response = self._http_client.post(self._url, json=event.model_dump(mode="json"))
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise TargetUnavailableError(str(error)) from error
        except httpx.HTTPError as error:
            raise DeliveryError(f"{type(error).__name__}: {error}") from error
        if not response.is_success:
            raise DeliveryError(f"HTTP {response.status_code}")

    def close(self) -> None:
        self._http_client.close()
