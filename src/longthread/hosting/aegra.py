"""Aegra."""

import json
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from aegra_api.core.auth_middleware import get_auth_backend
from aegra_api.core.database import db_manager
from aegra_api.core.redis_manager import redis_manager
from aegra_api.services.broker import broker_manager
from aegra_api.services.langgraph_service import get_langgraph_service

from longthread.hosting.host import Erased, Host, ThreadRecord


class Aegra(Host):
    def loop(self) -> Any:
        try:
            return db_manager.get_store().loop if self.graph_ids() else None
        except RuntimeError:
            return None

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
        rows = await self._rows("SELECT * FROM thread WHERE thread_id = ANY(%s)", list(thread_ids))
        return {
            row["thread_id"]: ThreadRecord(
                row["created_at"],
                row["user_id"],
                row["metadata_json"].get("graph_id") or "",
                row["metadata_json"],
            )
            for row in rows
        }

    async def drop(self, thread_id: str) -> None:
        await self._rows("DELETE FROM thread WHERE thread_id = %s RETURNING 1", thread_id)

    async def purge(self, thread_id: str, erased: Erased) -> list[str] | None:
        theirs, busy = "WHERE thread_id = %s AND created_at <= %s", "('pending', 'running')"
        unfinished = await self._rows(
            f"SELECT 1 FROM runs {theirs} AND status IN {busy}", thread_id, erased.at
        )
        ended = await self._rows(
            "UPDATE runs SET input = '{}', config = '{}', context = '{}', output = NULL, "
            "error_message = NULL, execution_params = NULL "
            f"{theirs} AND status NOT IN {busy} RETURNING run_id",
            thread_id,
            erased.at,
        )
        for run in ended:
            broker_manager.remove_broker(run["run_id"])
        if ended and (prefix := getattr(broker_manager, "_cache_prefix", "")):
            await redis_manager.get_client().delete(*(prefix + run["run_id"] for run in ended))
        for record in (await self.records([thread_id])).values():
            await self._rows(
                "UPDATE thread SET metadata_json = %s::jsonb WHERE thread_id = %s RETURNING 1",
                json.dumps(erased.amend(record.metadata)),
                thread_id,
            )
        return None if unfinished else []

    async def drop_user(self, is_user: Callable[[str], bool], before: datetime) -> list[str]:
        rows = await self._rows("SELECT user_id FROM thread UNION SELECT user_id FROM crons")
        users = [row["user_id"] for row in rows if is_user(row["user_id"])]
        theirs = "WHERE user_id = ANY(%s) AND created_at <= %s"
        await self._rows(f"DELETE FROM crons {theirs} RETURNING 1", users, before)
        rows = await self._rows(f"SELECT thread_id FROM thread {theirs}", users, before)
        return [row["thread_id"] for row in rows]


host = Aegra()
