"""Scopes everything on the server to its owner, once tokens are configured."""

from typing import Any

from langgraph_sdk import Auth
from starlette.exceptions import HTTPException

from longthread.archive.chapters import digest
from longthread.hosting.reconcile import owner_of
from longthread.runtime.environment import auth_is_on
from longthread.server import rate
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
    user, thread_id = ctx.user.identity, value.get("thread_id")
    if ctx.action == "create_run" and auth_is_on():
        rate.count(user)
    if ctx.resource == "threads" and ctx.action in ("create", "create_run") and thread_id:
        # A thread can be in storage while the server has no record of it to check.
        holder = await owner_of(str(thread_id), user)
        if holder is None:
            raise Auth.exceptions.HTTPException(409, "This id was in use just now. Use another.")
        if holder != user and auth_is_on():
            raise Auth.exceptions.HTTPException(404, "There is no such thread.")
    if not auth_is_on():
        return None
    owner = {"owner": user}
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
