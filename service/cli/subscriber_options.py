"""The options that `watch` and `forward` need. Unlike `options`, this module does not import NumPy."""

from typing import Annotated

import typer

from handcue.client.subscription import SubscribeOptions
from handcue.service.cli.option_groups import Group

StreamName = Annotated[str, typer.Argument(help="The name of the stream.")]
ServerUrl = Annotated[str, typer.Option("--server", "--url", envvar="HANDCUE_SERVER", help="The URL of the server.")]
Token = Annotated[str | None, typer.Option(envvar="HANDCUE_TOKEN", help="The server's access token, if it has one.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for a server that has not started yet.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object per line.")]
Poses = Annotated[bool, typer.Option("--poses", help="Include static poses.")]
Hands = Annotated[bool, typer.Option("--hands", help="Include hand positions and pointer presses.")]


def _create_subscribe_options(
    labels: Annotated[str, typer.Option(metavar="LABEL,...", help="Only gestures with these labels.")] = "",
    min_confidence: Annotated[
        float, typer.Option(min=0, max=1, help="Only gestures with at least this confidence.")
    ] = 0,
    poses: Poses = False,
    hands: Hands = False,
) -> SubscribeOptions:
    label_list = [label.strip() for label in labels.split(",") if label.strip()]
    return SubscribeOptions(labels=label_list, min_confidence=min_confidence, poses=poses, hands=hands)


EventFilters = Annotated[SubscribeOptions, Group(_create_subscribe_options)]
