"""Measures a real server's capacity and latency, in under two minutes. Linux only: python benchmarks/service.py

The server runs on one core and its clients on the others, except in the last measurement.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from timing import QUICK, print_matrix_speed, simulate_recording
from websockets.frames import Frame, Opcode
from websockets.sync.client import connect

from handcue.client import Client
from handcue.client.benchmark.latency_report import measure_latency
from handcue.client.benchmark.load_generator import LoadGenerator
from handcue.streaming import DepthFrame, Recognizer, Zone
from handcue.streaming.protocol import codec
from handcue.streaming.tracking.tracker import Tracker

SERVE_COMMAND = [sys.executable, "-m", "handcue.service.cli", "serve", "--port", "0", "--log-level", "warning"]
LATENCY_DURATION_S, THROUGHPUT_DURATION_S, UPLOAD_DURATION_S = (1, 0.2, 1) if QUICK else (8, 3, 30)
LOADS = [("depth", 2)] if QUICK else [("depth", 1), ("depth", 40), ("points", 1), ("points", 200)]
FRAME_RATE_HZ = 30
THROUGHPUT_STREAM_COUNT = 2 if QUICK else 16


@dataclass(frozen=True)
class ServerProcess:
    client: Client
    pid: int

    def read_cpu_time_s(self) -> float:
        tasks = Path(f"/proc/{self.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def read_memory_mb(self, field: str) -> float:
        return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) * 1024 / 1e6


@contextmanager
def start_server(server_cores: Sequence[int], client_cores: Sequence[int]) -> Iterator[ServerProcess]:
    os.sched_setaffinity(0, server_cores)
    with subprocess.Popen(SERVE_COMMAND, stdout=subprocess.PIPE, text=True) as process:
        os.sched_setaffinity(0, client_cores)
        try:
            yield ServerProcess(Client(process.stdout.readline().split()[-1]), process.pid)
        finally:
            process.terminate()


def print_latencies(server: ServerProcess, frames: Sequence[DepthFrame]) -> None:
    idle_mb = server.read_memory_mb("VmRSS")
    for send, client_count in LOADS:
        load = LoadGenerator(server.client, [frames], client_count, send, None)
        report, _ = measure_latency(server.client, load, LATENCY_DURATION_S)
        print(
            f"{client_count:3} x {send:<6}  p50 {report.p50_ms:5.2f} ms (echo {report.echo.p50_ms:.2f})  "
            f"p99 {report.p99_ms:5.2f} ms (echo {report.echo.p99_ms:.2f})  {report.dropped_frames} dropped  "
            f"{report.server_cores:.2f} cores  peak {server.read_memory_mb('VmHWM') - idle_mb:.0f} MB over idle"
        )


def encode_recording(frames: Sequence[DepthFrame], send: str) -> tuple[str, bytes]:
    """Return a hello, and the masked WebSocket frames of a lossless publisher, which then costs almost no CPU time."""
    hello = codec.create_hello(frames[0], lossless=True).model_dump_json(exclude_unset=True)
    if send == "points":
        manifest = Recognizer.load().manifest
        frames = filter(None, map(Tracker(manifest.step_rate_hz, manifest.preprocessing, Zone()).track_frame, frames))
        hello = '{"type": "hello", "kind": "points", "tracked": true, "lossless": true}'
    messages = [Frame(Opcode.BINARY, codec.encode_frame(frame)) for frame in frames]
    messages += [Frame(Opcode.TEXT, b'{"type": "%s"}' % control) for control in (b"reset", b"end")]
    return hello, b"".join(message.serialize(mask=True) for message in messages)


def measure_throughput(server: ServerProcess, frames: Sequence[DepthFrame], send: str) -> float:
    """Print and return the seconds of video that the server recognizes per second, when it always has a backlog."""
    hello, data = encode_recording(frames, send)

    def publish_repeatedly(index: int) -> int:
        url, round_count = f"ws{server.client.url[4:]}/v1/streams/{send}{index}/publish", 0
        with connect(url, compression=None, max_queue=None) as socket:
            socket.send(hello)
            while not round_count or time.perf_counter() < start_s + THROUGHPUT_DURATION_S:
                with socket.protocol_mutex:  # Keeps a pong from being written inside a frame.
                    socket.socket.sendall(data)
                next(message for message in socket if '"done"' in message)
                round_count += 1
        return round_count

    start_s, start_cpu_s = time.perf_counter(), server.read_cpu_time_s()
    with ThreadPoolExecutor(THROUGHPUT_STREAM_COUNT) as pool:
        video_s = sum(pool.map(publish_repeatedly, range(THROUGHPUT_STREAM_COUNT))) * len(frames) / FRAME_RATE_HZ
    elapsed_s, cpu_s = time.perf_counter() - start_s, server.read_cpu_time_s() - start_cpu_s
    print(
        f"  {send:<6} {video_s / elapsed_s:4.0f} streams, in {cpu_s / elapsed_s:.2f} cores: "
        f"{1000 * cpu_s / video_s:.2f} ms of CPU time per second of video"
    )
    return video_s / elapsed_s


def measure_fan_out_ms(server: ServerProcess, frames: Sequence[DepthFrame], subscriber_count: int) -> float:
    """Return the server's CPU time per step when every subscriber takes every prediction."""
    with ExitStack() as stack:
        for _ in range(subscriber_count):
            next(stack.enter_context(closing(server.client.subscribe("fan-out", interim=True))))
        start_cpu_s = server.read_cpu_time_s()
        *_, done = server.client.publish("fan-out", frames)
        time.sleep(0.5)
        return 1000 * (server.read_cpu_time_s() - start_cpu_s) / done.steps


def measure_upload_speed(server: ServerProcess, frames: Sequence[DepthFrame]) -> float:
    """Return the seconds of uncompressed video that are uploaded and recognized per second."""
    depth = np.stack([frames[index % len(frames)].depth for index in range(FRAME_RATE_HZ * UPLOAD_DURATION_S)])
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        timestamps = np.arange(len(depth)) / FRAME_RATE_HZ
        np.savez(
            file.name, depth=depth, timestamps=timestamps, intrinsics=frames[0].camera.intrinsics, depth_scale=0.001
        )
        start_s = time.perf_counter()
        server.client.recognize(file.name)
        return UPLOAD_DURATION_S / (time.perf_counter() - start_s)


def main() -> None:
    print_matrix_speed()
    frames, cores = simulate_recording(), sorted(os.sched_getaffinity(0))
    short_frames = frames[: 3 * FRAME_RATE_HZ]
    start_s = time.perf_counter()
    with start_server(cores[:1], cores[1:] or cores) as server:
        print(
            f"Listening {time.perf_counter() - start_s:.2f} s after start, in {server.read_memory_mb('VmRSS'):.0f} MB"
        )
        print_latencies(server, frames)
        for subscriber_count in 1, 10 if QUICK else 100:
            fan_out_ms = measure_fan_out_ms(server, frames, subscriber_count)
            print(f"{subscriber_count:3} subscribers: {fan_out_ms:.2f} ms of CPU time per step")
        print(f"An uncompressed upload of {UPLOAD_DURATION_S} s: {measure_upload_speed(server, frames):.1f}x real time")
        print("Throughput on one core:")
        one_core = {send: measure_throughput(server, short_frames, send) for send in ("depth", "points")}
    with start_server(cores[:2], cores[2:] or cores) as server:
        print(f"Throughput on two cores{'' if cores[2:] else ', shared with the clients'}:")
        for send, one_core_streams in one_core.items():
            print(f"    {measure_throughput(server, short_frames, send) / one_core_streams:.2f}x one core")


if __name__ == "__main__":
    main()
