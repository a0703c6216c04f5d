"""Runs statements on the connection of a LangGraph checkpointer or store, sync or async."""

import asyncio
import inspect
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from longthread.errors import InputError, SetupError

Statement = tuple[str, Sequence[Any]]
NOT_REWRITTEN = (
    "SQLite's files may hold old pages: another program is using them, or the disk is full. "
    "Run this again."
)


def dialect(owner: Any) -> str:
    """`sqlite`, `postgres`, or empty."""
    module = type(getattr(owner, "conn", None)).__module__
    return "sqlite" if "sqlite" in module else "postgres" if module.startswith("psycopg") else ""


def check_may_block(owner: Any) -> None:
    with suppress(RuntimeError):
        if getattr(owner, "loop", None) is asyncio.get_running_loop():
            raise InputError("Waiting here would stop the event loop. Use aforget.")


def _rows(found: Sequence[Any]) -> list[tuple[Any, ...]]:
    return [tuple(row.values() if isinstance(row, dict) else row) for row in found]


def _sqlite(owner: Any, statements: Sequence[Statement]) -> list[Any]:
    with owner.lock, owner.conn:
        return [owner.conn.execute(*statement).fetchall() for statement in statements][-1:]


async def _aiosqlite(owner: Any, statements: Sequence[Statement]) -> list[Any]:
    async with owner.lock:
        try:
            found = [await owner.conn.execute_fetchall(*statement) for statement in statements]
        except sqlite3.Error:
            await owner.conn.rollback()
            raise
        await owner.conn.commit()
        return found[-1:]


def _postgres(owner: Any, statements: Sequence[Statement]) -> list[Any]:
    with owner._cursor() as cursor, cursor.connection.transaction():
        for query, values in statements:
            cursor.execute(query.replace("?", "%s"), values)
        return [cursor.fetchall()] if statements[-1][0].startswith("SELECT") else []


async def _async_postgres(owner: Any, statements: Sequence[Statement]) -> list[Any]:
    async with owner._cursor() as cursor, cursor.connection.transaction():
        for query, values in statements:
            await cursor.execute(query.replace("?", "%s"), values)
        return [await cursor.fetchall()] if statements[-1][0].startswith("SELECT") else []


def run(owner: Any, *statements: Statement) -> list[tuple[Any, ...]]:
    """In one transaction, with `?` for a parameter. Returns the rows of the last."""
    is_async = inspect.iscoroutinefunction(owner.setup)
    work: Any = _aiosqlite if is_async else _sqlite
    if dialect(owner) == "postgres":
        work = _async_postgres if is_async else _postgres
    try:
        found = work(owner, statements)
        if is_async:
            found = asyncio.run_coroutine_threadsafe(found, owner.loop).result()
    except sqlite3.OperationalError as error:
        raise SetupError(f"Cannot use the SQLite file: {error}. Check its free space.") from None
    return _rows(found[0]) if found else []


def compact(owner: Any) -> list[str]:
    """Remove old versions of rows from the files. Returns what may still hold them."""
    if dialect(owner) == "postgres":
        return [
            "PostgreSQL keeps old rows and sampled values until you run ANALYZE and then VACUUM "
            "FULL on the database, and its write-ahead log until that is recycled."
        ]
    try:
        if dialect(owner) == "sqlite":
            run(owner, ("VACUUM", ()))
            if run(owner, ("PRAGMA wal_checkpoint(TRUNCATE)", ()))[0][0]:
                return [NOT_REWRITTEN]
    except SetupError:
        return [NOT_REWRITTEN]
    return []
