"""After an erasure, a server drops its own copies: run inputs and outputs, streams, thread values.

It is never told the text. So it can follow a command that ran in another process, or while it was
stopped, and nothing has to be stored for that.
"""

import json
from collections.abc import Mapping
from typing import Any

from longthread.archive import erasures
from longthread.archive.chapters import Archive
from longthread.hosting.host import Erased, current
from longthread.memory.text.phrase import MARK, fits
from longthread.runtime.graphs import latest
from longthread.runtime.pool import in_thread


def _json(value: object) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)


def _amended(erased: list[Mapping[str, Any]], own: Mapping[str, Any] | None) -> dict[str, Any]:
    """`own`, with each value as it is in storage, where it has been erased from there."""
    amended = dict(own or {})
    for key, value in [pair for each in erased for pair in each.items() if MARK in _json(pair)]:
        if key in amended and fits(_json(value), _json(amended[key])):
            amended[key] = value
    return amended


async def purge(archive: Archive) -> None:
    """Act on the thread's notice, if there is one. The caller holds the thread's record."""
    if not (at := await in_thread(erasures.notice, archive)):
        return
    host, thread_id = current(), archive.thread_id
    name = await in_thread(lambda: host.name)
    if await in_thread(erasures.confirmed, archive, name, at) is not None:
        return
    record, state = (await host.records([thread_id])).get(thread_id), None
    if record and record.graph in host.graph_ids():
        async with host.graph(record.graph) as graph:
            state = await graph.aget_state({"configurable": {"thread_id": thread_id}})
    checkpoint = await latest(await host.saver(), thread_id)
    seen = await in_thread(archive.read, "server", thread_id) or {}
    stored = [seen.get("metadata", {}), checkpoint.metadata if checkpoint else {}]
    erased = Erased(
        at,
        state.values if state else None,
        {pause.id: pause.value for pause in state.interrupts} if state else {},
        lambda own: _amended(stored, own),
    )
    if (unreached := await host.purge(thread_id, erased)) is not None:
        await in_thread(erasures.confirm, archive, name, at, unreached)
