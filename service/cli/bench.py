"""The `bench` command."""

from typing import Annotated

import typer

from handcue.client import DEFAULT_SERVER, Client
from handcue.client.benchmark.latency_report import format_report, measure_latency, plot_latency
from handcue.client.benchmark.load_generator import LoadGenerator, load_recordings
from handcue.service.cli import options
from handcue.streaming import open_source
from handcue.streaming.sources import SIMULATED


def bench(
    sources: Annotated[list[str] | None, typer.Argument(help="Recordings to replay.", show_default=SIMULATED)] = None,
    clients: Annotated[int, typer.Option(min=1, max=10_000, help="The number of concurrent streams.")] = 1,
    seconds: Annotated[float, typer.Option(min=0.5, max=86_400, help="The duration. Recordings repeat.")] = 10,
    send: options.Send = "depth",
    server: options.ServerUrl = DEFAULT_SERVER,
    token: options.Token = None,
    model: options.ServerModel = None,
    max_p99_ms: Annotated[
        float | None, typer.Option(min=0, help="Exit with 1 if p99 exceeds this, or if over 1% of steps are dropped.")
    ] = None,
    plot: options.Plot = None,
    json: options.Json = False,
    *,
    source_options: options.SourceOptions,
) -> None:
    """Replay recordings against a running server as many clients, and report the latency."""
    client = Client(server, token)
    recordings = load_recordings([open_source(source, **source_options) for source in sources or [SIMULATED]], seconds)
    report, timings = measure_latency(client, LoadGenerator(client, recordings, clients, send, model), seconds)
    typer.echo(report.model_dump_json() if json else format_report(report, send))
    if plot:
        plot_latency(report, timings, plot)
    if max_p99_ms is not None and (report.p99_ms > max_p99_ms or report.dropped_frames > report.predictions / 99):
        result = f"p99 is {report.p99_ms:.2f} ms, with {report.dropped_frames} frames dropped"
        typer.echo(f"handcue: {result}; --max-p99-ms is {max_p99_ms:g}.", err=True)
        raise typer.Exit(1)
