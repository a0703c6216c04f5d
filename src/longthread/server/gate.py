"""Stands before every route of the server, its own included."""

import json
import os
import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from longthread.archive import threads
from longthread.archive.chapters import Archive
from longthread.hosting.host import current
from longthread.runtime import limits
from longthread.runtime.environment import auth_is_on, is_dev_server, is_loopback
from longthread.runtime.pool import in_thread

_THREAD = re.compile(r"/threads/([^/]+)(/copy)?")
_TOO_LARGE = f"A request may hold at most {limits.RUN_BYTES:,} bytes. Send it in parts."


def _has_auth() -> bool:
    """Longthread's auth lets everyone in until it is given tokens. Any other is taken as on."""
    if not is_dev_server():
        return True
    path = json.loads(os.getenv("LANGGRAPH_AUTH") or "{}").get("path", "")
    return auth_is_on() if re.search(r"longthread\Wserver\Wauth", path) else bool(path)


def _refusal(scope: Scope) -> tuple[int, str] | None:
    headers = Headers(scope=scope)
    length = headers.get("content-length", "")
    if length.isdigit() and int(length) > limits.RUN_BYTES:
        return 413, _TOO_LARGE
    if _has_auth():
        # The dev server's routes that wipe or deploy it know nothing of owners.
        blocked = re.match(r"/(?:internal|deploy)\b", scope["path"])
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
    allowed = json.loads(os.getenv("LANGGRAPH_HTTP", "{}")).get("cors", {}).get("allow_origins", [])
    allowed += ["https://smith.langchain.com", "https://eu.smith.langchain.com"]
    if origin and origin not in allowed and origin.partition("://")[2] != headers["host"]:
        return 403, "This origin is not in http.cors.allow_origins in langgraph.json."
    return None


async def _follow(thread_id: str, copy: bytes | None) -> None:
    """A server deletes and copies checkpoints. The archive has to go with them."""
    archive = Archive(await current().store(), thread_id)
    if copy is None:
        await in_thread(threads.erase, archive)
    else:
        await in_thread(threads.copy, archive, json.loads(copy)["thread_id"])


def _replaying(parts: list[Message], receive: Receive) -> Receive:
    async def again() -> Message:
        return parts.pop(0) if parts else await receive()

    return again


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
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

        match = _THREAD.fullmatch(scope["path"])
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
