"""The route that erases a text from a thread."""

from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Body, Request

from longthread.archive.threads import NOBODY
from longthread.erasing.forgetting import aforget
from longthread.hosting.reconcile import reconcile
from longthread.server import caller, rate
from longthread.server.opening import opened

router = APIRouter()


@router.post("/longthread/threads/{thread_id}/forget")
async def forget(
    request: Request,
    thread_id: UUID,
    text: Annotated[str, Body()],
    dry_run: Annotated[bool, Body(strict=True)] = False,
) -> Any:
    """Erase a text for good. With `dry_run`, only show what matches."""
    if (user := await caller.identity(request)) != NOBODY:
        rate.count(user)  # it reads every checkpoint
    async with opened(request, thread_id) as (graph, _):
        if not dry_run:  # an auth handler may let someone read who may not write
            await caller.ask(request, "PATCH", f"/threads/{thread_id}", {"metadata": {}})
        await reconcile(str(thread_id))  # so that its latest metadata is searched too
        return await aforget(graph, thread_id, text, dry_run=dry_run, who=user)
