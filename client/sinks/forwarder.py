"""Subscribes to a stream and distributes its events to the sinks."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing

from handcue.client.errors import ServerError
from handcue.client.sinks.base import EventSink
from handcue.client.sinks.worker import SinkWorker
from handcue.client.subscription import SubscribeOptions, Subscription
from handcue.client.sync_client import Client, run_subscription
from handcue.streaming.core.pose_labels import POSE_LABELS
from handcue.streaming.protocol.messages import Event, Gap, Status

logger = logging.getLogger(__name__)


def forward_events(client: Client, stream: str, sinks: Sequence[EventSink], options: SubscribeOptions) -> None:
    """Run until interrupted, or until the server rejects the subscription."""
    subscription = Subscription(client.config, stream, options)
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(SinkWorker(sink))) for sink in sinks]
        source_state = None
        for message in stack.enter_context(closing(run_subscription(subscription))):
            if isinstance(message, Event):
                event_time_s = subscription.get_event_time_s(message)
                for worker in workers:
                    worker.put_event(message, event_time_s)
            elif isinstance(message, Gap):
                logger.warning("Reconnected: gestures may have been missed.")
                source_state = None
            elif isinstance(message, Status) and message.source != source_state:
                # A new publisher or a restarted server can have another model.
                source_state = message.source if _update_labels(client, stream, sinks, options) else None
                logger.info("Forwarding %s: source %s.", stream, message.source)


def _update_labels(client: Client, stream: str, sinks: Sequence[EventSink], options: SubscribeOptions) -> bool:
    """Give the sinks the current labels. Return False if the request failed."""
    try:
        gesture_labels = options.get("labels") or client.get_model(stream).labels
    except ServerError as error:
        logger.warning("Cannot read the labels of %s: %s", stream, error)
        return False
    for sink in sinks:
        sink.set_labels({"gesture": gesture_labels, "pose": POSE_LABELS if options.get("poses") else ()})
    return True
