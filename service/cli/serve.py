"""The `demo`, `serve` and `token` commands."""

import difflib
import gc
import logging
import os
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlencode

import typer
from pydantic import ValidationError

from handcue.service.api.tokens import derive_read_only_token, load_or_create_token, resolve_token
from handcue.service.cli import options
from handcue.service.cli.printing import format_event
from handcue.service.log_config import configure_logging
from handcue.service.settings import LogLevel, Settings
from handcue.streaming.core.errors import InputError, format_validation_error

if TYPE_CHECKING:
    from handcue.service.server import Server

ENVIRONMENT_PREFIX = "HANDCUE_"
# Read by other commands and by the tests, which may share an environment with `serve`.
OTHER_VARIABLES = ("HANDCUE_SERVER", "HANDCUE_TEST_DATA")

Port = Annotated[int | None, typer.Option(help="The TCP port. 0 selects a free one.", show_default="8000")]

logger = logging.getLogger(__name__)


def _create_limit_option(name: str, description: str) -> Any:
    return typer.Option(
        help=description, show_default=str(Settings.model_fields[name].default), rich_help_panel="Limits"
    )


def demo(
    gestures: Annotated[list[str] | None, typer.Argument(help="The gestures to simulate.", show_default="all")] = None,
    once: Annotated[bool, typer.Option("--once", help="Exit after the last gesture.")] = False,
    model: options.OptionalModel = None,
    port: Port = None,
) -> None:
    """Serve a simulated camera and print its gestures."""
    from handcue.client import Client
    from handcue.service.server import Server
    from handcue.streaming.sources.simulated import GESTURES, SimulatedSource

    source = SimulatedSource(gestures or GESTURES)
    # The demo must neither use nor change the stored settings of a real camera.
    with TemporaryDirectory() as directory:
        settings = _create_settings(model=model, port=port, stream_settings_file=Path(directory, "streams.json"))
        server = Server(settings, {"camera": source}, loop=not once)
        typer.echo(f"A simulated camera is live at {_get_printable_link(server)}\nPress Ctrl+C to stop.")
        server_thread = Thread(target=server.run)
        server_thread.start()
        try:
            for message in Client(server.url, server.token, reconnect=False).subscribe("camera"):
                if message.type == "gesture":
                    started = [gesture.label for gesture in source.performed if gesture.start <= message.time]
                    typer.echo(f"{format_event(message)}  (simulated: {started[-1] if started else 'nothing'})")
                elif once and message.type == "status" and message.source == "ended":
                    break
        finally:
            server.stop()
            server_thread.join()


def serve(
    context: typer.Context,
    source: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]SOURCE", envvar="HANDCUE_SOURCE", help="Publish a source as stream NAME, or `camera`."
        ),
    ] = None,
    loop: Annotated[
        bool, typer.Option("--loop", envvar="HANDCUE_LOOP", help="Repeat each recording when it ends.")
    ] = False,
    model: options.OptionalModel = None,
    host: Annotated[
        str | None, typer.Option(help="Any address but loopback requires a token.", show_default="127.0.0.1")
    ] = None,
    port: Port = None,
    allow_origin: Annotated[list[str] | None, typer.Option(help="Allow web pages of this origin.")] = None,
    device: options.Device = "cpu",
    runtime: options.Runtime = "onnx",
    log_level: Annotated[LogLevel | None, typer.Option(show_default="info")] = None,
    max_streams: Annotated[int | None, _create_limit_option("max_streams", "Publishers at once.")] = None,
    max_subscribers: Annotated[int | None, _create_limit_option("max_subscribers", "Subscribers at once.")] = None,
    max_uploads: Annotated[int | None, _create_limit_option("max_uploads", "Uploads at once.")] = None,
    max_upload_bytes: Annotated[int | None, _create_limit_option("max_upload_bytes", "An upload's size.")] = None,
    max_unpacked_bytes: Annotated[
        int | None, _create_limit_option("max_unpacked_bytes", "An upload's decoded size.")
    ] = None,
    max_upload_duration_s: Annotated[
        float | None, _create_limit_option("max_upload_duration_s", "An uploaded recording's duration.")
    ] = None,
    idle_timeout_s: Annotated[
        float | None, _create_limit_option("idle_timeout_s", "For a silent publisher or a stalled upload.")
    ] = None,
    *,
    source_options: options.SourceOptions,
    zone: options.InteractionZone,
    recognition: options.Recognition,
) -> None:
    """Run the server."""
    settings = _create_settings(
        **{name: context.params[name] for name in Settings.model_fields.keys() & context.params}
    )
    source_addresses = _parse_named_sources(source or [])
    secret = resolve_token(settings)
    configure_logging(settings.log_level, [secret, derive_read_only_token(secret)] if secret else [])
    _warn_about_unknown_variables([str(parameter.envvar) for parameter in context.command.params])
    from handcue.service.server import Server
    from handcue.streaming.sources import open_source

    sources = {
        name: open_source(address, max_hands=recognition.max_hands, **source_options)
        for name, address in source_addresses.items()
    }
    server = Server(settings, sources, loop=loop, zone=zone, options=recognition)
    # uvicorn handles SIGTERM, drains, and then raises it again. This handler turns that into exit status 0.
    signal.signal(signal.SIGTERM, lambda *_: server.stop())
    # Full collections would otherwise pause every stream to scan the objects of the imported libraries.
    gc.collect()
    gc.freeze()
    typer.echo(f"Serving at {_get_printable_link(server)}")
    server.run()


def token(
    read_only: Annotated[bool, typer.Option("--read-only", help="The form that can only subscribe and read.")] = False,
    link: Annotated[bool, typer.Option("--link", help="Print the page's URL, with the token in it.")] = False,
) -> None:
    """Print the token that `serve` uses beyond loopback."""
    settings = _create_settings()
    secret = resolve_token(settings) or load_or_create_token(settings.state_dir)
    secret = derive_read_only_token(secret) if read_only else secret
    typer.echo(f"{settings.format_url(settings.port)}/?{urlencode({'token': secret})}" if link else secret)


def _create_settings(**flags: Any) -> Settings:
    """A flag that was not given is None, or empty if it may be repeated."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value not in (None, ())})
    except ValidationError as error:
        raise InputError(f"Invalid setting: {format_validation_error(error)}") from error


def _get_printable_link(server: Server) -> str:
    """Return the link with its token only on a terminal. Elsewhere, standard output usually goes to a log."""
    if sys.stdout.isatty() or server.link == server.url:
        return server.link
    logger.warning("The page needs a token. `handcue token --link` prints a link that includes it.")
    return server.url


def _warn_about_unknown_variables(option_variables: Sequence[str]) -> None:
    setting_variables = [ENVIRONMENT_PREFIX + name.upper() for name in Settings.model_fields]
    known_variables = {*setting_variables, *option_variables, *OTHER_VARIABLES}
    for name in sorted(os.environ.keys() - known_variables):
        if name.startswith(ENVIRONMENT_PREFIX):
            (closest_name,) = difflib.get_close_matches(name, known_variables, n=1, cutoff=0)
            logger.warning("%s is not a setting, and is ignored. The closest setting is %s.", name, closest_name)


def _parse_named_sources(arguments: Sequence[str]) -> dict[str, str]:
    """Map stream names to sources, from arguments of the form [NAME=]SOURCE."""
    from handcue.service.pipeline.stream_registry import validate_stream_name

    sources: dict[str, str] = {}
    for argument in arguments:
        # A path may contain "=" too.
        match = None if Path(argument).exists() else re.fullmatch(r"([^=/\\]*)=(.+)", argument)
        name, address = match.groups() if match else ("camera", argument)
        if validate_stream_name(name) in sources:
            raise InputError(f"Two sources are named {name!r}. Name each one, as --source NAME=SOURCE.")
        sources[name] = address
    return sources
