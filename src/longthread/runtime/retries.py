"""A server that comes back from a crash runs again what it last knew to be unfinished."""

from datetime import UTC, datetime
from typing import Any, Literal
from uuid import UUID

from langgraph.checkpoint.base import CheckpointTuple

from longthread.archive import threads
from longthread.archive.chapters import Archive
from longthread.errors import NotFoundError
from longthread.runtime.locks import DELETED
from longthread.runtime.pool import in_thread

_STARTED = datetime.now(UTC)


def queued_at(run_id: object) -> datetime | None:
    """LangGraph's server gives each run a version 7 UUID, which begins with the time."""
    try:
        parsed = UUID(str(run_id))
    except ValueError:
        return None
    return datetime.fromtimestamp((parsed.int >> 80) / 1000, UTC) if parsed.version == 7 else None


def began_at(checkpoint: CheckpointTuple) -> datetime:
    """When the write that made this checkpoint was asked for."""
    written = datetime.fromisoformat(checkpoint.checkpoint["ts"])
    return queued_at(checkpoint.metadata.get("run_id")) or written


async def progress(saver: Any, archive: Archive, run_id: object) -> Literal["new", "begun", "over"]:
    if not (queued := queued_at(run_id)):
        return "new"
    deletion = await in_thread(threads.deletion, archive)
    if deletion and queued < deletion.at:
        raise NotFoundError(DELETED)
    if queued > _STARTED:
        return "new"
    thread = {"configurable": {"thread_id": archive.thread_id, "checkpoint_ns": ""}}
    own = [c async for c in saver.alist(thread, filter={"run_id": str(run_id)}, limit=1)]
    if not own:
        return "new"
    latest = await saver.aget_tuple(thread)
    return "begun" if latest.checkpoint["id"] == own[0].checkpoint["id"] else "over"
