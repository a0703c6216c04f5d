"""Importing a file over HTTP, and what `longthread import --url` needs of a server."""

import asyncio
import io
from functools import partial
from typing import Annotated, Any
from uuid import UUID

import httpx
from fastapi import APIRouter, Body, Query, Request
from starlette.exceptions import HTTPException

from longthread.archive import threads
from longthread.archive.chapters import Archive
from longthread.cli import planning
from longthread.cli.formats.reading import Hints, read_file
from longthread.cli.importing import Import
from longthread.cli.remote import Remote, translate
from longthread.context import Context
from longthread.errors import InputError, LongthreadError
from longthread.hosting.graphs import for_new_threads
from longthread.hosting.host import current
from longthread.models.chat import name_of
from longthread.runtime import limits
from longthread.runtime.graphs import settings_of
from longthread.runtime.pool import in_thread
from longthread.server import caller, rate

router = APIRouter()

_SUMMARIZING = {"summary_prompt", "max_prompt_tokens", "keep_last_k", "triggers", "model_profile"}
_reading = asyncio.Lock()  # one file at a time, since parsed JSON takes many times its size


@router.post("/longthread/import")
async def import_file(
    request: Request,
    name: str = "",
    dry_run: bool = False,
    user: Annotated[list[str] | None, Query()] = None,
    agent: Annotated[list[str] | None, Query()] = None,
    day_first: bool | None = None,
    conversation: str | None = None,
) -> Any:
    """The body is the file. Answers with the report, once every message is stored."""
    if (who := await caller.identity(request)) != threads.NOBODY:
        rate.count(who)
    hints, file = (
        Hints(user or (), agent or (), day_first, conversation or None),
        await request.body(),
    )
    try:
        async with _reading:
            read = partial(read_file, io.BytesIO(file), hints, name, limits.UPLOAD_UNPACKED_BYTES)
            export = await in_thread(read)
        # The caller's auth, ownership and rate limit apply to each run.
        async with caller.api(request) as client:
            backend = Remote(client, None)
            targets = await planning.plan(backend, export, await backend.settings())
            report, work = (
                await in_thread(planning.report, export, targets),
                Import(backend, targets),
            )
            if not dry_run:
                async for _ in work.steps():
                    if await request.is_disconnected():
                        break
    except (LongthreadError, httpx.HTTPError) as error:
        known = translate(error)
        raise HTTPException(422 if isinstance(known, InputError) else 502, str(known)) from None
    return {**report, "summary_error": work.summary_error}


@router.get("/longthread/import/settings")
async def settings(request: Request, graph: str = "") -> Any:
    """The defaults that decide how many summary calls an import takes."""
    await caller.identity(request)
    host = current()
    if (graph := graph or await for_new_threads(host)) not in host.graph_ids():
        raise HTTPException(422, f"This server's graphs are {', '.join(host.graph_ids())}.")
    async with host.graph(graph) as loaded:
        context = await in_thread(lambda: settings_of(loaded) or Context())
    model = name_of(context.summary_model)
    return {**context.model_dump(include=_SUMMARIZING), "summary_model": model}


@router.post("/longthread/threads/{thread_id}/title")
async def entitle(
    request: Request, thread_id: UUID, title: Annotated[str, Body(embed=True, pattern=r"\S")]
) -> Any:
    """List the thread under this title, and not under its first words."""
    # Through the server's own API, so that its auth decides who may change the thread.
    await caller.ask(request, "PATCH", f"/threads/{thread_id}", {"metadata": {}})
    archive = Archive(await current().store(), str(thread_id))
    return {"title": await in_thread(threads.entitle, archive, title)}
