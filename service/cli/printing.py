"""Terminal output of events and server messages."""

import logging
from collections.abc import Iterable

import typer

from handcue.streaming.protocol.messages import Event, Gap, Gesture, Hands, Pointer, Pose, ServerMessage, Status


def format_event(event: Event) -> str:
    match event:
        case Gesture():
            text = f"{event.label:<23}  {event.variant:<10}  {event.confidence:4.0%}  hand {event.hand_id}"
        case Pose(label=None):
            text = f"{'pose ended':<41}  hand {event.hand_id}"
        case Pose():
            text = f"{f'pose {event.label}':<35}  {event.confidence:4.0%}  hand {event.hand_id}"
        case Pointer(pointer=(x, y)):
            text = f"{f'pointer {event.action} at {x:.3f}, {y:.3f}':<41}  hand {event.hand_id}"
        case Hands():
            positions = [f"hand {hand.hand_id} at {hand.pointer[0]:.3f}, {hand.pointer[1]:.3f}" for hand in event.hands]
            text = "; ".join(positions) or "no hands"
    return f"{event.time:8.2f} s  {text}"


def format_status(status: Status) -> str:
    parts = [
        f"source {status.source}" + (f" ({status.detail})" if status.detail else ""),
        f"hand {status.hand.replace('_', ' ')}",
        f"{status.dropped_frames} frames dropped" if status.dropped_frames else "",
        "frame rate too low" if status.too_slow else "",
    ]
    return ", ".join(filter(None, parts))


def print_messages(messages: Iterable[ServerMessage], *, json: bool, all_json: bool = False) -> None:
    """Print events to stdout, and gaps and status changes to stderr. With `all_json`, print every message as JSON."""
    last_status_text = ""
    for message in messages:
        if all_json:
            typer.echo(message.model_dump_json())
        elif isinstance(message, Event):
            typer.echo(message.model_dump_json() if json else format_event(message))
        elif isinstance(message, Gap):
            typer.echo("reconnected: gestures may have been missed", err=True)
        elif isinstance(message, Status) and (status_text := format_status(message)) != last_status_text:
            typer.echo(last_status_text := status_text, err=True)


def enable_client_logs() -> None:
    """Log connections and losses to stderr. Other loggers stay quiet: httpx would log a webhook's secret URL."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("handcue.client").setLevel(logging.INFO)
