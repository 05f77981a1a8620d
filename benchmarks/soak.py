"""Checks a new server for leaks under churning clients, previews, uploads and invalid input. Linux only.

    python benchmarks/soak.py [MINUTES] [--accelerated]

The default load takes under a tenth of a core. `--accelerated` shortens the pauses between rounds 50 times.
"""

import argparse
import json
import logging
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
from websockets.client import ClientProtocol
from websockets.sync.client import ClientConnection, connect
from websockets.uri import parse_uri

from handcue.client import Client
from handcue.streaming import Camera, save_recording
from handcue.streaming.protocol import codec
from handcue.streaming.sources.realtime import replay_in_real_time
from handcue.streaming.sources.simulated import SimulatedSource

SERVE_COMMAND = [sys.executable, "-m", "handcue.service.cli", "serve", "--port", "0", "--log-level", "warning"]
GAUGES = "process_open_fds", "handcue_tasks", "handcue_streams", "handcue_subscribers"
SAMPLE_COUNT = 20
MAX_GROWTH_FRACTION = 0.01
# The server drops a peer that does not answer pings within 20 s, and its socket 30 s later at most.
CLEANUP_TIMEOUT_S = 45


class SoakClients:
    """Each `run_*` method is one round of one kind of client."""

    def __init__(self, url: str, directory: Path, is_accelerated: bool) -> None:
        camera = Camera(width=640, height=480, intrinsics=(460, 460, 320, 240), depth_scale=0.001)
        self.url, self.http = url, httpx.Client(base_url=url, timeout=60, trust_env=False)
        self._is_accelerated = is_accelerated
        self._frames = list(SimulatedSource(["tap"], camera=camera, fps=15, pause_s=0.7))
        self._hello = codec.create_hello(self._frames[0]).model_dump_json()
        self._stalled_sockets: list[socket.socket] = []
        save_recording(directory / "tap.npz", self._frames)
        self._recording = (directory / "tap.npz").read_bytes()

    def run_publisher(self, index: int) -> None:
        """Publish a whole gesture, with a preview subscriber and all optional messages."""
        frames = self._frames if self._is_accelerated else replay_in_real_time(self._frames)
        with self._connect("steady/preview"), self._connect("steady/events?interim=true&poses=true&hands=true"):
            messages = Client(self.url).publish("steady", frames, send=("depth", "points")[index % 2])
            assert [message.label for message in messages if message.type == "gesture"] == ["tap"]

    def run_churn(self, index: int) -> None:
        """Disconnect in mid-stream under a new name, with or without a closing handshake."""
        with self._connect(f"churn{index}/events?interim=true"), self._connect(f"churn{index}/publish") as publisher:
            publisher.send(self._hello)
            for frame in self._frames[: index % 7]:
                publisher.send(codec.encode_frame(frame))
            if index % 2:
                publisher.socket.shutdown(socket.SHUT_RDWR)

    def run_invalid_input(self, index: int) -> None:
        with self._connect(f"invalid{index}/publish") as publisher:
            for message in [["{"], [b"x"], [self._hello, bytes(index % 999)], [self._hello, "[]"]][index % 4]:
                publisher.send(message)
            assert "error" in (json.loads(message)["type"] for message in publisher)
        assert self.http.post("/v1/recognize", files={"file": bytes(index % 999 * 100)}).status_code == 422

    def run_upload(self, index: int) -> None:
        assert self.http.post("/v1/recognize", files={"file": ("tap.npz", self._recording)}).json()["events"]
        self.http.put("/v1/streams/steady/settings", json={"max_hands": 1 + index % 2}).raise_for_status()

    def run_stalled_subscriber(self, index: int) -> None:
        """Subscribe, and then neither read nor answer pings, so that only the server can end the connection."""
        protocol = ClientProtocol(parse_uri(f"ws{self.url[4:]}/v1/streams/steady/events?interim=true"))
        protocol.send_request(protocol.connect())
        self._stalled_sockets.append(stalled_socket := socket.socket())
        stalled_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled_socket.connect((protocol.uri.host, protocol.uri.port))
        stalled_socket.sendall(b"".join(protocol.data_to_send()))

    def _connect(self, path: str) -> ClientConnection:
        return connect(f"ws{self.url[4:]}/v1/streams/{path}", compression=None, max_queue=None, open_timeout=60)


def sample_usage(clients: SoakClients, pid: int) -> dict[str, float]:
    """`data_mb` excludes mapped code, whose pages the kernel may drop, which would hide a leak."""
    text = clients.http.get("/metrics").text + Path(f"/proc/{pid}/status").read_text()

    def read_value(name: str) -> float:
        return float(re.search(rf"^{name}:?\s+(\S+)", text, re.MULTILINE)[1])

    data_mb = (read_value("RssAnon") + read_value("VmSwap")) * 1024 / 1e6
    usage = {name: read_value(name) for name in ("process_cpu_seconds_total", *GAUGES, "Threads")}
    return usage | {"data_mb": data_mb}


def repeat_rounds(run_round: Callable[[int], None], pause_s: float, deadline_s: float) -> int:
    round_count = 0
    while time.monotonic() < deadline_s:
        run_round(round_count)
        round_count += 1
        time.sleep(pause_s)
    return round_count


def run_soak(clients: SoakClients, pid: int, duration_s: float, pause_scale: float) -> list[str]:
    """Print the server's usage over time, and return the names of the resources that leaked."""
    pauses_s = {
        clients.run_publisher: 2 * pause_scale,
        clients.run_churn: 1.5 * pause_scale,
        clients.run_invalid_input: 3 * pause_scale,
        clients.run_upload: 20 * pause_scale,
        clients.run_stalled_subscriber: 10,
    }
    samples, start_s, start_cpu_s = [sample_usage(clients, pid)], time.monotonic(), time.process_time()
    print("minute", *samples[0], sep="  ")
    with ThreadPoolExecutor(len(pauses_s)) as pool:
        rounds = {
            run.__name__: pool.submit(repeat_rounds, run, pause_s, start_s + duration_s)
            for run, pause_s in pauses_s.items()
        }
        for _ in range(SAMPLE_COUNT):
            # A client's exception is printed at once, since the other clients continue until the deadline.
            for future in wait(rounds.values(), duration_s / SAMPLE_COUNT).done:
                if error := future.exception():
                    print(f"A client failed: {error!r}")
            samples.append(sample_usage(clients, pid))
            row = {"minute": (time.monotonic() - start_s) / 60} | samples[-1]
            print(*(f"{value:{len(name)}.1f}" for name, value in row.items()), sep="  ", flush=True)
    print("Rounds:", {name: future.result() for name, future in rounds.items()})
    server_cpu_s = samples[-1]["process_cpu_seconds_total"] - samples[0]["process_cpu_seconds_total"]
    client_cpu_s = time.process_time() - start_cpu_s
    print(
        f"Cores in use: {server_cpu_s / duration_s:.3f} by the server, {client_cpu_s / duration_s:.3f} by the clients"
    )

    # Thread pools and the allocator's arenas fill in the first quarter. A median ignores frames in flight.
    quarters = np.reshape([sample["data_mb"] for sample in samples[1:]], (4, -1))
    early_mb, late_mb = np.median(quarters[[1, 3]], axis=1)
    print(f"Data memory: {early_mb:.1f} MB in the second quarter, {late_mb:.1f} MB in the last")
    time.sleep(CLEANUP_TIMEOUT_S)
    final_usage = sample_usage(clients, pid)
    leaks = [name for name in GAUGES if final_usage[name] > samples[0][name]]
    leaks += ["threads"] * (final_usage["Threads"] > max(sample["Threads"] for sample in samples[: SAMPLE_COUNT // 2]))
    return leaks + ["memory"] * bool(late_mb > early_mb * (1 + MAX_GROWTH_FRACTION))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", type=float, nargs="?", default=60)
    parser.add_argument("--accelerated", action="store_true")
    arguments = parser.parse_args()
    logging.getLogger("websockets.client").setLevel(logging.CRITICAL)  # It logs each socket that `run_churn` cuts.
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        environment = os.environ | {"HANDCUE_STATE_DIR": directory}
        server = stack.enter_context(
            subprocess.Popen(SERVE_COMMAND, stdout=subprocess.PIPE, text=True, env=environment)
        )
        stack.callback(server.terminate)
        clients = SoakClients(server.stdout.readline().split()[-1], Path(directory), arguments.accelerated)
        leaks = run_soak(clients, server.pid, 60 * arguments.minutes, 0.02 if arguments.accelerated else 1)
    sys.exit(f"Leaked: {', '.join(leaks)}" if leaks else 0)


if __name__ == "__main__":
    main()
