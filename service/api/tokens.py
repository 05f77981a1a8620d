"""The server's token and its read-only form."""

import hmac
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from handcue.service.settings import Settings, is_loopback
from handcue.streaming.core.errors import InputError

MIN_STORED_TOKEN_LENGTH = 16


def resolve_token(settings: Settings) -> str | None:
    """Return the configured token. Without one, a server that listens beyond loopback uses the stored token."""
    if settings.token:
        return settings.token.get_secret_value()
    return None if is_loopback(settings.host) else load_or_create_token(settings.state_dir)


def load_or_create_token(directory: Path) -> str:
    """Return the token stored in `directory`, creating it on first use. Servers that share `directory` share it."""
    path = directory / "token"
    if not path.exists():
        directory.mkdir(parents=True, exist_ok=True)
        # The temporary file has mode 0600. Unlike a rename, a link never replaces another server's token.
        with NamedTemporaryFile("w", dir=directory) as temporary_file, suppress(FileExistsError):
            temporary_file.write(secrets.token_urlsafe(24))
            temporary_file.flush()
            os.fsync(temporary_file.fileno())
            os.link(temporary_file.name, path)
    token = path.read_bytes().strip()
    if len(token) < MIN_STORED_TOKEN_LENGTH or not re.fullmatch(rb"[ -~]+", token):
        raise InputError(
            f"{path} must contain a token of at least {MIN_STORED_TOKEN_LENGTH} printable ASCII characters. "
            "Delete the file to have a new token created, or set HANDCUE_TOKEN."
        )
    return token.decode()


def derive_read_only_token(token: str) -> str:
    """Return an HMAC of `token`, so that replicas agree on it and it does not reveal `token`."""
    return "read-" + hmac.digest(token.encode(), b"read-only", "sha256").hex()[:32]
