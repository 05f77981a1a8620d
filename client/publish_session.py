"""The state of a publisher: its hello, and the tracker that reduces depth frames to points."""

from typing import Any

from handcue.client.connection_config import ConnectionConfig
from handcue.client.publish_options import PublishOptions
from handcue.client.session import Session
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import DepthFrame, Frame
from handcue.streaming.core.tracked_frame import TrackedFrame
from handcue.streaming.protocol.allocator import raise_malloc_thresholds
from handcue.streaming.protocol.codec import create_hello, encode_frame
from handcue.streaming.protocol.handshake import Control, PointsHello
from handcue.streaming.protocol.messages import Gap, Ready, ServerMessage
from handcue.streaming.tracking.tracker import Tracker

END_MESSAGE = Control(type="end").model_dump_json()


class PublishSession(Session):
    def __init__(
        self, config: ConnectionConfig, stream: str, first_frame: Frame | None, options: PublishOptions
    ) -> None:
        if not first_frame:
            raise InputError("There are no frames to publish.")
        fields: dict[str, Any] = {"lossless": True, "publisher_id": config.publisher_id, **options}
        self._lossless = fields["lossless"]
        super().__init__(config, stream, reconnect=config.reconnect and not self._lossless)
        for name in ("zone", "options"):
            if group := fields.pop(name, None):
                fields = group.model_dump(exclude_unset=True) | fields
        if (send_mode := fields.pop("send", "points")) not in ("points", "depth"):
            raise InputError(f'send must be "points" or "depth"; got {send_mode!r}.')
        self.tracks_hands = send_mode == "points" and isinstance(first_frame, DepthFrame)
        hello = (
            PointsHello.from_values(type="hello", kind="points", tracked=True, **fields)
            if self.tracks_hands
            else create_hello(first_frame, **fields)
        )
        self.hello = hello.model_dump_json(exclude_unset=True)

    def get_connect_options(self) -> dict[str, Any]:
        # A lossless publisher's ping waits behind its backlog of frames, which can be arbitrarily long.
        return self._get_route_options("publish") | ({"ping_timeout": None} if self._lossless else {})

    def process_hello_reply(self, text: str | bytes) -> list[ServerMessage]:
        """Start a new tracker, and return the `Ready` in `text`, after a `Gap` if this is a reconnection."""
        gaps = [Gap()] if self._retry_policy.has_connected else []
        ready = self.process_message(text)
        assert isinstance(ready, Ready)
        self._tracker = Tracker(ready.step_rate_hz, ready.preprocessing, ready.zone, ready.options.max_hands)
        self._applied_ready = ready
        return [*gaps, ready]

    def process_message(self, text: str | bytes) -> ServerMessage:
        message = super().process_message(text)
        if isinstance(message, Ready):
            # The server sends another when the stream's settings change. `reduce_frame`, which may be running in
            # another thread, applies it between frames.
            self._latest_ready = message
        return message

    def reduce_frame(self, frame: Frame) -> Frame | TrackedFrame | None:
        """Return what to send for `frame`: itself, its tracked hands, or None if the model would not step on it."""
        if not self.tracks_hands:
            raise_malloc_thresholds()
            return frame
        if (ready := self._latest_ready) is not self._applied_ready:
            self._tracker.configure(ready.zone, ready.options.max_hands)
            self._applied_ready = ready
        return self._tracker.track_frame(frame)

    def encode_frame(self, frame: Frame) -> bytes | None:
        return encode_frame(reduced_frame) if (reduced_frame := self.reduce_frame(frame)) else None
