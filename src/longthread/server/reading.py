"""The list of threads, and `Record` over HTTP."""

from functools import partial
from typing import Annotated, Any, Literal
from uuid import UUID

from fastapi import APIRouter, Query, Request
from fastapi.responses import JSONResponse, Response
from markdown_it import MarkdownIt
from starlette.exceptions import HTTPException

from longthread.archive import threads
from longthread.hosting import following
from longthread.hosting.graphs import for_new_threads
from longthread.hosting.host import current
from longthread.reports.record import Record
from longthread.runtime import graphs, limits
from longthread.runtime.pool import in_thread
from longthread.server import caller, rate
from longthread.server.opening import opened
from longthread.server.static import HEADERS

router = APIRouter()
Limit = Annotated[int, Query(ge=1, le=limits.PAGE_SIZE)]

_markdown = MarkdownIt("js-default", {"html": False, "breaks": True}).disable("image")
_RENDERED_CHARACTERS = 50_000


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


def review_in(state: dict[str, Any]) -> dict[str, Any] | None:
    """The proposal that is waiting, with the id by which an answer names it."""
    pauses = zip(state["pause_ids"], state["pauses"], strict=True)
    found = ({**p["action_requests"][0], "id": id_} for id_, p in pauses if graphs.is_review(p))
    return next(found, None)


async def _report(request: Request, thread_id: UUID, kind: str, **options: Any) -> Any:
    async with opened(request, thread_id) as (graph, state):
        record = await in_thread(Record, state["values"], graph.store, str(thread_id), graph)
        report = await in_thread(partial(record.report, kind, remote=True, **options))
    if kind == "memory":
        report |= {"graph": state["graph"], "review": review_in(state)}
    return report


@router.get("/longthread/threads/{thread_id}/memory")
async def memory(request: Request, thread_id: UUID) -> Any:
    """The summary, the parts of the last prompt, and any review that is waiting."""
    return await _report(request, thread_id, "memory")


def render(entries: list[dict[str, Any]]) -> None:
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
        await in_thread(render, found["messages"])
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
    return Response(found["markdown"], media_type="text/markdown", headers=HEADERS)
