"""The download of MediaPipe's hand model, from a local HTTP server."""

import hashlib
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from handcue.streaming import InputError
from handcue.streaming.sources import hand_model
from handcue.streaming.sources.hand_model import resolve_hand_model
from tests.support.servers import find_free_port

MODEL_BYTES = bytes(range(256)) * 1000


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(hand_model, "user_cache_path", lambda name: tmp_path / "cache" / name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache" / "handcue"


@pytest.fixture
def served_path(tmp_path, cache_directory, monkeypatch):
    """The file that `MODEL_URL` serves."""
    (path := tmp_path / "model.task").write_bytes(MODEL_BYTES)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        monkeypatch.setattr(hand_model, "MODEL_URL", f"http://127.0.0.1:{server.server_port}/model.task")
        monkeypatch.setattr(hand_model, "MODEL_SHA256", hashlib.sha256(MODEL_BYTES).hexdigest())
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield path
        server.shutdown()


def test_first_use_downloads_into_the_cache(served_path, cache_directory):
    path = resolve_hand_model(None)
    assert (path.parent, path.read_bytes()) == (cache_directory, MODEL_BYTES)


def test_download_shows_progress_on_standard_error(served_path, capsys):
    resolve_hand_model(None)
    output = capsys.readouterr()
    assert "256.0/256.0 kB" in output.err
    assert output.out == ""


def test_cached_model_needs_no_server(served_path):
    resolve_hand_model(None)
    served_path.unlink()
    assert resolve_hand_model(None).read_bytes() == MODEL_BYTES


def test_damaged_cache_is_downloaded_again(served_path):
    resolve_hand_model(None).write_bytes(MODEL_BYTES[:100])
    assert resolve_hand_model(None).read_bytes() == MODEL_BYTES


def test_unexpected_content_is_not_cached(served_path, cache_directory):
    served_path.write_text("<html>Sign in to this network</html>")
    with pytest.raises(InputError, match="SHA-256"):
        resolve_hand_model(None)
    assert list(cache_directory.iterdir()) == []


def test_http_error_names_the_status(served_path):
    served_path.unlink()
    with pytest.raises(InputError, match="status 404"):
        resolve_hand_model(None)


def test_offline_error_names_the_url_and_the_option(cache_directory, monkeypatch):
    monkeypatch.setattr(hand_model, "MODEL_URL", url := f"http://127.0.0.1:{find_free_port()}/model.task")
    with pytest.raises(InputError, match=f"Download {url} on another machine.*--hand-model PATH"):
        resolve_hand_model(None)


def test_file_that_is_no_model_is_refused(tmp_path):
    (path := tmp_path / "hand.task").write_text("<html></html>")
    with pytest.raises(InputError, match="--hand-model must be a hand_landmarker"):
        resolve_hand_model(path)
