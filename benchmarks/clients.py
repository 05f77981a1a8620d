"""Times command start-up, both Python clients and `handcue forward`: python benchmarks/clients.py"""

import asyncio
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from statistics import median
from threading import Thread

from timing import QUICK

from handcue.client import AsyncClient, Client
from handcue.streaming.sources.simulated import SimulatedSource

HANDCUE = [sys.executable, "-m", "handcue.service.cli"]
REPEAT_COUNT = 1 if QUICK else 9


@contextmanager
def start_command(*arguments: str) -> Iterator[subprocess.Popen]:
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*HANDCUE, *arguments], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def time_first_line_s(*arguments: str) -> float:
    start_s = time.perf_counter()
    with start_command(*arguments) as process:
        process.stdout.readline()
        return time.perf_counter() - start_s


def time_cpu_s(function: Callable[[], object]) -> float:
    start_s = time.process_time()
    function()
    return time.process_time() - start_s


def publish_blocking(send_mode: str) -> None:
    list(client.publish("benchmark", frames, send=send_mode))


def publish_async(send_mode: str) -> None:
    async def publish_frames() -> None:
        async for _ in AsyncClient(client.url).publish("benchmark", frames, send=send_mode):
            pass

    asyncio.run(publish_frames())


def time_forwarding_s(option: str, target: str, receive_times_s: list[float]) -> list[float]:
    """Return the delays from the server's time stamp of each gesture to its arrival at the target."""
    with start_command("forward", "forward", "--server", client.url, option, target) as process:
        process.stdout.readline()
        messages = [message for _ in range(REPEAT_COUNT) for message in client.publish("forward", frames)]
        time.sleep(0.5)
    event_times_s = [message.unix_time for message in messages if message.type == "gesture"]
    return [receive_s - event_s for receive_s, event_s in zip(receive_times_s, event_times_s, strict=True)]


class WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        webhook_times_s.append(time.time())
        self.send_response_only(204)
        self.end_headers()


def receive_datagrams() -> None:
    while udp_socket.recv(1024):
        osc_times_s.append(time.time())


frames = list(SimulatedSource(["tap"] if QUICK else ["swipe_right", "tap", "grab"]))
with start_command("serve", "--port", "0", "--log-level", "error") as server:
    client = Client(server.stdout.readline().split()[-1])
    print(f"Medians of {REPEAT_COUNT} runs")
    for arguments in ["--help"], ["watch", "--server", client.url]:
        start_up_s = median(time_first_line_s(*arguments) for _ in range(REPEAT_COUNT))
        print(f"handcue {arguments[0]:<7} to its first line   {start_up_s:6.2f} s")

    for send_mode in "points", "depth":
        for name, publish in ("Client", publish_blocking), ("AsyncClient", publish_async):
            cpu_s = median(time_cpu_s(partial(publish, send_mode)) for _ in range(REPEAT_COUNT))
            print(f"{f'{name}.publish, {send_mode}':<35} {1000 * cpu_s / len(frames):6.2f} ms of CPU per 640x480 frame")

    osc_times_s, webhook_times_s = [], []
    udp_socket, http_server = socket.socket(type=socket.SOCK_DGRAM), HTTPServer(("127.0.0.1", 0), WebhookHandler)
    udp_socket.bind(("127.0.0.1", 0))
    for receive in receive_datagrams, http_server.serve_forever:
        Thread(target=receive, daemon=True).start()
    for option, target, receive_times_s in (
        ("--osc", f"127.0.0.1:{udp_socket.getsockname()[1]}", osc_times_s),
        ("--webhook", f"http://127.0.0.1:{http_server.server_port}", webhook_times_s),
    ):
        delay_s = median(time_forwarding_s(option, target, receive_times_s))
        print(f"{f'forward {option}':<35} {1000 * delay_s:6.2f} ms from the server to the target")
