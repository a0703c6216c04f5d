"""Locks that other processes see. Both block briefly, and both end with their process."""

import asyncio
import inspect
import threading
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from filelock import FileLock, Timeout

from longthread.archive.chapters import digest


class File:
    def __init__(self, folder: Path, name: str) -> None:
        self._lock = FileLock(folder / digest(name), thread_local=False, mode=0o600)

    def try_acquire(self) -> bool:
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        return True

    def release(self) -> None:
        self._lock.release()


_connections: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
_connecting = threading.Lock()


class Advisory:
    """A PostgreSQL advisory lock. All of a process's locks share one connection of the pool."""

    def __init__(self, saver: Any, name: str) -> None:
        self._saver, self._key = saver, int(digest(name)[:15], 16)
        self._holder: Any = None

    def _done(self, call: Any) -> Any:
        """The checkpointer may be async, and is then tied to its loop."""
        if inspect.iscoroutine(call):
            return asyncio.run_coroutine_threadsafe(call, self._saver.loop).result()
        return call

    def _connection(self) -> Any:
        if not hasattr(pool := self._saver.conn, "getconn"):
            return pool
        with _connecting:
            if pool in _connections and _connections[pool].closed:
                self._done(pool.putconn(_connections.pop(pool)))
            if pool not in _connections:
                _connections[pool] = self._done(pool.getconn())
            return _connections[pool]

    def _ask(self, connection: Any, function: str) -> bool:
        cursor = self._done(connection.execute(f"SELECT 1 WHERE {function}(%s)", [self._key]))
        return self._done(cursor.fetchone()) is not None

    def try_acquire(self) -> bool:
        if self._ask(connection := self._connection(), "pg_try_advisory_lock"):
            self._holder = connection
        return self._holder is not None

    def release(self) -> None:
        connection, self._holder = self._holder, None
        if connection and not connection.closed:
            self._ask(connection, "pg_advisory_unlock")


def lock_for(saver: Any, name: str) -> File | Advisory | None:
    """On Longthread's SQLite files, or any PostgreSQL checkpointer with a connection to spare."""
    if folder := getattr(saver, "lock_folder", None):
        return File(folder, name)
    connection = getattr(saver, "conn", None)
    is_postgres = type(connection).__module__.startswith("psycopg")
    return Advisory(saver, name) if is_postgres and getattr(connection, "max_size", 2) > 1 else None
