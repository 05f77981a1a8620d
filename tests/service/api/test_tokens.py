import stat
import sys

import pytest

from handcue.service.api.tokens import load_or_create_token, resolve_token
from handcue.service.settings import Settings
from handcue.streaming import InputError


def test_a_server_beyond_loopback_creates_a_token_and_keeps_it(tmp_path):
    settings = Settings(host="0.0.0.0", state_dir=tmp_path)
    assert len(resolve_token(settings)) == 32
    assert resolve_token(settings) == (tmp_path / "token").read_text()


def test_a_loopback_server_has_no_token(tmp_path):
    assert resolve_token(Settings(state_dir=tmp_path)) is None


@pytest.mark.parametrize("content", [b"", b"\n", b"abc", bytes(32)])
def test_a_truncated_token_file_is_an_error(tmp_path, content):
    (tmp_path / "token").write_bytes(content)
    with pytest.raises(InputError, match="Delete the file"):
        resolve_token(Settings(host="0.0.0.0", state_dir=tmp_path))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file modes")
def test_only_the_owner_can_read_the_token_file(tmp_path):
    load_or_create_token(tmp_path)
    assert [(path.name, stat.S_IMODE(path.stat().st_mode)) for path in tmp_path.iterdir()] == [("token", 0o600)]
