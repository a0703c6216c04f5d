"""LangGraph's own server: `langgraph dev`, and the platform."""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from contextvars import Context
from functools import cached_property
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from longthread.archive.chapters import digest
from longthread.hosting.host import Host, ThreadRecord


def _api(module: str) -> Any:
    """Late, because the server is still importing these when it imports a graph or an app."""
    return import_module(f"langgraph_api.{module}")


async def as_server(work: Callable[[Any, Any], Awaitable[Any]]) -> Any:
    """Use the server's table of threads with no caller, who would be a context variable."""

    async def connected() -> Any:
        api = _api("api.threads")
        async with api.connect() as connection:
            return await work(api.Threads, connection)

    return await asyncio.create_task(connected(), context=Context())


class AgentServer(Host):
    replay_seconds = int(os.getenv("RESUMABLE_STREAM_TTL_SECONDS") or 120)

    @property
    def name(self) -> str:
        database = urlsplit(os.getenv("DATABASE_URI") or os.getenv("POSTGRES_URI") or "")
        return digest([database.hostname, database.path])

    @property
    def has_own_store(self) -> bool:
        return not _api("store").CUSTOM_STORE

    def takes(self, thread_id: str) -> bool:
        try:
            return str(UUID(thread_id)) == thread_id
        except ValueError:
            return False

    def caller(self) -> str:
        context = _api("utils").get_auth_ctx()
        return str(context.user.identity) if context and context.user else ""

    def loop(self) -> Any:
        loaded = getattr(sys.modules.get("langgraph_api.graph"), "GRAPHS", None)
        return _api("asyncio").get_event_loop() if loaded else None

    async def drop(self, thread_id: str) -> None:
        await as_server(lambda threads, connection: threads.delete(connection, thread_id))

    async def store(self) -> Any:
        return await _api("store").get_store()

    async def saver(self) -> Any:
        return await _api("_checkpointer").get_checkpointer()

    def graph_ids(self) -> list[str]:
        return list(_api("graph").GRAPHS)

    @asynccontextmanager
    async def graph(self, graph_id: str) -> AsyncIterator[Any]:
        storage = {"checkpointer": await self.saver(), "store": await self.store()}
        config = {"configurable": {"graph_id": graph_id}}
        async with _api("graph").get_graph(
            graph_id, config, **storage, access_context="threads.read"
        ) as graph:
            yield graph

    @cached_property
    def _backend(self) -> Any:
        return _api("auth.middleware").get_auth_backend()

    def auth(self) -> Any:
        return self._backend

    async def records(self, thread_ids: Sequence[str]) -> dict[str, ThreadRecord]:
        ids = list(filter(self.takes, thread_ids))

        async def search(threads: Any, connection: Any) -> list[Any]:
            any_kind = {"metadata": None, "values": None, "status": None, "offset": 0}
            fields = ["thread_id", "created_at", "metadata"]
            found, _ = await threads.search(
                connection, ids=ids, limit=len(ids), select=fields, **any_kind
            )
            return [thread async for thread in found]

        return {
            str(thread["thread_id"]): ThreadRecord(
                thread["created_at"],
                str(thread["metadata"].get("owner") or ""),
                str(thread["metadata"].get("graph_id") or ""),
                json.loads(json.dumps(thread["metadata"], default=str)),
            )
            for thread in (await as_server(search) if ids else [])
        }


host = AgentServer()
