"""Waits for a server to drop its own copies, in this process or in another."""

import asyncio
import time
from contextvars import Context

from longthread.archive import erasures
from longthread.archive.chapters import Archive
from longthread.hosting.host import running
from longthread.hosting.reconcile import reconcile, sighting

_WAIT_SECONDS, _POLL_SECONDS = 6, 0.2  # a server's sweeps are two seconds apart at best
_LATER = (
    "A server has its own copies, in its records of this thread and its runs. It drops them when "
    "those runs have ended, or when it next starts."
)


def wait_for_purge(archive: Archive) -> list[str]:
    """For the server that has the thread, if any. Returns what it has not dropped."""
    host, deadline = running(), time.monotonic() + _WAIT_SECONDS
    loop = host.loop() if host and host.takes(archive.thread_id) else None
    name = host.name if host and loop else sighting(archive).get("server")
    while name and (at := erasures.notice(archive)):
        if loop:
            Context().run(
                asyncio.run_coroutine_threadsafe, reconcile(archive.thread_id), loop
            ).result()
        if (unreached := erasures.confirmed(archive, name, at)) is not None:
            return unreached
        if time.monotonic() > deadline:
            return [_LATER]
        time.sleep(_POLL_SECONDS)
    return []
