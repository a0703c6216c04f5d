"""LangGraph's PostgreSQL checkpointer and store, with pgvector, on one pool."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any

import psycopg
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.store.postgres.aio import AsyncPostgresStore
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from longthread.errors import SetupError
from longthread.memory.text.secrets import mask
from longthread.models.embeddings import embed_texts, embedder
from longthread.runtime.locks import one_writer
from longthread.runtime.pool import in_thread
from longthread.storage.upkeep import Upkeep

_DELETE = """
WITH gone AS (
    DELETE FROM checkpoints c WHERE {which} RETURNING thread_id, checkpoint_ns, checkpoint_id
), writes AS (
    DELETE FROM checkpoint_writes
    WHERE (thread_id, checkpoint_ns, checkpoint_id) IN (SELECT * FROM gone)
)
SELECT DISTINCT thread_id FROM gone
"""
_DELETE_UNUSED_BLOBS = """
DELETE FROM checkpoint_blobs b WHERE thread_id = ANY(%s) AND NOT EXISTS (
    SELECT FROM checkpoints c WHERE c.thread_id = b.thread_id AND c.checkpoint_ns = b.checkpoint_ns
    AND c.checkpoint -> 'channel_versions' ->> b.channel = b.version
)
"""


class Saver(Upkeep, AsyncPostgresSaver):
    async def _delete(self, which: str, parameters: Sequence[Any]) -> None:
        async with self._cursor() as cursor:
            await cursor.execute(_DELETE.format(which=which).encode(), parameters)
            touched = [row["thread_id"] for row in await cursor.fetchall()]
            await cursor.execute(_DELETE_UNUSED_BLOBS, [touched])

    async def delete_checkpoints(self, thread_id: str) -> None:
        await AsyncPostgresSaver.adelete_thread(self, thread_id)

    async def keep_latest(self, thread_id: str) -> None:
        latest = (
            "SELECT max(checkpoint_id) FROM checkpoints "
            "WHERE thread_id = c.thread_id AND checkpoint_ns = c.checkpoint_ns"
        )
        await self._delete(f"thread_id = %s AND checkpoint_id < ({latest})", [thread_id])

    async def adelete_for_runs(self, run_ids: Iterable[str]) -> None:
        await self._delete("metadata ->> 'run_id' = ANY(%s)", [[*map(str, run_ids)]])


def _vector_index() -> Any:
    probe = embedder()(["How wide are these vectors?"])
    return None if probe is None else {"dims": probe.shape[1], "embed": embed_texts}


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[Saver]:
    try:
        # A pool retries in silence. One direct connection gives the cause at once.
        await (await psycopg.AsyncConnection.connect(url, connect_timeout=10)).close()
    except psycopg.Error as error:
        cause = mask(str(error).splitlines()[0])
        raise SetupError(f"Cannot reach PostgreSQL ({cause}). Check DATABASE_URL.") from None
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    pool: AsyncConnectionPool[Any] = AsyncConnectionPool(
        url, kwargs=options, min_size=2, max_size=10, open=False
    )
    async with pool:
        saver = Saver(pool)
        saver.store = store = AsyncPostgresStore(pool, index=await in_thread(_vector_index))
        async with one_writer(saver, "migrations"):
            try:
                await asyncio.gather(saver.setup(), store.setup())
            except psycopg.Error as error:
                cause = str(error).splitlines()[0]
                raise SetupError(
                    f"Cannot set up PostgreSQL, which needs pgvector: {cause}"
                ) from None
        yield saver
