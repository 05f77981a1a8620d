"""Assembles the routers and middleware into the ASGI application."""

from collections.abc import Iterable
from importlib.metadata import version

from fastapi import APIRouter, FastAPI
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.types import Lifespan

from handcue.service.api.access_control import AccessControlMiddleware, AccessPolicy
from handcue.service.api.errors import add_exception_handlers, describe_refusals
from handcue.service.api.upload_limits import BodyLimitMiddleware, LingeringCloseMiddleware, UploadLimitMiddleware
from handcue.service.metrics import Metrics
from handcue.service.settings import Settings


def create_app(
    routers: Iterable[APIRouter],
    lifespan: Lifespan[FastAPI],
    settings: Settings,
    policy: AccessPolicy,
    metrics: Metrics,
) -> FastAPI:
    app = FastAPI(
        title="handcue",
        version=version("handcue"),
        lifespan=lifespan,
        # The interactive documentation pages load scripts from the internet.
        docs_url=None,
        redoc_url=None,
        responses=describe_refusals(403),
        # Outermost first.
        middleware=[
            Middleware(LingeringCloseMiddleware),
            Middleware(CORSMiddleware, allow_origins=settings.allow_origin, allow_methods=["*"], allow_headers=["*"]),
            Middleware(AccessControlMiddleware, policy, metrics),
            Middleware(UploadLimitMiddleware, settings, metrics),
            Middleware(BodyLimitMiddleware, settings),
        ],
    )
    add_exception_handlers(app)
    for router in routers:
        app.include_router(router)
    return app
