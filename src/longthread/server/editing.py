"""The routes by which a person changes a thread. Each waits for the runs that came before it."""

import asyncio
import time
from typing import Annotated, Any, Literal
from uuid import UUID

from fastapi import APIRouter, Body, Depends, Request
from starlette.exceptions import HTTPException

from longthread.archive.chapters import Archive
from longthread.hosting.host import current
from longthread.runtime import edits, limits
from longthread.runtime.guard import Guarded
from longthread.runtime.locks import one_writer
from longthread.runtime.pool import in_thread
from longthread.server import caller
from longthread.server.opening import make_known, opened


async def _is_the_callers(request: Request, thread_id: UUID) -> None:
    """Comes first, because a stranger may not hold the thread."""
    await caller.identity(request)
    await make_known(thread_id)
    await caller.ask(request, "GET", f"/threads/{thread_id}")


router = APIRouter(
    prefix="/longthread/threads/{thread_id}", dependencies=[Depends(_is_the_callers)]
)
Text = Annotated[str, Body()]


class _Queued(Exception):
    """A run is waiting for the thread, and goes first."""


async def _write(request: Request, thread_id: UUID, change: edits.Change) -> tuple[Any, str]:
    """The edit's values, and where to wait for a review that is being asked again."""
    path = f"/threads/{thread_id}"
    async with opened(request, thread_id) as (graph, state):
        archive, values = Archive(graph.store, str(thread_id)), state["values"]
        edit = await in_thread(edits.plan, graph, archive, values, state["pauses"], change)
        try:
            await caller.ask(request, "POST", f"{path}/state", edit)
        except HTTPException as refusal:
            if refusal.status_code == 409:
                raise _Queued from None
            raise
        if "withdraw" in change:
            await in_thread(edits.after_withdrawal, archive, values)
        if not isinstance(graph, Guarded):  # which does this itself, for any client
            after = (await caller.ask(request, "GET", f"{path}/state"))["values"]
            await in_thread(edits.follow_up, archive, values, after, await caller.identity(request))
    if "as_node" in edit:
        return edit["values"], ""
    # Aegra takes a run with no input only if it has a `checkpoint`. An empty one is the latest.
    again = {"assistant_id": state["graph"], "checkpoint": {}, "multitask_strategy": "enqueue"}
    run = await caller.ask(request, "POST", f"{path}/runs", again)
    return edit["values"], f"{path}/runs/{run['run_id']}/join"


async def _edit(request: Request, thread_id: UUID, **change: str | None) -> Any:
    deadline = time.monotonic() + limits.THREAD_WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            async with one_writer(await current().saver(), str(thread_id), lends=True):
                values, asking_again = await _write(request, thread_id, change)
        except _Queued:
            await asyncio.sleep(0.3)
            continue
        if asking_again:
            await caller.ask(request, "GET", asking_again)
        return values
    raise HTTPException(409, "This thread is still busy. Try again.")


@router.post("/pin")
async def pin_item(
    request: Request, thread_id: UUID, text: Annotated[str, Body(embed=True, pattern=r"\S")]
) -> Any:
    """Pin new text, or an item of the summary."""
    return await _edit(request, thread_id, pin=text)


@router.post("/summary")
async def save_summary(
    request: Request, thread_id: UUID, summary: Text, replaces: Annotated[str | None, Body()] = None
) -> Any:
    """Save an edited summary. With the one that it `replaces`, changes since then are merged in."""
    return await _edit(request, thread_id, summary=summary, replaces=replaces)


@router.post("/items")
async def change_item(
    request: Request,
    thread_id: UUID,
    action: Annotated[Literal["add", "correct", "delete", "pin", "unpin", "restore"], Body()],
    section: Text,
    item: Text = "",
    text: Text = "",
) -> Any:
    """Change one `item` of a section, if it is still there, or add `text` to the section."""
    return await _edit(request, thread_id, action=action, section=section, item=item, text=text)


@router.post("/withdraw")
async def withdraw(request: Request, thread_id: UUID, id: Annotated[str, Body(embed=True)]) -> Any:
    """Take back a message that has no reply."""
    await _edit(request, thread_id, withdraw=id)
    return {"withdrawn": id}
