"""Logging to standard error, as one JSON object per line."""

import json
import logging
import re
import sys
import threading
from collections.abc import Iterable
from datetime import UTC, datetime
from urllib.parse import quote_plus

EXTRA_FIELDS = ("stream", "client", "model", "settings")
REDACTED = "[redacted]"
_TOKEN_PARAMETER = r"(?<=token=)[^\s&'\"]+|(?<=token%3D)[^\s&'\"]+"


class JsonFormatter(logging.Formatter):
    """Redacts `tokens` and the value of any `token=`, since error messages quote parts of clients' URLs."""

    def __init__(self, tokens: Iterable[str] = ()) -> None:
        super().__init__()
        literals = [re.escape(form) for token in tokens for form in (token, quote_plus(token), token.replace("+", " "))]
        self._secret_pattern = re.compile("|".join([*literals, _TOKEN_PARAMETER]))

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "message": record.getMessage(),
            **{name: getattr(record, name, None) for name in EXTRA_FIELDS},
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps(
            {
                "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
                "level": record.levelname.lower(),
                **{name: self._redact_secrets(value) for name, value in fields.items() if value},
            }
        )

    def _redact_secrets(self, value: object) -> object:
        return self._secret_pattern.sub(REDACTED, value) if isinstance(value, str) else value


def configure_logging(level: str, tokens: Iterable[str]) -> None:
    """Set handcue's level. Other libraries stay at WARNING: below that, uvicorn logs each URL."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(tokens))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logger = logging.getLogger("handcue")
    logger.setLevel(level.upper())
    # Python prints these three to standard error as plain text by default.
    logging.captureWarnings(True)
    threading.excepthook = lambda failure: logger.error("Uncaught exception in a thread.", exc_info=failure.exc_value)
    sys.unraisablehook = lambda failure: logger.error("Unraisable exception.", exc_info=failure.exc_value)
