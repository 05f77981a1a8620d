"""Measures a server's latency under load, and formats and plots the result."""

import time
from pathlib import Path
from typing import Self

import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel

from handcue.client.benchmark.load_generator import LoadGenerator, Timings
from handcue.client.rest import send_request
from handcue.client.sync_client import Client
from handcue.streaming.core.errors import InputError

MAX_ECHO_DURATION_S = 5


class Percentiles(BaseModel, frozen=True):
    p50_ms: float
    p99_ms: float
    worst_ms: float

    @classmethod
    def from_timings(cls, timings: Timings) -> Self:
        p50, p99, worst = 1000 * np.percentile(timings.latency_s, [50, 99, 100])
        return cls(p50_ms=p50, p99_ms=p99, worst_ms=worst)


class LatencyReport(Percentiles, frozen=True):
    """Latency from a frame's scheduled send time to its prediction. `echo` is the same traffic without recognition."""

    frames: int
    predictions: int
    dropped_frames: int
    echo: Percentiles
    p50_over_echo: float
    stage_ms: dict[str, float]
    """The server's mean time for each stage, over all its streams."""
    server_cores: float | None
    """The server's CPU seconds per second, or None if its operating system does not report them."""


def measure_latency(client: Client, load: LoadGenerator, seconds: float) -> tuple[LatencyReport, Timings]:
    echo = Percentiles.from_timings(load.run(min(seconds, MAX_ECHO_DURATION_S), echo=True))
    initial_metrics, start_s = _fetch_metrics(client), time.perf_counter()
    timings = load.run(seconds)
    elapsed_s = time.perf_counter() - start_s
    increases = {key: value - initial_metrics.get(key, 0) for key, value in _fetch_metrics(client).items()}
    if not timings.latency_s:
        raise InputError("No hand was detected in the recording, so there is no prediction latency to measure.")
    latency, cpu_time_s = Percentiles.from_timings(timings), increases.get(("process_cpu_seconds_total", ""))
    stage_ms = {
        stage: 1000 * increases["handcue_stage_seconds_sum", stage] / count
        for (name, stage), count in increases.items()
        if name == "handcue_stage_seconds_count" and count > 0
    }
    report = LatencyReport(
        **latency.model_dump(),
        frames=timings.frame_count,
        predictions=len(timings.latency_s),
        dropped_frames=timings.dropped_frame_count,
        echo=echo,
        p50_over_echo=latency.p50_ms / echo.p50_ms,
        stage_ms=stage_ms,
        server_cores=None if cpu_time_s is None else cpu_time_s / elapsed_s,
    )
    return report, timings


def format_report(report: LatencyReport, send_mode: str) -> str:
    lines = [
        f"{report.frames} frames of {send_mode}, {report.predictions} predictions, {report.dropped_frames} dropped",
        f"{'ms':<20} {'p50':>8} {'p99':>8} {'worst':>8}",
        *(
            f"{name:<20} {row.p50_ms:8.2f} {row.p99_ms:8.2f} {row.worst_ms:8.2f}"
            for name, row in (("frame to prediction", report), ("bare echo", report.echo))
        ),
        f"p50 is {report.p50_over_echo:.1f}x the echo's",
        "Server's mean ms: " + ", ".join(f"{stage} {mean_ms:.3f}" for stage, mean_ms in report.stage_ms.items()),
    ]
    if report.server_cores is not None:
        lines.append(f"Server's load: {report.server_cores:.2f} cores")
    return "\n".join(lines)


def plot_latency(report: LatencyReport, timings: Timings, path: Path) -> None:
    from matplotlib.figure import Figure  # From the `plot` extra.

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(timings.scheduled_s, 1000 * np.array(timings.latency_s), ".", markersize=2, alpha=0.5)
    lines = {"p99": report.p99_ms, "p50": report.p50_ms, "echo p50": report.echo.p50_ms}
    for color_index, (name, latency_ms) in enumerate(lines.items(), 1):
        axes.axhline(latency_ms, color=f"C{color_index}", label=f"{name} {latency_ms:.2f} ms")
    axes.set(xlabel="seconds", ylabel="frame to prediction, ms", yscale="log")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=120)


def _fetch_metrics(client: Client) -> dict[tuple[str, str], float]:
    """Return the server's Prometheus samples by name and `stage` label."""
    response = send_request(client.config, "GET", "/metrics")
    samples = (sample for family in text_string_to_metric_families(response.text) for sample in family.samples)
    return {(sample.name, sample.labels.get("stage", "")): sample.value for sample in samples}
