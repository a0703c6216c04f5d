"""The app that `http.app` names. The server adds its own routes to it."""

from fastapi import FastAPI
from starlette.types import ASGIApp

from longthread.server.gate import Gate
from longthread.server.routes import router
from longthread.server.startup import lifespan

__all__ = ["Gate", "app", "router"]


class _Gated(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        """Outside all else, in whatever order a server adds its own middleware."""
        return Gate(super().build_middleware_stack())


app = _Gated(title="Longthread", lifespan=lifespan, docs_url=None, redoc_url=None)
app.router.routes += router.routes
