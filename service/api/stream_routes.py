"""The HTTP routes that list streams and models, and that read and change a stream's settings."""

from typing import Annotated

from fastapi import APIRouter, Body, Depends
from pydantic import JsonValue

from handcue.service.api.errors import describe_refusals
from handcue.service.model_registry import ModelRegistry
from handcue.service.pipeline.session_manager import SessionManager
from handcue.service.pipeline.stream_registry import StreamInfo, StreamRegistry, validate_stream_name
from handcue.service.pipeline.stream_settings import StreamSettings
from handcue.streaming.protocol.messages import ModelInfo

StreamName = Annotated[str, Depends(validate_stream_name)]


def create_router(registry: StreamRegistry, sessions: SessionManager, models: ModelRegistry) -> APIRouter:
    router = APIRouter(prefix="/v1")
    stream_router = APIRouter(prefix="/streams/{name}", responses=describe_refusals(404, 422))

    @router.get("/streams")
    async def list_streams() -> list[StreamInfo]:
        return registry.list_streams()

    @router.get("/models")
    async def list_models() -> list[ModelInfo]:
        """The server's default model comes first."""
        return [recognizer.info for recognizer in models.recognizers.values()]

    @stream_router.get("/model")
    async def get_stream_model(stream_name: StreamName) -> ModelInfo:
        """The model that the stream's publisher uses, or the server's default model."""
        return sessions.get_recognizer(stream_name).info

    @stream_router.get("/settings")
    async def get_stream_settings(stream_name: StreamName) -> StreamSettings:
        """The zone and recognition options in effect."""
        return sessions.get_settings(stream_name)

    @stream_router.put("/settings", responses=describe_refusals(400, 408, 413, 507))
    async def update_stream_settings(
        stream_name: StreamName, changes: Annotated[dict[str, JsonValue], Body()]
    ) -> StreamSettings:
        """Override any fields of the settings, and store them. null removes a field's override."""
        return await sessions.update_settings(stream_name, changes)

    @stream_router.delete("/settings", responses=describe_refusals(507))
    async def delete_stream_settings(stream_name: StreamName) -> StreamSettings:
        """Remove all overrides."""
        return await sessions.update_settings(stream_name, dict.fromkeys(StreamSettings.model_fields))

    router.include_router(stream_router)
    return router
