"""The caller of a route. The server decides who they are and what they may do."""

from typing import Any

import httpx
from starlette.authentication import AuthenticationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from longthread.archive.threads import NOBODY
from longthread.hosting.host import current

_OF_THE_BODY = ("content-", "transfer-encoding", "accept")


async def identity(request: Request) -> str:
    try:
        found = await current().auth().authenticate(request)
    except AuthenticationError as refusal:
        raise HTTPException(401, str(refusal)) from None
    return (found[1].identity if found else "") or NOBODY


def api(request: Request) -> httpx.AsyncClient:
    """The server's own API, with the caller's headers, any of which its auth may read."""
    headers = [h for h in request.headers.raw if not h[0].decode().startswith(_OF_THE_BODY)]
    transport = httpx.ASGITransport(request.app)
    return httpx.AsyncClient(transport=transport, base_url="http://server", headers=headers)


async def ask(request: Request, method: str, path: str, body: object = None) -> Any:
    async with api(request) as client:
        response = await client.request(method, path, json=body)
    if response.status_code == 404:
        raise HTTPException(404, "There is no such thread.")
    if response.is_error:
        raise HTTPException(response.status_code, response.text[:500])
    return response.json()
