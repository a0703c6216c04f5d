"""Longthread's own routes: the page, and `Record` over HTTP."""

from functools import partial
from importlib.resources import files
from typing import Annotated, Any, Literal
from uuid import UUID

from fastapi import APIRouter, Body, Query, Request
from fastapi.responses import JSONResponse, Response
from markdown_it import MarkdownIt
from starlette.exceptions import HTTPException

from longthread.archive import threads
from longthread.context import Context
from longthread.errors import InputError, NotFoundError
from longthread.memory.summary.items import pin
from longthread.models.chat import announce
from longthread.reports.record import Record
from longthread.runtime import limits
from longthread.runtime.pool import in_thread
from longthread.server import host
from longthread.server.tokens import identify

router = APIRouter()
Limit = Annotated[int, Query(ge=1, le=limits.PAGE_SIZE)]

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_STATIC = {file.name: file.read_bytes() for file in (files("longthread.server") / "page").iterdir()}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_markdown = MarkdownIt("js-default", {"html": False, "breaks": True}).disable("image")
_RENDERED_CHARACTERS = 50_000


@router.get("/chat", include_in_schema=False)
async def page() -> Response:
    return await asset("index.html")


@router.get("/chat/{name}", include_in_schema=False)
async def asset(name: str) -> Response:
    if name not in _STATIC:
        raise HTTPException(404)
    return Response(_STATIC[name], media_type=_TYPES[name.rpartition(".")[2]], headers=_HEADERS)


@router.get("/longthread/threads")
async def list_threads(
    request: Request, limit: Limit = 100, offset: Annotated[int, Query(ge=0)] = 0
) -> Any:
    """The caller's threads, most recently used first."""
    user = await identify(request.headers)
    owner = None if user == threads.NOBODY else user
    found = await in_thread(threads.listed, await host.store(), owner, limit, offset)
    return {"user": user, "model": announce(Context()), "threads": found}


async def _state(request: Request, thread_id: UUID) -> Any:
    await identify(request.headers)
    return await host.as_caller(request, "GET", f"/threads/{thread_id}/state")


async def _report(request: Request, thread_id: UUID, kind: str, **options: Any) -> Any:
    state = await _state(request, thread_id)
    try:
        record = await in_thread(Record, state["values"] or {}, await host.store(), str(thread_id))
        report = await in_thread(partial(record.report, kind, remote=True, **options))
    except InputError as error:
        raise HTTPException(404 if isinstance(error, NotFoundError) else 422, str(error)) from None
    if kind == "memory":
        pauses = [pause for task in state["tasks"] for pause in task["interrupts"]]
        report["review"] = pauses[0]["value"]["action_requests"][0] if pauses else None
    return report


@router.get("/longthread/threads/{thread_id}/memory")
async def memory(request: Request, thread_id: UUID) -> Any:
    """The summary, the parts of the last prompt, and any review that is waiting."""
    return await _report(request, thread_id, "memory")


def _render(entries: list[dict[str, Any]]) -> None:
    for entry in entries:
        del entry["content"]
        if entry["role"] == "assistant" and len(entry["text"]) <= _RENDERED_CHARACTERS:
            entry["html"] = _markdown.render(entry["text"])


@router.get("/longthread/threads/{thread_id}/transcript")
async def transcript(
    request: Request,
    thread_id: UUID,
    start: int | None = None,
    turn: int | None = None,
    limit: Limit = 100,
    html: bool = False,
) -> Response:
    """A page of messages. With `html`, replies come rendered and attachments are left out."""
    found = await _report(request, thread_id, "transcript", start=start, turn=turn, limit=limit)
    if html:
        await in_thread(_render, found["messages"])
    return JSONResponse(found)


@router.get("/longthread/threads/{thread_id}/audit")
async def audit(
    request: Request, thread_id: UUID, before: int | None = None, limit: Limit = 50
) -> Any:
    """Each summary, and each edit by a person."""
    return await _report(request, thread_id, "audit", before=before, limit=limit)


@router.get("/longthread/threads/{thread_id}/cited")
async def cited(request: Request, thread_id: UUID, item: str) -> Any:
    """The messages that a bullet cites."""
    return await _report(request, thread_id, "cited", item=item)


@router.get("/longthread/threads/{thread_id}/ticket")
async def ticket(
    request: Request, thread_id: UUID, format: Literal["json", "markdown", "html"] = "json"
) -> Any:
    """The handoff, up to the latest message."""
    found = await _report(request, thread_id, "ticket")
    if format == "html":
        found["html"] = _markdown.render(found["markdown"])
    if format != "markdown":
        return found
    return Response(found["markdown"], media_type="text/markdown", headers=_HEADERS)


@router.post("/longthread/threads/{thread_id}/pin")
async def pin_item(
    request: Request, thread_id: UUID, text: Annotated[str, Body(embed=True, pattern=r"\S")]
) -> Any:
    """Pin new text, or an item of the summary."""
    values = (await _state(request, thread_id))["values"] or {}
    edited = {"summary": pin(values.get("summary") or "", text)}
    update = {"values": edited, "as_node": "commit"}
    await host.as_caller(request, "POST", f"/threads/{thread_id}/state", update)
    return edited
