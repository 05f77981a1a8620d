"""Turns a stream's frame results into the messages that its subscribers take."""

import time

from handcue.service.metrics import Metrics
from handcue.service.pipeline.channel import Channel
from handcue.service.pipeline.preview_renderer import Snapshot
from handcue.service.pipeline.scheduler import Job
from handcue.streaming.recognition.frame_result import FrameResult
from handcue.streaming.recognition.recognizer import Recognizer


class ResultBroadcaster:
    def __init__(self, channel: Channel, recognizer: Recognizer, metrics: Metrics) -> None:
        self._channel, self._recognizer, self._metrics = channel, recognizer, metrics
        self.pressed_hand_ids: set[int] = set()

    def broadcast_result(self, result: FrameResult) -> None:
        channel = self._channel
        if "prediction" in channel.requested_types:
            for step_output in result.predictions:
                channel.broadcast(self._recognizer.create_prediction(step_output))
        for event in result.events:
            if event.type == "gesture":
                self._metrics.gestures.labels(event.label).inc()
            elif event.type == "pointer" and event.action == "down":
                self.pressed_hand_ids.add(event.hand_id)
            elif event.type == "pointer":
                self.pressed_hand_ids.discard(event.hand_id)
            if event.type in ("gesture", "pose"):
                event = event.model_copy(update={"stream": channel.name, "unix_time": time.time()})
            channel.broadcast(event)

    def broadcast_preview(self, job: Job, result: FrameResult, frame_rate_hz: float) -> None:
        if "preview" in self._channel.requested_types:
            latency_ms = 1000 * (time.perf_counter() - job.submit_time_s)
            preprocessing = self._recognizer.manifest.preprocessing
            self._channel.broadcast(
                Snapshot(job.frame, result.tracks, job.stream.zone, preprocessing, frame_rate_hz, latency_ms)
            )
