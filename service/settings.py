"""The server's settings. Each can also come from a HANDCUE_* environment variable."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_config_path
from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, NoDecode

from handcue.service.loading import Runtime
from handcue.streaming.core.validation import CommaSeparated
from handcue.streaming.inference.runtime import Device

LogLevel = Literal["info", "warning", "error"]
Origin = Annotated[str, Field(pattern=r"^https?://[^/]+/?$"), AfterValidator(lambda origin: origin.rstrip("/").lower())]


class Settings(BaseSettings, env_prefix="HANDCUE_", env_ignore_empty=True, frozen=True):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    model: str | None = None
    """None selects the shipped bundle that takes each stream's input."""
    device: Device = "cpu"
    runtime: Runtime = "onnx"
    token: SecretStr | None = None
    state_dir: Path = Field(default_factory=lambda: user_config_path("handcue", appauthor=False, roaming=True))
    stream_settings_file: Path = Path("streams.json")
    """A relative path is relative to `state_dir`."""
    allow_origin: Annotated[tuple[Origin, ...], NoDecode, CommaSeparated] = ()
    log_level: LogLevel = "info"
    max_streams: PositiveInt = 256
    max_subscribers: PositiveInt = 1024
    max_uploads: PositiveInt = 8
    max_upload_bytes: PositiveInt = 2 * 2**30
    max_unpacked_bytes: PositiveInt = 32 * 2**30
    max_upload_duration_s: PositiveFloat = 3600
    idle_timeout_s: PositiveFloat = 60

    def format_url(self, port: int) -> str:
        """Return the URL at which this machine reaches the server."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False
