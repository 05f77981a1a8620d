"""The `record` and `simulate` commands."""

import math
import shlex
import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from handcue.client import DEFAULT_SERVER
from handcue.service.cli import options
from handcue.streaming import InputError, Zone, open_source, save_recording
from handcue.streaming.core.preprocessing_config import Region
from handcue.streaming.formats.frame_log import get_partial_path
from handcue.streaming.formats.recorder import record as record_frames
from handcue.streaming.sources import FrameSource
from handcue.streaming.sources.realtime import limit_duration

STREAM_PREFIX = "stream:"
SOURCE_HELP = (
    "`realsense[:SERIAL]`, `webcam[:INDEX]`, `simulated`, a recording, a colour video, or `stream:NAME` on --server."
)


def record(
    source: Annotated[str, typer.Argument(help=SOURCE_HELP)] = "realsense",
    out: Annotated[
        Path | None, typer.Argument(help="The .npz file or, with --label, the directory.", show_default="gestures")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(min=0, help="The duration.", show_default="until Ctrl+C, or 3 for a take")
    ] = None,
    label: Annotated[str | None, typer.Option(help="Prompt for takes of this gesture, or for `none`.")] = None,
    subject: Annotated[str | None, typer.Option(help="The name of the person who performs the takes.")] = None,
    takes: Annotated[int, typer.Option(min=1, help="The number of takes.")] = 10,
    region: Annotated[Region, typer.Option(help="What each take must contain.")] = "hand",
    server: options.ServerUrl = DEFAULT_SERVER,
    token: options.Token = None,
    *,
    source_options: options.SourceOptions,
    zone: options.InteractionZone,
) -> None:
    """Save a source as an .npz recording or, with --label, record takes of your own gesture.

    Frames are saved unchanged. The zone decides only whether a take contains a hand.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if label is None:
        if out is None:
            raise InputError("Give the .npz file to write, or --label to record takes of a gesture.")
        _validate_output_path(out)
        _record_file(_open_source(source, server, token, source_options, zone)[0], out, seconds)
        return
    from handcue.service.cli.guided_recording import GuidedRecorder

    output_directory = out or Path("gestures")
    recorder = GuidedRecorder(output_directory, label, subject, region)
    frames, zone = _open_source(source, server, token, source_options, zone)
    recorder.record_takes(frames, zone, takes, seconds)
    typer.echo(f"Record more, or run: {_format_train_command(output_directory, region, zone)}")


def simulate(
    out: Annotated[Path, typer.Argument(help="The .npz file to write.")],
    gestures: Annotated[list[str] | None, typer.Argument(help="The labels to perform.", show_default="all 14")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Varies hand position, gesture speed and sensor noise.")] = 0,
    fps: Annotated[float, typer.Option(min=2, max=300, help="Frames per second.")] = 30,
    json: options.Json = False,
) -> None:
    """Record the simulated camera, and print the start and end time of each gesture."""
    from handcue.streaming.sources.simulated import GESTURES, SimulatedSource

    _validate_output_path(out)
    source = SimulatedSource(gestures or GESTURES, seed=seed, fps=fps)
    save_recording(out, source)
    for gesture in source.performed:
        line = f"{gesture.start:6.2f} to {gesture.end:6.2f} s  simulated {gesture.label}"
        typer.echo(gesture.model_dump_json() if json else line)


def _open_source(
    source: str, server: str, token: str | None, source_options: dict[str, Any], zone: Zone
) -> tuple[FrameSource, Zone]:
    """Return the source and its zone. For a server's stream, `zone` overrides the stream's own."""
    if not source.startswith(STREAM_PREFIX):
        return open_source(source, **source_options), zone
    from handcue.service.cli.stream_source import ServerStreamSource

    stream = ServerStreamSource(server, token, source.removeprefix(STREAM_PREFIX))
    return stream, stream.read_zone().override(zone)


def _record_file(source: FrameSource, path: Path, duration_s: float | None) -> None:
    from handcue.client import ServerError

    typer.echo("Recording. Press Ctrl+C to stop.", err=True)
    try:
        record_frames(limit_duration(source, math.inf if duration_s is None else duration_s), path)
    except (InputError, OSError, ServerError) as error:
        if not (partial_path := get_partial_path(path)).exists():
            raise
        raise InputError(
            f"{path} was not completed: {str(error).removesuffix('.')}. The frames recorded so far are intact in "
            f"{partial_path}. To convert them, run: handcue record {shlex.quote(str(partial_path))} NEW.npz"
        ) from error
    typer.echo(f"Wrote {path}.", err=True)


def _format_train_command(data_directory: Path, region: Region, zone: Zone) -> str:
    command = ["handcue", "train", "--data", str(data_directory), "--out", "my-gestures"]
    if region != "hand":
        command += ["--region", region]
    for name, value in zone.model_dump(exclude_defaults=True).items():
        numbers = value if isinstance(value, tuple) else (value,)
        command += [f"--{name.replace('_', '-')}", ",".join(f"{number:g}" for number in numbers)]
    return shlex.join(command)


def _validate_output_path(path: Path) -> None:
    if path.suffix.lower() != ".npz":
        raise InputError(f"The output must be an .npz file; got {path}.")
    if not path.parent.is_dir():
        raise InputError(f"The directory {path.parent} does not exist.")
    for existing_path in (path, get_partial_path(path)):
        if existing_path.exists():
            raise InputError(f"{existing_path} already exists. Choose another output path.")
