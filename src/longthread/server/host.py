"""The two things that routes need from whichever server they run in."""

import sys
from importlib import import_module
from typing import Any, cast

import httpx
from langgraph.store.base import BaseStore
from starlette.exceptions import HTTPException
from starlette.requests import Request


async def store() -> BaseStore:
    if "aegra_api" in sys.modules:
        return cast(BaseStore, import_module("aegra_api.core.database").db_manager.get_store())
    return cast(BaseStore, await import_module("langgraph_api.store").get_store())


async def as_caller(request: Request, method: str, path: str, body: object = None) -> Any:
    """Call the server's own API with the caller's credentials, so that it decides on access."""
    passed = ("host", "authorization", "x-api-key")
    headers = {name: request.headers[name] for name in passed if name in request.headers}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(request.app)) as client:
        response = await client.request(method, f"http://server{path}", headers=headers, json=body)
    if response.status_code == 404:
        raise HTTPException(404, "There is no such thread.")
    if response.is_error:
        raise HTTPException(response.status_code, response.text[:500])
    return response.json()
