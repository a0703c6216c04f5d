"""The app that `http.app` names. The server adds its own routes to it."""

from fastapi import APIRouter, Depends, FastAPI, Request
from starlette.types import ASGIApp

from longthread.server import forgetting, importing, routes, searching
from longthread.server.gate import Gate
from longthread.server.startup import lifespan

__all__ = ["Gate", "app", "router"]


async def _keep_query_from_log(request: Request) -> None:
    """A server logs the query from here once the request is answered, and it may quote a user."""
    if request.query_params:
        request.scope["query_string"] = b""


router = APIRouter(lifespan=lifespan, dependencies=[Depends(_keep_query_from_log)])
router.include_router(routes.router)
router.include_router(forgetting.router)
router.include_router(importing.router)
router.include_router(searching.router)


class _Gated(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        """Outside all else, in whatever order a server adds its own middleware."""
        return Gate(super().build_middleware_stack())


app = _Gated(title="Longthread", lifespan=lifespan, docs_url=None, redoc_url=None)
app.router.routes += router.routes
