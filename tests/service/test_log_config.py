import json
import logging
import subprocess
import sys

import pytest

from handcue.service.log_config import JsonFormatter


@pytest.mark.parametrize(
    ("message", "expected_message"),
    [
        ("no label 'tap?token=truncat'.", "no label 'tap?token=[redacted]'."),
        ("open+sesame, open%2Bsesame, open sesame", "[redacted], [redacted], [redacted]"),
    ],
)
def test_tokens_are_redacted(message, expected_message):
    record = logging.makeLogRecord({"msg": message, "stream": message, "levelname": "INFO"})
    entry = json.loads(JsonFormatter(["open+sesame"]).format(record))
    assert entry["message"] == entry["stream"] == expected_message


def test_warnings_and_thread_exceptions_are_logged_as_json():
    script = """
import threading, warnings
from handcue.service.log_config import configure_logging
configure_logging("info", [])
warnings.warn("overflow")
threading.Thread(target=lambda: 1 / 0).start()
"""
    logs = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    warning, error = map(json.loads, logs.splitlines())
    assert "UserWarning: overflow" in warning["message"]
    assert "ZeroDivisionError" in error["exception"]
