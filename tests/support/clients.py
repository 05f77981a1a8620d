"""Helpers for tests of the Python clients."""

import asyncio
import inspect
import socket
from contextlib import contextmanager, suppress
from functools import cache
from threading import Thread

from websockets.sync.server import serve

from handcue.client import AsyncClient
from handcue.streaming.protocol.messages import Gesture


@cache
def _start_event_loop():
    loop = asyncio.EventLoop()
    Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _wait_for_result(function, *arguments):
    async def call_function():
        return await function(*arguments)

    return asyncio.run_coroutine_threadsafe(call_function(), _start_event_loop()).result()


class BlockingAsyncClient:
    """Runs an `AsyncClient` behind the interface of `Client`, so that one test covers both."""

    def __init__(self, *arguments, **options):
        self._client = AsyncClient(*arguments, **options)

    def __getattr__(self, name):
        def call_method(*arguments, **options):
            result = getattr(self._client, name)(*arguments, **options)
            if inspect.isawaitable(result):
                return _wait_for_result(lambda: result)
            return iter(lambda: _wait_for_result(anext, result, None), None)

        return call_method


class TcpProxy:
    """Relays connections to the server at `server_url`, and can drop them."""

    def __init__(self, server_url):
        self._listener, self._sockets = socket.create_server(("127.0.0.1", 0)), []
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        Thread(target=self._accept_connections, args=[int(server_url.rpartition(":")[2])], daemon=True).start()

    def drop_connections(self):
        sockets, self._sockets = self._sockets, []
        for connection in sockets:
            with suppress(OSError), connection:
                connection.shutdown(socket.SHUT_RDWR)

    def _accept_connections(self, server_port):
        while True:
            with suppress(ConnectionRefusedError):
                pair = self._listener.accept()[0], socket.create_connection(("127.0.0.1", server_port))
                self._sockets += pair
                for direction in pair, pair[::-1]:
                    Thread(target=self._copy_bytes, args=direction, daemon=True).start()

    def _copy_bytes(self, source, target):
        with suppress(OSError):
            while data := source.recv(2**16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


@contextmanager
def run_scripted_server(handle_connection, **options):
    """Yield the URL of a WebSocket server that calls `handle_connection`, for states that handcue cannot be put in."""
    with serve(handle_connection, "127.0.0.1", 0, **options) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.socket.getsockname()[1]}"


def make_gesture(label="tap", **fields):
    defaults = {"id": "1", "variant": "", "confidence": 0.75, "position_m": (0, 0, 0.5), "hand_id": 3, "sequence": 60}
    return Gesture(label=label, start=1, end=2, time=2, **defaults | fields)
