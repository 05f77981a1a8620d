"""Probes and Prometheus metrics."""

from collections.abc import Sequence

from fastapi import APIRouter, HTTPException
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from handcue.service.api.errors import describe_refusals
from handcue.service.metrics import Metrics
from handcue.service.pipeline.source_publisher import SourcePublisher


def create_router(metrics: Metrics, source_publishers: Sequence[SourcePublisher]) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz")
    async def check_liveness() -> dict[str, str]:
        """The server answers only once its models are loaded and warmed up."""
        return {"status": "ok"}

    @router.get("/readyz", responses=describe_refusals(503))
    async def check_readiness() -> dict[str, str]:
        """Fails while one of the server's own sources is down."""
        if down_count := sum(not publisher.is_up() for publisher in source_publishers):
            raise HTTPException(503, f"{down_count} of {len(source_publishers)} sources are down. See /v1/streams.")
        return {"status": "ok"}

    @router.get("/metrics", response_class=PlainTextResponse)
    async def get_metrics() -> PlainTextResponse:
        return PlainTextResponse(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router
