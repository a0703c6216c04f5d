"""Waits for a server to drop its own copies, in this process or in another."""

import asyncio
import time
from contextvars import Context

from langgraph.store.base import BaseStore

from longthread.archive import erasures
from longthread.archive.chapters import Archive
from longthread.hosting.host import running
from longthread.hosting.reconcile import reconcile, sighting

_WAIT_SECONDS, _POLL_SECONDS = 6, 0.2  # a server's sweeps are two seconds apart at best
_LATER = (
    "A server has its own copies, in its records of this thread and its runs. It drops them when "
    "those runs have ended, or when it next starts."
)


def _wait(archive: Archive, deadline: float) -> list[str]:
    host = running()
    loop = host.loop() if host and host.takes(archive.thread_id) else None
    name = host.name if host and loop else sighting(archive).get("server")
    tried = False
    while name and (at := erasures.notice(archive)):
        if (unreached := erasures.confirmed(archive, name, at)) is not None:
            return unreached
        if (tried or not loop) and time.monotonic() > deadline:
            return [_LATER]
        time.sleep(_POLL_SECONDS * tried)
        if loop:  # as the server, and not as the caller, who is in the context
            work = reconcile(archive.thread_id)
            Context().run(asyncio.run_coroutine_threadsafe, work, loop).result()
        tried = True
    return []


def wait_for_purge(store: BaseStore, thread_ids: list[str]) -> list[str]:
    """For the server that has the threads, if any. Returns what it has not dropped."""
    deadline, archives = time.monotonic() + _WAIT_SECONDS, (Archive(store, n) for n in thread_ids)
    noticed = filter(erasures.notice, archives)
    return list(dict.fromkeys(left for archive in noticed for left in _wait(archive, deadline)))
