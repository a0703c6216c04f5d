"""Stands before every route of the server, its own included."""

import json
import os
import re
from urllib.parse import urlsplit
from uuid import UUID

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from longthread.archive import threads
from longthread.archive.chapters import Archive
from longthread.hosting.host import current
from longthread.hosting.reconcile import reconcile
from longthread.runtime import limits
from longthread.runtime.environment import auth_is_on, is_dev_server, is_loopback
from longthread.runtime.pool import in_thread
from longthread.server import origins

_THREAD = re.compile(r"/threads/([^/]+)(/copy)?")
_EXPOSED = ["x-pagination-total", "x-pagination-next", "content-location", "retry-after"]
_TOO_LARGE = f"A request may hold at most {limits.RUN_BYTES:,} bytes. Send it in parts."


def _has_auth() -> bool:
    """Longthread's auth lets everyone in until it is given tokens. Any other is taken as on."""
    if not is_dev_server():
        return True
    path = json.loads(os.getenv("LANGGRAPH_AUTH") or "{}").get("path", "")
    return auth_is_on() if re.search(r"longthread\Wserver\Wauth", path) else bool(path)


def _route(scope: Scope) -> str:
    """The path, without the prefix that the server is mounted at."""
    return str(scope["path"].removeprefix(scope.get("root_path", "")))


def _refusal(scope: Scope) -> tuple[int, str] | None:
    headers = Headers(scope=scope)
    length = headers.get("content-length", "")
    if length.isdigit() and int(length) > limits.RUN_BYTES:
        return 413, _TOO_LARGE
    if _has_auth():
        # The dev server's routes that wipe or deploy it know nothing of owners.
        blocked = re.match(r"/(?:internal|deploy)\b", _route(scope))
        return (403, "This route is off while auth is on.") if blocked else None
    if scope.get("root_path", "").startswith("/noauth"):
        return None
    # With no auth, CORS is not enough: any page can still send a request, or rebind its own name.
    name, origin = urlsplit(f"//{headers.get('host', '')}").hostname or "", headers.get("origin")
    own = urlsplit(os.getenv("LANGGRAPH_API_URL", "")).hostname
    if not is_loopback(name) and name != own:
        return (
            403,
            "Without auth, this server answers only at its own address. Set LONGTHREAD_API_KEYS.",
        )
    if origin and not origins.allows(origin) and origin.partition("://")[2] != headers["host"]:
        return 403, "This origin is not allowed. Add it to LONGTHREAD_ORIGINS."
    return None


async def _follow(thread_id: str, copy: bytes | None) -> None:
    """A deletion is reconciled now, and not at the next sweep. A copy has to be seen here, because
    nothing in it names its original."""
    if not current().takes(thread_id):
        thread_id = str(UUID(thread_id))
    if copy is not None:
        original = Archive(await current().store(), thread_id)
        thread_id = json.loads(copy)["thread_id"]
        await in_thread(threads.copy, original, thread_id)
    await reconcile(thread_id)


def _replaying(parts: list[Message], receive: Receive) -> Receive:
    async def again() -> Message:
        return parts.pop(0) if parts else await receive()

    return again


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._added = origins.added()
        self._with_cors = CORSMiddleware(
            self._pass,
            allow_origins=self._added,
            allow_methods=["*"],
            allow_headers=["*"],
            allow_credentials=True,
            allow_private_network=True,
            expose_headers=_EXPOSED,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        added = Headers(scope=scope).get("origin") in self._added
        await (self._with_cors if added else self._pass)(scope, receive, send)

    async def _pass(self, scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := _refusal(scope):
            return await JSONResponse({"detail": refusal[1]}, refusal[0])(scope, receive, send)
        if "chunked" in Headers(scope=scope).get("transfer-encoding", "").lower():
            # The length is not declared, so it has to be counted.
            parts, size = [await receive()], 0
            while parts[-1].get("more_body") and size <= limits.RUN_BYTES:
                size += len(parts[-1]["body"])
                parts.append(await receive())
            if size > limits.RUN_BYTES:
                return await JSONResponse({"detail": _TOO_LARGE}, 413)(scope, receive, send)
            receive = _replaying(parts, receive)

        match = _THREAD.fullmatch(_route(scope))
        if not match or scope.get("method") != ("POST" if match[2] else "DELETE"):
            return await self.app(scope, receive, send)
        held: list[Message] = []

        async def hold(message: Message) -> None:
            held.append(message)

        await self.app(scope, receive, hold)
        if held[0]["status"] < 300:
            body = b"".join(message.get("body", b"") for message in held)
            await _follow(match[1], body if match[2] else None)
        for message in held:
            await send(message)
