"""Importing a file over HTTP, and what `longthread import --url` needs of a server."""

from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Body, Request
from starlette.exceptions import HTTPException

from longthread.archive import threads
from longthread.archive.chapters import Archive
from longthread.context import Context
from longthread.hosting.graphs import for_new_threads
from longthread.hosting.host import current
from longthread.models.chat import name_of
from longthread.reports.agents import agent_context
from longthread.runtime.graphs import own_context
from longthread.runtime.pool import in_thread
from longthread.server import caller

router = APIRouter()

_SUMMARIZING = {"summary_prompt", "max_prompt_tokens", "keep_last_k", "triggers", "model_profile"}


@router.get("/longthread/import/settings")
async def settings(request: Request, graph: str = "") -> Any:
    """The defaults that decide how many summary calls an import takes."""
    await caller.identity(request)
    host = current()
    if (graph := graph or await for_new_threads(host)) not in host.graph_ids():
        raise HTTPException(422, f"This server's graphs are {', '.join(host.graph_ids())}.")
    async with host.graph(graph) as loaded:
        context = await in_thread(lambda: own_context(loaded) or agent_context(loaded) or Context())
    model = name_of(context.summary_model)
    return {**context.model_dump(include=_SUMMARIZING), "summary_model": model}
