"""A handcue server in a thread of the test process."""

import socket
import threading
from contextlib import contextmanager
from functools import cache
from unittest.mock import patch

from handcue.service.loading import load_model
from handcue.service.server import Server
from handcue.service.settings import Settings
from handcue.streaming.core.recognition_options import DEFAULT_OPTIONS
from handcue.streaming.core.zone import DEFAULT_ZONE
from handcue.streaming.inference.bundle import list_shipped_bundles

_load_cached_model = cache(load_model)


def _load_model(model, **options):
    """Load each shipped bundle once for all servers. Loading takes most of a server's start-up time."""
    return (_load_cached_model if model in list_shipped_bundles() else load_model)(model, **options)


@contextmanager
def run_server(sources=None, loop=False, zone=DEFAULT_ZONE, options=DEFAULT_OPTIONS, **settings):
    """Yield a running `Server`, on a free port unless `settings` has `port`."""
    with patch("handcue.service.server.load_model", _load_model):
        server = Server(Settings(**{"port": 0, **settings}), sources or {}, loop=loop, zone=zone, options=options)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
