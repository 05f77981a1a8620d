"""The `recognize` command."""

from itertools import chain

import typer

from handcue.service.cli import options
from handcue.service.cli.printing import print_messages
from handcue.service.loading import load_model
from handcue.streaming import InputError, open_source
from handcue.streaming.inference.bundle import select_default_model


def recognize(
    source: options.Source,
    model: options.OptionalModel = None,
    device: options.Device = "cpu",
    runtime: options.Runtime = "onnx",
    poses: options.Poses = False,
    hands: options.Hands = False,
    json: options.Json = False,
    *,
    source_options: options.SourceOptions,
    zone: options.InteractionZone,
    recognition_options: options.Recognition,
) -> None:
    """Print the gestures of a source, without a server."""
    frames = iter(open_source(source, max_hands=recognition_options.max_hands, **source_options))
    if not (first_frame := next(frames, None)):
        raise InputError(f"{source} has no frames.")
    recognizer = load_model(model or select_default_model(first_frame), device, runtime)
    stream = recognizer.open_stream(zone, recognition_options, poses=poses, hands=hands)
    results = stream.process_frames(chain([first_frame], frames))
    print_messages((event for result in results for event in result.events), json=json)
    if not stream.step_count:
        range_m, advice = stream.zone.range_m, ""
        if range_m:
            advice = f" between {range_m[0]:g} and {range_m[1]:g} m. Check --range-m, and --depth-scale or --unit"
        typer.echo(f"No {recognizer.manifest.preprocessing.region} was detected{advice}.", err=True)
