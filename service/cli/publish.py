"""The `publish` command."""

from typing import Annotated

import typer

from handcue.client import DEFAULT_SERVER, Client
from handcue.service.cli import options
from handcue.service.cli.printing import enable_client_logs, print_messages
from handcue.streaming import open_source
from handcue.streaming.sources import SIMULATED
from handcue.streaming.sources.realtime import replay_in_real_time


def publish(
    source: options.Source,
    stream: Annotated[str, typer.Option(help="The name of the stream.")] = "camera",
    server: options.ServerUrl = DEFAULT_SERVER,
    token: options.Token = None,
    model: options.ServerModel = None,
    realtime: Annotated[bool, typer.Option("--realtime", help="Send a file at its recorded frame rate.")] = False,
    send: options.Send = "points",
    wait: options.Wait = False,
    poses: options.Poses = False,
    hands: options.Hands = False,
    json: options.Json = False,
    *,
    source_options: options.SourceOptions,
    zone: options.InteractionZone,
    recognition_options: options.Recognition,
) -> None:
    """Send the frames of a source to a server, and print its replies. A file is sent losslessly."""
    enable_client_logs()
    frame_source = open_source(source, max_hands=recognition_options.max_hands, **source_options)
    needs_pacing = (realtime or source == SIMULATED) and not frame_source.is_live
    messages = Client(server, token, wait=wait).publish(
        stream,
        replay_in_real_time(frame_source) if needs_pacing else frame_source,
        lossless=not frame_source.is_live,
        model=model,
        send=send,
        poses=poses,
        hands=hands,
        zone=zone,
        options=recognition_options,
    )
    print_messages(messages, json=json, all_json=json)
