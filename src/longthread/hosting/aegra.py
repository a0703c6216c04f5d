"""Aegra."""

from collections.abc import Sequence
from typing import Any

from aegra_api.core.auth_middleware import get_auth_backend
from aegra_api.core.database import db_manager
from aegra_api.services.langgraph_service import get_langgraph_service

from longthread.hosting.host import Host, ThreadRecord


class Aegra(Host):
    async def store(self) -> Any:
        return db_manager.get_store()

    async def saver(self) -> Any:
        return db_manager.get_checkpointer()

    def graph_ids(self) -> list[str]:
        return list(get_langgraph_service().list_graphs())

    def graph(self, graph_id: str) -> Any:
        return get_langgraph_service().get_graph(graph_id, access_context="threads.read")

    def auth(self) -> Any:
        return get_auth_backend()

    async def _rows(self, query: str, *parameters: Any) -> list[dict[str, Any]]:
        async with db_manager.lg_pool.connection() as connection:
            return list(await (await connection.execute(query, parameters)).fetchall())

    async def records(self, thread_ids: Sequence[str]) -> dict[str, ThreadRecord]:
        rows = await self._rows(
            "SELECT thread_id, created_at, user_id, metadata_json ->> 'graph_id' AS graph "
            "FROM thread WHERE thread_id = ANY(%s)",
            list(thread_ids),
        )
        return {
            row["thread_id"]: ThreadRecord(row["created_at"], row["user_id"], row["graph"] or "")
            for row in rows
        }


host = Aegra()
