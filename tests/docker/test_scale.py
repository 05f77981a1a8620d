"""The shipped nginx configuration in front of two real servers, with a stand-in for Docker's DNS server."""

import re
import socket
import struct
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from socketserver import DatagramRequestHandler, UDPServer

import httpx
import pytest

from handcue.client import Client
from handcue.streaming import save_recording
from tests.support.frames import simulate_frames
from tests.support.messages import get_gestures, get_labels, read_until
from tests.support.processes import REPOSITORY_ROOT, require_program, start_process, wait_until
from tests.support.servers import find_free_port, run_server

TOKEN = "sesame"
STREAM_NAMES = [f"camera{index}" for index in range(16)]
MAX_UPLOAD_BYTES = 2**24


@contextmanager
def run_dns_server(addresses):
    """Answer A queries from the dict `addresses`, which may change. Yield the port."""

    class Handler(DatagramRequestHandler):
        def handle(self):
            query = self.rfile.read()
            address = socket.inet_aton(addresses[query[13 : 13 + query[12]].decode()])
            # RFC 1035: a response with the question and one answer, whose name points to the question's.
            header, answer = struct.pack("!5H", 0x8180, 1, 1, 0, 0), struct.pack("!3HIH", 0xC00C, 1, 1, 1, 4)
            self.wfile.write(query[:2] + header + query[12:] + answer + address)

    with UDPServer(("127.0.0.1", 0), Handler) as dns_server:
        threading.Thread(target=dns_server.serve_forever, args=[0.05]).start()
        try:
            yield dns_server.server_address[1]
        finally:
            dns_server.shutdown()


class Cluster(ExitStack):
    def __init__(self):
        super().__init__()
        self.replica_port, self.proxy_port = find_free_port(), find_free_port()
        self.addresses, self.replicas = {}, {}
        self.client = Client(f"http://127.0.0.1:{self.proxy_port}", TOKEN, reconnect=False)
        self.http = self.enter_context(httpx.Client(base_url=self.client.url, params={"token": TOKEN}))

    def start_replica(self, name, address):
        server = run_server(host=address, port=self.replica_port, token=TOKEN, max_upload_bytes=MAX_UPLOAD_BYTES)
        self.replicas[name], self.addresses[name] = self.enter_context(server), address

    def start_proxy(self, nginx, directory):
        config = (REPOSITORY_ROOT / "docker/nginx.conf").read_text()
        for shipped_text, test_text in {
            "listen 8080": f"listen 127.0.0.1:{self.proxy_port}",
            "resolver 127.0.0.11": f"resolver 127.0.0.1:{self.enter_context(run_dns_server(self.addresses))}",
            ":8000": f":{self.replica_port}",
        }.items():
            assert shipped_text in config
            config = config.replace(shipped_text, test_text)
        paths = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        # Under root, nginx would switch to a default user that may not exist.
        user = f"user {directory.owner()} {directory.group()};"
        (directory / "nginx.conf").write_text(f"{user} daemon off; pid pid; events {{}} http {{ {paths} {config} }}")
        self.enter_context(start_process(nginx, "-p", directory, "-c", directory / "nginx.conf", "-e", "stderr"))
        wait_until(lambda: self.is_replica_reached("replica-1") and self.is_replica_reached("replica-2"))

    def is_replica_reached(self, name):
        with suppress(httpx.TransportError), ExitStack() as stack:
            if self.http.get("/readyz").is_success:
                for stream_name in STREAM_NAMES:
                    next(subscriber := self.client.subscribe(stream_name))
                    stack.callback(subscriber.close)
                return bool(self.http.get(f"{self.replicas[name].url}/v1/streams").json())
        return False


@pytest.fixture
def cluster(tmp_path):
    nginx = require_program("nginx")
    version = re.search(r"(\d+)\.(\d+)\.(\d+)", subprocess.run([nginx, "-v"], capture_output=True, text=True).stderr)
    if tuple(map(int, version.groups())) < (1, 27, 3) or sys.platform != "linux":
        pytest.skip("needs nginx 1.27.3 or later, and Linux's loopback range")
    with Cluster() as running_cluster:
        running_cluster.start_replica("replica-1", "127.0.0.2")
        running_cluster.start_replica("replica-2", "127.0.0.3")
        running_cluster.start_proxy(nginx, tmp_path)
        yield running_cluster


def is_listening(address, port):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


def assert_subscribers_meet_publishers(client, frames):
    for name in STREAM_NAMES:
        next(subscriber := client.subscribe(name))
        (gesture,) = get_gestures(client.publish(name, frames))
        assert read_until(subscriber, type="gesture")[-1] == gesture
        subscriber.close()


def test_streams_work_while_a_replica_stops_and_returns_at_another_address(cluster):
    frames = simulate_frames("tap", fps=15)
    assert_subscribers_meet_publishers(cluster.client, frames)
    cluster.replicas["replica-1"].stop()
    wait_until(lambda: not is_listening("127.0.0.2", cluster.replica_port))
    assert_subscribers_meet_publishers(cluster.client, frames)
    cluster.start_replica("replica-1", "127.0.0.4")
    wait_until(lambda: cluster.is_replica_reached("replica-1"))


def test_uploads_and_their_early_refusals_pass_through(cluster, tmp_path):
    save_recording(tmp_path / "tap.npz", simulate_frames("tap", fps=15))
    assert get_labels(cluster.client.recognize(tmp_path / "tap.npz").events) == ["tap"]
    responses = [cluster.http.post("/v1/recognize", files={"file": bytes(MAX_UPLOAD_BYTES)}) for _ in range(20)]
    assert {(response.status_code, "detail" in response.text) for response in responses} == {(413, True)}
