"""The WebSocket routes that send a stream's events, previews and frames."""

import asyncio
from collections.abc import Callable

from fastapi import APIRouter, WebSocket
from pydantic import BaseModel

from handcue.service.api.websocket_io import accept_websocket, receive_message, send_message, send_queued_messages
from handcue.service.metrics import Metrics
from handcue.service.model_registry import ModelRegistry
from handcue.service.pipeline.channel import Channel
from handcue.service.pipeline.concurrency import wait_first_completed
from handcue.service.pipeline.frame_relay import FrameRelayEncoder
from handcue.service.pipeline.send_queue import Envelope, FrameQueue, PreviewQueue, SendQueue, Subscription
from handcue.service.pipeline.stream_registry import StreamRegistry
from handcue.streaming.core.errors import InputError

HEARTBEAT_INTERVAL_S = 2


class PreviewQuery(BaseModel):
    ack: bool = False
    """Whether each preview must be acknowledged by a message before the next is sent."""


def create_router(registry: StreamRegistry, models: ModelRegistry, metrics: Metrics) -> APIRouter:
    router = APIRouter(prefix="/v1/streams/{name}")

    @router.websocket("/events")
    async def subscribe_to_events(socket: WebSocket, name: str) -> None:
        async with accept_websocket(socket, name, metrics):
            subscription = Subscription.model_validate(_get_query(socket))
            if unknown_labels := subscription.labels - models.labels:
                raise InputError(
                    f"labels: no loaded model has the label {min(unknown_labels)[:80]!r}. "
                    f"The labels are {', '.join(sorted(models.labels))}."
                )
            with registry.subscribe(name, queue := SendQueue(subscription)) as channel:
                queue.put_message(channel.status)
                for message in channel.history.list_missed_messages(subscription):
                    queue.put_message(message)
                for pose in channel.held_poses.values() if subscription.poses else ():
                    queue.put_message(pose)
                await wait_first_completed(
                    _wait_for_disconnect(socket),
                    send_queued_messages(socket, queue, metrics),
                    _send_heartbeats(channel, queue),
                )

    @router.websocket("/preview")
    async def subscribe_to_previews(socket: WebSocket, name: str) -> None:
        async with accept_websocket(socket, name, metrics):
            queue = PreviewQueue(requires_ack=PreviewQuery.model_validate(_get_query(socket)).ack)
            with registry.subscribe(name, queue) as channel:
                if queue.requires_ack:
                    await send_message(socket, channel.status.model_dump_json())
                await wait_first_completed(
                    _wait_for_disconnect(socket, on_message=queue.acknowledge), _send_previews(socket, channel, queue)
                )

    @router.websocket("/frames")
    async def subscribe_to_frames(socket: WebSocket, name: str) -> None:
        async with accept_websocket(socket, name, metrics):
            with registry.subscribe(name, queue := FrameQueue()) as channel:
                await send_message(socket, channel.status.model_dump_json())
                await wait_first_completed(_wait_for_disconnect(socket), _send_frames(socket, channel, queue))

    return router


def _get_query(socket: WebSocket) -> dict[str, str]:
    """Return the non-empty query parameters except `token`, with repeated values joined by commas."""
    query = {key: ",".join(filter(None, socket.query_params.getlist(key))) for key in socket.query_params}
    return {key: value for key, value in query.items() if value and key != "token"}


async def _get_or_heartbeat(channel: Channel, queue: PreviewQueue | FrameQueue) -> Envelope:
    """Return the next message of `queue`, or the status after `HEARTBEAT_INTERVAL_S` without one."""
    try:
        return await asyncio.wait_for(queue.get(), HEARTBEAT_INTERVAL_S)
    except TimeoutError:
        return Envelope(channel.status)


async def _send_previews(socket: WebSocket, channel: Channel, queue: PreviewQueue) -> None:
    while True:
        envelope = await _get_or_heartbeat(channel, queue)
        if envelope.message.type == "preview":
            await asyncio.to_thread(getattr, envelope, "json")  # Renders the image and caches the result.
        await send_message(socket, envelope.json)


async def _send_frames(socket: WebSocket, channel: Channel, queue: FrameQueue) -> None:
    encoder = FrameRelayEncoder()
    while True:
        envelope = await _get_or_heartbeat(channel, queue)
        for data in encoder.encode_frame(envelope.message) if envelope.message.type == "frame" else [envelope.json]:
            await send_message(socket, data)


async def _send_heartbeats(channel: Channel, queue: SendQueue) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_INTERVAL_S)
        queue.put_message(channel.status)


async def _wait_for_disconnect(socket: WebSocket, on_message: Callable[[], None] = lambda: None) -> None:
    while True:
        await receive_message(socket)
        on_message()
