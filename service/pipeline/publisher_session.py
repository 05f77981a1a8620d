"""Connects one publisher's frames to a recognition stream, and the stream's results to a channel."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from handcue.service.metrics import Metrics
from handcue.service.pipeline.channel import Channel
from handcue.service.pipeline.frame_backlog import MAX_BACKLOG_LENGTH, FrameBacklog
from handcue.service.pipeline.frame_relay import ReceivedFrame
from handcue.service.pipeline.result_broadcaster import ResultBroadcaster
from handcue.service.pipeline.scheduler import Job, Scheduler
from handcue.service.pipeline.stream_settings import StreamSettings
from handcue.streaming.core.frames import Frame
from handcue.streaming.core.tracked_frame import TrackedFrame
from handcue.streaming.protocol.messages import Done, Ready
from handcue.streaming.recognition.frame_result import FrameResult
from handcue.streaming.recognition.recognizer import Recognizer
from handcue.streaming.tracking.rate_limiter import FrameAction, FrameRateLimiter

# A source that sends no frame for this long is reported as lost.
SOURCE_TIMEOUT_S = 2


@dataclass(frozen=True)
class SessionConfig:
    """`base_settings` are the server's and the hello's, and `settings` adds the stored overrides."""

    recognizer: Recognizer
    base_settings: StreamSettings
    settings: StreamSettings
    lossless: bool


class PublisherSession:
    """One task calls `put`, `reset` and `end`, while another awaits `monitor_progress`."""

    def __init__(self, channel: Channel, config: SessionConfig, scheduler: Scheduler, metrics: Metrics) -> None:
        self.config, self._channel, self._metrics = config, channel, metrics
        self.on_settings_change: Callable[[Ready], None] = lambda _: None
        self._settings, self._zone = config.settings, config.settings.zone
        self._stream = config.recognizer.open_stream(self._zone, config.settings.options)
        self._backlog = FrameBacklog(self._stream, scheduler, self._configure_stream, self._handle_result)
        self._broadcaster = ResultBroadcaster(channel, config.recognizer, metrics)
        self._applied_settings, self._applied_types = config.settings, frozenset[str]()
        self._last_frame: Frame | TrackedFrame | None = None
        self._last_result_time_s = time.monotonic()
        # Keyed by the fields of `Done`.
        self._counts = Counter[str]()
        self._reset_rate_limiter()

    def create_ready(self) -> Ready:
        info = self.config.recognizer.info
        return Ready(
            **dict(info), zone=self._zone.for_region(info.preprocessing.region), options=self._settings.options
        )

    def validate_settings(self, settings: StreamSettings) -> None:
        """Raise InputError if `settings` would fail on this publisher's model or frames."""
        trial_stream = self.config.recognizer.open_stream(settings.zone, settings.options)
        if self._last_frame:
            trial_stream.prepare_inputs(self._last_frame)

    def apply_settings(self, settings: StreamSettings) -> None:
        """Use `settings` from the next frame on."""
        self._settings, self._zone = settings, settings.zone
        self.on_settings_change(self.create_ready())

    async def put(self, frame: Frame | TrackedFrame) -> None:
        self._counts["frames"] += 1
        self._metrics.frames.inc()
        if "frame" in self._channel.requested_types:
            self._channel.broadcast(ReceivedFrame(frame, self._zone))
        # Selecting here keeps skipped frames out of the backlog and the scheduler.
        if self._rate_limiter(frame.time_s) is FrameAction.SKIP:
            return
        self._last_frame = frame
        if self.config.lossless:
            await self._backlog.drain(MAX_BACKLOG_LENGTH - 1)
        if self._backlog.put(frame):
            self._counts["dropped_frames"] += 1
            self._metrics.dropped_frames.inc()

    async def drain(self) -> None:
        await self._backlog.drain()

    async def reset(self) -> None:
        """Discard any unfinished gesture, after the frames received so far."""
        await self._backlog.drain()
        self._reset_stream()
        self._channel.update_status(hand="lost")

    async def end(self, *, looping: bool = False) -> Done:
        """Flush the stream. Report the source as ended, unless it is `looping` back to its start."""
        await self._backlog.drain()
        self._count_and_broadcast(self._stream.finish())
        self._reset_rate_limiter()
        if not looping:
            self._channel.update_status(source="ended", hand="lost")
        done = Done(**{name: self._counts[name] for name in Done.model_fields if name != "type"})
        self._counts.clear()
        return done

    async def monitor_progress(self) -> None:
        """Report the source as lost after `SOURCE_TIMEOUT_S` without a frame. Raise the exception of a failed frame."""
        while not self._backlog.failed.is_set():
            remaining_s = self._last_result_time_s + SOURCE_TIMEOUT_S - time.monotonic()
            if remaining_s <= 0 and not self._backlog and self._channel.status.source == "live":
                # A lossless publisher may pause within a gesture, but a press must never stay down.
                if not self.config.lossless or self._broadcaster.pressed_hand_ids:
                    self._reset_stream()
                self._channel.report_source_lost()
            with suppress(TimeoutError):
                await asyncio.wait_for(
                    self._backlog.failed.wait(), remaining_s if remaining_s > 0 else SOURCE_TIMEOUT_S
                )
        self._backlog.raise_if_failed()

    def abort(self) -> None:
        """Discard the waiting frames and any unfinished gesture."""
        self._backlog.discard_frames(on_idle=self._reset_stream)

    async def close(self) -> None:
        self.abort()
        await self._backlog.close()

    def _reset_rate_limiter(self) -> None:
        self._rate_limiter = FrameRateLimiter(self.config.recognizer.manifest.step_rate_hz)

    def _reset_stream(self) -> None:
        """Drop all tracks. The resulting events cancel each press and end each pose."""
        self._broadcaster.broadcast_result(self._stream.reset())
        self._reset_rate_limiter()

    def _configure_stream(self) -> None:
        """Apply changed settings, and enable poses and the pointer only while a subscriber takes them."""
        if (settings := self._settings) is not self._applied_settings:
            self._stream.configure(zone=settings.zone, options=settings.options)
            self._applied_settings = settings
        if (requested_types := self._channel.requested_types) is not self._applied_types:
            self._stream.configure(poses="pose" in requested_types, hands="hands" in requested_types)
            self._applied_types = requested_types
            if "pose" not in requested_types:
                self._channel.held_poses.clear()

    def _handle_result(self, job: Job, result: FrameResult) -> None:
        self._last_result_time_s = time.monotonic()
        self._channel.update_status(
            source="live",
            hand=result.hand_state,
            dropped_frames=self._counts["dropped_frames"],
            too_slow=self._rate_limiter.too_slow,
            detail=None,
        )
        self._count_and_broadcast(result)
        self._broadcaster.broadcast_preview(job, result, self._rate_limiter.frame_rate_hz)

    def _count_and_broadcast(self, result: FrameResult) -> None:
        self._counts["steps"] += len(result.predictions)
        self._counts["gestures"] += len(result.gestures)
        self._broadcaster.broadcast_result(result)
