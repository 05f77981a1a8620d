"""The `watch` command."""

from typing import Annotated

import typer

from handcue.client import DEFAULT_SERVER, Client
from handcue.service.cli import subscriber_options as options
from handcue.service.cli.printing import enable_client_logs, print_messages


def watch(
    stream: options.StreamName = "camera",
    server: options.ServerUrl = DEFAULT_SERVER,
    token: options.Token = None,
    wait: options.Wait = False,
    json: options.Json = False,
    status: Annotated[
        bool, typer.Option("--status", help="With --json, include the `status` and `gap` messages.")
    ] = False,
    *,
    filters: options.EventFilters,
) -> None:
    """Print the gestures of a server's stream as they occur. Status changes go to stderr."""
    enable_client_logs()
    print_messages(Client(server, token, wait=wait).subscribe(stream, **filters), json=json, all_json=json and status)
