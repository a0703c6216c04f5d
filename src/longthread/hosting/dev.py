"""`langgraph dev`, which holds its records in memory and writes them out every ten seconds.

It forgets recent threads when it is killed, and remembers some that were deleted.
"""

import os
import threading
from collections.abc import Callable
from datetime import datetime
from importlib import import_module
from typing import Any
from uuid import UUID, uuid4

from longthread.archive.chapters import digest
from longthread.hosting.agent_server import AgentServer, as_server
from longthread.hosting.host import Erased
from longthread.runtime.pool import in_thread

_saving = threading.Lock()


def _tables() -> Any:
    return import_module("langgraph_runtime_inmem.database").GLOBAL_STORE


def _remove(table: str, unwanted: Callable[[Any], bool]) -> None:
    # Into a new list: the server deletes by a position that it noted before it last awaited.
    _tables()[table] = [row for row in _tables()[table] if not unwanted(row)]


def _streams(thread_id: str) -> Any:
    manager = import_module("langgraph_runtime_inmem.inmem_stream").get_stream_manager()
    return manager.message_stores.get(UUID(thread_id), {})


def _save_now() -> None:
    """With its own saving stopped, which writes through the same temporary files."""
    persistence = import_module("langgraph_runtime_inmem._persistence")
    saver = import_module("langgraph_runtime_inmem.checkpoint").MEMORY
    store = import_module("langgraph_runtime_inmem.store").STORE
    # The server loses track of its checkpointer's files, so they are looked for here.
    held = [_tables(), *vars(store).values(), *(vars(saver).values() if saver else [])]
    files = [each for each in held if isinstance(each, persistence.PersistentDict)]
    if persistence.DISABLE_FILE_PERSISTENCE:
        return
    with _saving:
        persistence.stop_flush_loop()
        try:
            for file in files:
                file.sync()
        finally:
            for file in files:
                persistence.register_persistent_dict(file)


def _purge_thread(thread: Any, erased: Erased) -> None:
    config = thread.get("config") or {}
    thread["config"] = {**config, "configurable": erased.amend(config.get("configurable"))}
    thread.update(values=erased.values, metadata=erased.amend(thread["metadata"]), error=None)
    thread["interrupts"] = {
        task: [{**pause, "value": erased.pauses.get(pause.get("id"))} for pause in pauses]
        for task, pauses in (thread.get("interrupts") or {}).items()
    }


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
        streams = _streams(thread_id)
        for run_id in streams.keys() - {run["run_id"] for run in _tables()["runs"]}:
            del streams[run_id]

    async def purge(self, thread_id: str, erased: Erased) -> list[str] | None:
        def own(table: str) -> list[Any]:
            return [row for row in _tables()[table] if str(row["thread_id"]) == thread_id]

        runs = [run for run in own("runs") if run["created_at"] <= erased.at]
        ended = [run for run in runs if run["status"] not in ("pending", "running")]
        for run in ended:
            run["kwargs"] |= {"input": None, "command": None, "context": {}, "config": {}}
            run["metadata"] = erased.amend(run["metadata"])
            _streams(thread_id).pop(run["run_id"], None)
        for thread in own("threads"):
            _purge_thread(thread, erased)
        try:
            await in_thread(_save_now)
        except RuntimeError:  # a table changed while it was being written
            return None
        return [] if len(ended) == len(runs) else None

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
