"""One writer for each thread, across processes.

Two runs that start from one checkpoint each write a branch, and the message in the older branch is
lost. Servers prevent that among their own runs at best, so a run waits here for the one before it.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, ClassVar, Protocol
from weakref import WeakKeyDictionary, WeakValueDictionary

from filelock import FileLock, Timeout

from longthread.archive.chapters import digest
from longthread.errors import InputError
from longthread.runtime import limits
from longthread.runtime.pool import in_thread


class _Lock(Protocol):
    async def try_acquire(self) -> bool: ...
    async def release(self) -> None: ...


class _File:
    def __init__(self, folder: Path, thread_id: str) -> None:
        self.path = folder / digest(thread_id)
        self.held: FileLock | None = None

    def _acquire(self) -> bool:
        lock = FileLock(self.path, thread_local=False, mode=0o600)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return False
        self.held = lock
        return True

    async def try_acquire(self) -> bool:
        return await in_thread(self._acquire)

    async def release(self) -> None:
        if self.held:
            await in_thread(self.held.release)


class _Advisory:
    """A PostgreSQL advisory lock. All of a process's locks share one connection of the pool."""

    _connections: ClassVar[WeakKeyDictionary[Any, Any]] = WeakKeyDictionary()

    def __init__(self, pool: Any, thread_id: str) -> None:
        self.pool, self.key = pool, int(digest(thread_id)[:15], 16)
        self.connection: Any = None

    async def try_acquire(self) -> bool:
        if (connection := self._connections.get(self.pool)) is None or connection.closed:
            if connection is not None:
                del self._connections[self.pool]
                await self.pool.putconn(connection)
            fresh = await self.pool.getconn()
            if (connection := self._connections.setdefault(self.pool, fresh)) is not fresh:
                await self.pool.putconn(fresh)
        self.connection = connection
        query = "SELECT 1 WHERE pg_try_advisory_lock(%s)"
        return bool((await connection.execute(query, [self.key])).rowcount)

    async def release(self) -> None:
        if self.connection and not self.connection.closed:
            await self.connection.execute("SELECT pg_advisory_unlock(%s)", [self.key])


_queues: WeakValueDictionary[tuple[Any, str], asyncio.Lock] = WeakValueDictionary()
_holders: dict[tuple[Any, str], object] = {}


def _lock_for(saver: Any, thread_id: str) -> _Lock | None:
    if folder := getattr(saver, "lock_folder", None):
        return _File(folder, thread_id)
    pool = getattr(saver, "conn", None)
    shared = type(pool).__name__ == "AsyncConnectionPool" and getattr(pool, "max_size", 0) > 1
    return _Advisory(pool, thread_id) if shared else None


@asynccontextmanager
async def one_writer(saver: Any, thread_id: str) -> AsyncIterator[None]:
    """Hold the thread, on Longthread's SQLite files or any pooled PostgreSQL checkpointer."""
    key = (asyncio.get_running_loop(), thread_id)
    async with AsyncExitStack() as stack:
        # A caller may edit or resume from inside the loop that reads its own run.
        nested = _holders.get(key) is asyncio.current_task()
        if not nested and (lock := _lock_for(saver, thread_id)):
            queue = _queues.setdefault(key, asyncio.Lock())
            try:
                async with asyncio.timeout(limits.THREAD_WAIT_SECONDS):
                    await stack.enter_async_context(queue)
                    stack.push_async_callback(lambda: asyncio.shield(lock.release()))
                    while not await lock.try_acquire():
                        await asyncio.sleep(0.05)
            except TimeoutError:
                raise InputError("Another run still holds this thread. Send this again.") from None
            _holders[key] = asyncio.current_task()
            stack.callback(_holders.pop, key)
        yield
