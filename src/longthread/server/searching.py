"""Routes that read across the caller's threads."""

from typing import Any

from fastapi import APIRouter, Request
from starlette.exceptions import HTTPException

from longthread.archive import across, threads
from longthread.archive.catalogue import Scope
from longthread.archive.chapters import Archive
from longthread.errors import InputError
from longthread.hosting import following
from longthread.hosting.host import current
from longthread.runtime.identity import named_by
from longthread.runtime.pool import in_thread
from longthread.server import caller

router = APIRouter()


async def _scope(request: Request, user_id: str) -> Scope:
    who = await caller.identity(request)
    try:
        named_by(who, user_id)
    except InputError as refusal:
        raise HTTPException(403, str(refusal)) from None
    return Scope(None if who == threads.NOBODY else who, user_id or None)


@router.get("/longthread/search")
async def search(request: Request, q: str, limit: int = 20, user_id: str = "") -> Any:
    """Lines of the caller's threads, by words and by meaning, best first."""
    scope, store = await _scope(request, user_id), await current().store()
    try:
        lines = await in_thread(across.search, store, scope, q, limit)
    except InputError as error:
        raise HTTPException(422, str(error)) from None
    # The server may have deleted a thread whose archive is still to follow.
    archives = [Archive(store, name) for name in {line["thread_id"] for line in lines}]
    alive = await following.settle(
        await in_thread(lambda: [*filter(None, map(threads.entry_of, archives))])
    )
    return {"lines": [line for line in lines if line["thread_id"] in alive]}


@router.get("/longthread/user-threads")
async def user_threads(request: Request, user_id: str) -> Any:
    """The ids of a user's threads that the caller may open, and how many more there are."""
    scope, store = await _scope(request, user_id), await current().store()
    own = await in_thread(threads.of_user, store, user_id, scope.owner)
    return {
        "threads": own,
        "elsewhere": len(await in_thread(threads.of_user, store, user_id)) - len(own),
    }
