"""The backend in this process."""

import os
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from uuid import uuid4

from longthread.archive import across, threads
from longthread.archive.catalogue import Scope
from longthread.archive.chapters import EVERYTHING, Archive
from longthread.cli.backend import Backend, Opened, check_choice
from longthread.cli.projects import Project
from longthread.context import Context
from longthread.errors import InputError, NotFoundError
from longthread.reports.record import Record
from longthread.runtime import edits, graphs
from longthread.runtime.guard import guarded
from longthread.runtime.locks import one_writer
from longthread.runtime.pool import in_thread
from longthread.storage.migrations import share_unfolded


class Local(Backend):
    def __init__(self, saver: Any, graph: str | None) -> None:
        self.saver, self._choice = saver, graph
        self._graphs: dict[str, Any] = {}

    async def open(self, thread_id: str) -> Opened:
        project, checkpoint = Project(), await graphs.latest(self.saver, thread_id)
        own = await graphs.recorded_name(Archive(self.saver.store, thread_id), checkpoint)
        own = next((name for name, source in project.sources.items() if source == own), own)
        chosen = project.name_of(self._choice) if self._choice else None
        # A graph that has moved, or is known by another id on a server, can be named by --graph.
        known = own in project.sources or own == graphs.CHATBOT
        check_choice(chosen, own if known else "")
        default = None if checkpoint else os.getenv("LONGTHREAD_GRAPH")
        name = chosen or own or project.name_of(default or graphs.CHATBOT)
        if name not in self._graphs and (name in project.sources or name == graphs.CHATBOT):
            storage = {"checkpointer": self.saver, "store": self.saver.store}
            self._graphs[name] = guarded((await project.load(name)).copy(storage))
        graph, named = self._graphs.get(name), bool(chosen or own) and name in project.sources
        if not graph or not graphs.could_have_written(graph, checkpoint, named=named):
            whose = f"the graph {own}" if own and not graph else f"another graph than {name}"
            raise InputError(
                f"This thread belongs to {whose}. Run this beside its langgraph.json, "
                "or name it with --graph."
            )
        run = {"thread_id": thread_id, "langgraph_auth_user": threads.LocalUser()}
        run["graph_id"] = own if own and name not in project.listed else name
        takes_settings = issubclass(graph.context_schema or Context, Context)
        model = graphs.announce(graph, name)
        return Opened(thread_id, graph, {"configurable": run}, model, {}, takes_settings)

    async def edit(self, thread_id: str, **change: str) -> None:
        thread = await self.open(thread_id)
        async with one_writer(self.saver, thread_id):
            await edits.apply(thread.graph, thread.config, change)

    async def entitle(self, thread_id: str, title: str) -> None:
        await in_thread(threads.entitle, Archive(self.saver.store, thread_id), title)

    async def settings(self) -> Context:
        graph = (await self.open(str(uuid4()))).graph
        return graphs.settings_of(graph) or Context()

    async def threads(self, limit: int) -> list[dict[str, str]]:
        return await in_thread(threads.listed, self.saver.store, None, limit)

    async def report(self, thread_id: str, kind: str, **options: Any) -> Any:
        record = await in_thread(Record.of, (await self.open(thread_id)).graph, thread_id)
        return await in_thread(partial(record.report, kind, **options))

    async def search(self, text: str, user_id: str, limit: int) -> list[dict[str, Any]]:
        await share_unfolded(self.saver, store := self.saver.store)
        return await in_thread(across.search, store, Scope(user=user_id or None), text, limit)

    async def delete(self, thread_id: str) -> None:
        about = await in_thread(threads.describe, Archive(self.saver.store, thread_id))
        if not about and not await graphs.latest(self.saver, thread_id):
            raise NotFoundError(f"There is no thread {thread_id}.")
        await self.saver.adelete_thread(thread_id)

    async def erase_user(self, user: str) -> tuple[int, str]:
        owned = await in_thread(threads.erase_user, self.saver.store, user)
        for thread_id in owned:
            await self.saver.adelete_thread(thread_id)
        return len(owned), (
            "A server on this storage drops its own records of the user's threads, runs and crons "
            "within seconds, or when it next starts."
        )

    async def prune(self, idle_days: int) -> int:
        since = (datetime.now(UTC) - timedelta(idle_days)).isoformat()
        idle = [t["thread_id"] for t in await self.threads(EVERYTHING) if t["updated_at"] <= since]
        await self.saver.aprune(idle)
        return len(idle)
