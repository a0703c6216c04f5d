"""Longthread's own routes: the page, and `Record` over HTTP."""

import asyncio
from functools import partial
from importlib.resources import files
from typing import Annotated, Any, Literal
from uuid import UUID

from fastapi import APIRouter, Body, Query, Request
from fastapi.responses import JSONResponse, Response
from markdown_it import MarkdownIt
from starlette.exceptions import HTTPException

from longthread.archive import threads
from longthread.hosting import following
from longthread.hosting.graphs import for_new_threads
from longthread.hosting.host import current
from longthread.reports.record import Record
from longthread.runtime import graphs, limits
from longthread.runtime.locks import one_writer
from longthread.runtime.pool import in_thread
from longthread.server import caller, rate
from longthread.server.opening import opened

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
_EDIT_ATTEMPTS = 100


@router.get("/chat", include_in_schema=False)
async def page() -> Response:
    return await asset("index.html")


@router.get("/chat/{name}", include_in_schema=False)
async def asset(name: str) -> Response:
    if name not in _STATIC:
        raise HTTPException(404)
    return Response(_STATIC[name], media_type=_TYPES[name.rpartition(".")[2]], headers=_HEADERS)


async def _living(owner: str | None, limit: int, offset: int) -> list[dict[str, str]]:
    """The list may be ahead of the server, or behind it."""
    store, size = await current().store(), offset + limit
    while True:
        listed = await in_thread(threads.listed, store, owner, size)
        alive = await following.settle(listed)
        found = [entry for entry in listed if entry["thread_id"] in alive]
        if len(found) >= offset + limit or len(listed) < size:
            return found[offset:][:limit]
        size *= 4


@router.get("/longthread/threads")
async def list_threads(
    request: Request,
    limit: Limit = 100,
    offset: Annotated[int, Query(ge=0)] = 0,
    graph: str | None = None,
) -> Any:
    """The caller's threads, most recently used first, and the graph and model of a new one."""
    host, user = current(), await caller.identity(request)
    owner = None if user == threads.NOBODY else user
    found = await _living(owner, limit, offset)
    if (graph := graph or await for_new_threads(host)) not in host.graph_ids():
        raise HTTPException(422, f"This server's graphs are {', '.join(host.graph_ids())}.")
    async with host.graph(graph) as loaded:
        model = await in_thread(graphs.announce, loaded, graph)
    return {"user": user, "graph": graph, "model": model, "threads": found}


async def _report(request: Request, thread_id: UUID, kind: str, **options: Any) -> Any:
    async with opened(request, thread_id) as (graph, state):
        record = await in_thread(Record, state["values"], graph.store, str(thread_id), graph)
        report = await in_thread(partial(record.report, kind, remote=True, **options))
    if kind == "memory":
        reviews = [p["action_requests"][0] for p in state["pauses"] if graphs.is_review(p)]
        report |= {"graph": state["graph"], "review": next(iter(reviews), None)}
    return report


async def _edit(request: Request, thread_id: UUID, **change: str | None) -> Any:
    await caller.ask(request, "GET", f"/threads/{thread_id}")  # a stranger may not hold it
    for _ in range(_EDIT_ATTEMPTS):
        async with (
            one_writer(await current().saver(), str(thread_id), lends=True),
            opened(request, thread_id) as (graph, state),
        ):
            values, pauses = state["values"], state["pauses"]
            edit = await in_thread(graphs.summary_edit, graph, values, pauses, change)
            try:
                await caller.ask(request, "POST", f"/threads/{thread_id}/state", edit)
                return edit["values"]
            except HTTPException as refusal:
                if refusal.status_code != 409:  # a run is queued, and goes first
                    raise
        await asyncio.sleep(0.3)
    raise HTTPException(409, "This thread is still busy. Try again.")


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
    if (user := await caller.identity(request)) != threads.NOBODY:
        rate.count(user)  # it calls a model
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
    return await _edit(request, thread_id, pin=text)


@router.post("/longthread/threads/{thread_id}/summary")
async def save_summary(
    request: Request,
    thread_id: UUID,
    summary: Annotated[str, Body()],
    replaces: Annotated[str | None, Body()] = None,
) -> Any:
    """Save an edited summary. With `replaces`, only if that is still the summary."""
    return await _edit(request, thread_id, summary=summary, replaces=replaces)
