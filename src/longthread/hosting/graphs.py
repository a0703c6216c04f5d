"""Chooses among a server's graphs."""

import os

from longthread.archive.chapters import Archive
from longthread.errors import SetupError
from longthread.hosting.host import Host
from longthread.runtime import graphs

UNKNOWN = "unknown"


async def for_new_threads(host: Host) -> str:
    ids = host.graph_ids()
    if chosen := os.getenv("LONGTHREAD_GRAPH"):
        if chosen not in ids:
            raise SetupError(f"LONGTHREAD_GRAPH is {chosen}. This server has {', '.join(ids)}.")
        return chosen
    for graph_id in sorted(ids, key=lambda name: name != graphs.CHATBOT):
        async with host.graph(graph_id) as graph:
            if graphs.has_memory(graph):
                return graph_id
    return ids[0]


async def of_thread(host: Host, thread_id: str) -> str:
    """Going by storage alone. The answer may be a graph that this server does not have."""
    checkpoint = await graphs.latest(await host.saver(), thread_id)
    if name := await graphs.recorded_name(Archive(await host.store(), thread_id), checkpoint):
        return name
    fitting = []
    for graph_id in host.graph_ids():
        async with host.graph(graph_id) as graph:
            if graphs.could_have_written(graph, checkpoint, named=False):
                fitting.append(graph_id)
    if graphs.CHATBOT in fitting:
        return graphs.CHATBOT
    return fitting[0] if len(fitting) == 1 else UNKNOWN
