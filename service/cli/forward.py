"""The `forward` command. It imports the library of an output only if that output is requested."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from handcue.client import DEFAULT_SERVER, Client
from handcue.client.sinks.base import EventSink
from handcue.client.sinks.forwarder import forward_events
from handcue.client.sinks.keyboard import KeyboardSink, parse_key_bindings
from handcue.service.cli import subscriber_options as options
from handcue.service.cli.printing import enable_client_logs
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.pose_labels import POSE_LABELS

_output_option = partial(typer.Option, rich_help_panel="Outputs")


def forward(
    stream: options.StreamName = "camera",
    server: options.ServerUrl = DEFAULT_SERVER,
    token: options.Token = None,
    osc: Annotated[
        list[str] | None, _output_option(metavar="HOST:PORT", help="Send OSC over UDP. May be repeated.")
    ] = None,
    webhook: Annotated[
        list[str] | None,
        _output_option(metavar="URL", envvar="HANDCUE_WEBHOOK", help="POST each event's JSON. May be repeated."),
    ] = None,
    mqtt: Annotated[
        str | None,
        _output_option(
            metavar="URL", envvar="HANDCUE_MQTT", help="Publish to this broker: mqtt://USER:PASSWORD@HOST, or mqtts://."
        ),
    ] = None,
    mqtt_ca_file: Annotated[
        Path | None, _output_option(exists=True, help="The broker's CA certificate.", show_default="the system's")
    ] = None,
    home_assistant: Annotated[
        bool, _output_option("--home-assistant", help="Announce each label as a device trigger over MQTT.")
    ] = False,
    key: Annotated[
        list[str] | None,
        _output_option(metavar="LABEL=KEY", help="Press a key, such as right or ctrl+tab. May be repeated."),
    ] = None,
    *,
    filters: options.EventFilters,
) -> None:
    """Send a stream's events to other programs. Waits for the server, and reconnects to it and to each target."""
    if not (osc or webhook or mqtt or key):
        raise InputError("Give at least one of --osc, --webhook, --mqtt and --key.")
    if (home_assistant or mqtt_ca_file) and not mqtt:
        raise InputError("--home-assistant and --mqtt-ca-file need --mqtt URL.")
    key_names = parse_key_bindings(key or ())
    filters["poses"] |= not key_names.keys().isdisjoint(POSE_LABELS)

    def create_sinks() -> Iterator[EventSink]:
        if key_names:
            yield KeyboardSink(key_names)
        if osc:
            from handcue.client.sinks.osc import OscSink

            yield from (OscSink(address, stream) for address in osc)
        if webhook:
            from handcue.client.sinks.webhook import WebhookSink

            yield from map(WebhookSink, webhook)
        if mqtt:
            from handcue.client.sinks.mqtt import MqttSink

            yield MqttSink(mqtt, stream, home_assistant=home_assistant, ca_file=mqtt_ca_file)

    enable_client_logs()
    client = Client(server, token, wait=True)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        sinks = [stack.enter_context(closing(sink)) for sink in create_sinks()]
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        forward_events(client, stream, sinks, filters)
