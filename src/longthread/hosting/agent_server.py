"""LangGraph's own server: `langgraph dev`, and the platform."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from contextvars import Context
from functools import cached_property
from importlib import import_module
from typing import Any
from uuid import UUID

from longthread.hosting.host import Host, ThreadRecord


def _api(module: str) -> Any:
    """Late, because the server is still importing these when it imports a graph or an app."""
    return import_module(f"langgraph_api.{module}")


def is_uuid(thread_id: str) -> bool:
    try:
        return str(UUID(thread_id)) == thread_id
    except ValueError:
        return False


class AgentServer(Host):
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

    async def _search(self, ids: list[str]) -> dict[str, ThreadRecord]:
        api = _api("api.threads")
        async with api.connect() as connection:
            found, _ = await api.Threads.search(
                connection,
                ids=ids,
                metadata=None,
                values=None,
                status=None,
                limit=len(ids),
                offset=0,
                select=["thread_id", "created_at", "metadata"],
            )
            return {
                str(thread["thread_id"]): ThreadRecord(
                    thread["created_at"],
                    str(thread["metadata"].get("owner") or ""),
                    str(thread["metadata"].get("graph_id") or ""),
                )
                async for thread in found
            }

    async def records(self, thread_ids: Sequence[str]) -> dict[str, ThreadRecord]:
        ids = list(filter(is_uuid, thread_ids))
        # The caller is a context variable, and the server would show only what is theirs.
        return await asyncio.create_task(self._search(ids), context=Context()) if ids else {}


host = AgentServer()
