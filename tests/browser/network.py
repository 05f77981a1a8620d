"""A TCP proxy with faults, and a static web site."""

import socket
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from urllib.parse import urlsplit


class FaultyProxy(ThreadingTCPServer):
    """Forwards connections to `server`. `bytes_per_s` limits each connection's responses."""

    daemon_threads, request_queue_size = True, 64

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _ProxyHandler)
        self.upstream_port, self.port = urlsplit(server.url).port, self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.bytes_per_s, self.is_online, self.client_sockets = float("inf"), True, set()

    def go_offline(self):
        """Close every connection, and refuse new ones until `is_online` is set."""
        self.is_online = False
        for client_socket in list(self.client_sockets):
            with suppress(OSError):
                client_socket.shutdown(socket.SHUT_RDWR)


class _ProxyHandler(BaseRequestHandler):
    def handle(self):
        if self.server.is_online:
            self.server.client_sockets.add(self.request)
            with socket.create_connection(("127.0.0.1", self.server.upstream_port)) as upstream:
                Thread(target=self._copy_bytes, args=(self.request, upstream), daemon=True).start()
                self._copy_bytes(upstream, self.request)

    def _copy_bytes(self, source, destination):
        with suppress(OSError):
            while data := source.recv(8192):
                if destination is self.request:
                    time.sleep(len(data) / self.server.bytes_per_s)
                destination.sendall(data)
            destination.shutdown(socket.SHUT_RDWR)


@contextmanager
def _serve_in_thread(server):
    with server:
        Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def run_proxy(server):
    return _serve_in_thread(FaultyProxy(server))


def serve_directory(directory):
    handler = partial(SimpleHTTPRequestHandler, directory=directory)
    return _serve_in_thread(ThreadingHTTPServer(("127.0.0.1", 0), handler))
