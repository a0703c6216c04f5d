"""Scopes everything on the server to its owner, once tokens are configured."""

from typing import Any

from langgraph_sdk import Auth
from starlette.exceptions import HTTPException

from longthread.archive import threads
from longthread.archive.chapters import Archive, digest
from longthread.hosting.host import current
from longthread.runtime.environment import auth_is_on
from longthread.runtime.pool import in_thread
from longthread.server.tokens import identify

auth = Auth()


def _text(value: bytes | str) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value


@auth.authenticate
async def authenticate(headers: dict[Any, Any]) -> Auth.types.MinimalUserDict:
    try:
        return {
            "identity": await identify({_text(k).lower(): _text(v) for k, v in headers.items()})
        }
    except HTTPException as refusal:
        raise Auth.exceptions.HTTPException(401, refusal.detail) from None


@auth.on
async def own_things_only(ctx: Auth.types.AuthContext, value: Any) -> Any:
    """Threads, their runs, and crons."""
    if not auth_is_on():
        return None
    owner = {"owner": ctx.user.identity}
    if ctx.action in ("create", "create_run") and value.get("thread_id"):
        # A thread can be in storage before the server has a record of it to check.
        archive = Archive(await current().store(), str(value["thread_id"]))
        about = await in_thread(threads.describe, archive)
        if about and about["owner"] != ctx.user.identity:
            raise Auth.exceptions.HTTPException(404, "There is no such thread.")
    if ctx.action in ("create", "create_run", "update"):
        if value.get("metadata") is None:
            value["metadata"] = {}
        value["metadata"].update(owner)
    return owner


@auth.on.assistants
async def read_only(ctx: Auth.types.AuthContext, value: Any) -> bool:
    """Assistants are shared, so no one user may change them."""
    return not auth_is_on() or ctx.action in ("read", "search")


@auth.on.store
async def own_namespace(ctx: Auth.types.AuthContext, value: Any) -> None:
    """Each user gets a store of their own, from which the archive is out of reach."""
    if auth_is_on():
        own, asked = ("users", digest(ctx.user.identity)), tuple(value.get("namespace") or ())
        value["namespace"] = asked if asked[:2] == own else (*own, *asked)
