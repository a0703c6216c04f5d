"""Brings what an earlier release stored up to date."""

from typing import Any

from langgraph.store.base import BaseStore

from longthread.archive import sharing, threads
from longthread.archive.chapters import Archive
from longthread.runtime.graphs import latest
from longthread.runtime.locks import one_writer
from longthread.runtime.pool import in_thread


async def share_unfolded(saver: Any, store: BaseStore) -> None:
    """0.1.0 kept a thread's last messages only in its checkpoints, where no search can go."""
    for entry in await in_thread(threads.entries, store):
        archive = Archive(store, entry["thread_id"])
        if "version" not in entry and not await in_thread(sharing.stored, archive):
            async with one_writer(saver, archive.thread_id):
                if found := await latest(saver, archive.thread_id):
                    values = found.checkpoint["channel_values"]
                    await in_thread(sharing.refresh, archive, values, used=False)
