"""Prometheus metrics. Only the server's own sources are labelled by stream, since clients choose other names."""

import asyncio

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

STAGES = ("queue", "find", "model", "decode", "send", "upload")
BUCKETS_S = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.033, 0.1, 0.5, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        stage_seconds = Histogram(
            "handcue_stage_seconds", "Time in each stage", ["stage"], buckets=BUCKETS_S, registry=registry
        )
        self.stages = {stage: stage_seconds.labels(stage) for stage in STAGES}
        self.frames = Counter("handcue_frames", "Live frames received", registry=registry)
        self.dropped_frames = Counter("handcue_dropped_frames", "Live frames dropped from a backlog", registry=registry)
        self.gestures = Counter("handcue_gestures", "Live gestures emitted", ["label"], registry=registry)
        self.refusals = Counter("handcue_refusals", "Requests, sockets and uploads refused", registry=registry)
        self.source_up = Gauge("handcue_source_up", "0 while a --source is down", ["stream"], registry=registry)
        self.streams = Gauge("handcue_streams", "Streams with a publisher", registry=registry)
        self.subscribers = Gauge("handcue_subscribers", "Connected subscribers", registry=registry)
        tasks = Gauge("handcue_tasks", "Tasks on the event loop", registry=registry)
        tasks.set_function(lambda: len(asyncio.all_tasks()))
