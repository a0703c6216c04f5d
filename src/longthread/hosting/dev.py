"""`langgraph dev`, which holds its records in memory and writes them out every ten seconds.

It forgets recent threads when it is killed, and remembers some that were deleted.
"""

import os
from collections.abc import Callable
from datetime import datetime
from importlib import import_module
from typing import Any
from uuid import UUID, uuid4

from longthread.archive.chapters import digest
from longthread.hosting.agent_server import AgentServer, as_server


def _tables() -> Any:
    return import_module("langgraph_runtime_inmem.database").GLOBAL_STORE


def _remove(table: str, unwanted: Callable[[Any], bool]) -> None:
    # Into a new list: the server deletes by a position that it noted before it last awaited.
    _tables()[table] = [row for row in _tables()[table] if not unwanted(row)]


class DevServer(AgentServer):
    replay_seconds = 0
    process = uuid4().hex

    @property
    def name(self) -> str:
        return digest(os.getcwd())

    @property
    def is_sure(self) -> bool:
        return "path" not in os.getenv("LANGGRAPH_CHECKPOINTER", "")

    async def drop(self, thread_id: str) -> None:
        for table in ("threads", "runs", "crons"):
            _remove(table, lambda row: str(row["thread_id"]) == thread_id)
        self.forget_streams(thread_id)

    def forget_streams(self, thread_id: str) -> None:
        manager = import_module("langgraph_runtime_inmem.inmem_stream").get_stream_manager()
        streams = manager.message_stores.get(UUID(thread_id), {})
        for run_id in streams.keys() - {run["run_id"] for run in _tables()["runs"]}:
            del streams[run_id]

    async def restore(self, thread_id: str, metadata: dict[str, Any]) -> None:
        async def put(threads: Any, connection: Any) -> None:
            found = await threads.put(connection, thread_id, metadata={}, if_exists="do_nothing")
            (await anext(found))["metadata"].update(metadata)

        await as_server(put)

    async def drop_user(self, is_user: Callable[[str], bool], before: datetime) -> list[str]:
        def theirs(row: Any) -> bool:
            user = row.get("user_id") or row["metadata"].get("owner")
            return bool(is_user(str(user)) and row["created_at"] <= before)

        _remove("crons", theirs)
        return [str(thread["thread_id"]) for thread in _tables()["threads"] if theirs(thread)]


host = DevServer()
