"""Opens a thread for a route, as its caller."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from uuid import UUID

from fastapi import Request
from starlette.exceptions import HTTPException

from longthread.errors import InputError, NotFoundError
from longthread.hosting.graphs import for_new_threads
from longthread.hosting.host import current
from longthread.hosting.reconcile import reconcile
from longthread.server import caller


async def make_known(thread_id: UUID) -> None:
    """Give the server its record of a thread, which the command line may have written just now."""
    known = (await current().records([str(thread_id)])).get(str(thread_id))
    if not (known and known.graph):
        await reconcile(str(thread_id))


@asynccontextmanager
async def opened(request: Request, thread_id: UUID) -> AsyncIterator[tuple[Any, Any]]:
    """The thread's own graph and its state, if the server lets the caller read it."""
    host, path = current(), f"/threads/{thread_id}"
    await caller.identity(request)
    await make_known(thread_id)
    record = await caller.ask(request, "GET", path)
    own = record["metadata"].get("graph_id")  # none before its first run
    if (name := own or await for_new_threads(host)) not in host.graph_ids():
        raise HTTPException(409, f"This thread's graph ({name}) is not on this server.")
    state = await caller.ask(request, "GET", f"{path}/state")
    pauses = [pause for task in state["tasks"] for pause in task["interrupts"]]
    found = {
        "graph": own,
        "values": state["values"] or {},
        "next": state["next"],
        "pauses": [pause["value"] for pause in pauses],
        "pause_ids": [pause["id"] for pause in pauses],
        # The checkpoint's id, if `values` holds writes that are not in it.
        "unsaved": any(t.get("result") for t in state["tasks"])
        and state["checkpoint"]["checkpoint_id"],
        "errors": [str(task["error"]) for task in state["tasks"] if task.get("error")],
    }
    async with host.graph(name) as graph:
        try:
            yield graph, found
        except InputError as error:
            status = 404 if isinstance(error, NotFoundError) else 422
            raise HTTPException(status, str(error)) from None
