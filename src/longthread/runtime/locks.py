"""One writer for each thread, among tasks, threads and processes.

Two runs that start from one checkpoint each write a branch, and the message in the older branch is
lost. Servers prevent that among their own runs at best, so a writer waits here for those before it.
"""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.runnables import ensure_config

from longthread.errors import InputError, NotFoundError
from longthread.runtime import limits
from longthread.runtime.pool import in_thread
from longthread.storage.locks import lock_for

DELETED = "This thread was deleted."
_POLL_SECONDS = 0.02
_WATCH_SECONDS = 0.25

_queues: dict[tuple[object, str], list["_Turn"]] = {}
_changing = threading.RLock()
_held: ContextVar[tuple["_Turn", ...]] = ContextVar("longthread_held", default=())


def _task() -> object:
    try:
        return asyncio.current_task()
    except RuntimeError:
        return None


class _Turn:
    """A place in this process's queue, and at its head the lock that other processes see."""

    def __init__(self, saver: Any, name: str, lends: bool = False) -> None:
        # A server wraps its checkpointer anew for each call, so the object itself says nothing.
        self.key = (getattr(saver, "lock_folder", id(getattr(saver, "storage", None))), name)
        self.shared, self.lends = lock_for(saver, name), lends
        self.task, self.thread = _task(), threading.get_ident()
        self.deadline = time.monotonic() + limits.THREAD_WAIT_SECONDS
        self.ended, self._busy = False, threading.Lock()

    def is_nested(self) -> bool:
        """A caller may write from inside the loop that reads its own run, and so may a node."""
        node = ensure_config()["configurable"]
        if "__pregel_task_id" in node and str(node.get("thread_id")) == self.key[1]:
            return True
        own = (turn for turn in _held.get() if turn.key == self.key and not turn.ended)
        return any(turn.lends or self.task in (None, turn.task) for turn in own)

    def join(self) -> list["_Turn"]:
        with _changing:
            ahead = _queues.get(self.key, [])
            _queues[self.key] = [*ahead, self]
        return ahead

    def is_first(self) -> bool:
        if time.monotonic() > self.deadline:
            raise InputError("Another run still holds this thread. Send this again.")
        return _queues[self.key][0] is self

    def try_acquire(self) -> bool:
        with self._busy:  # a cancelled caller may be leaving meanwhile
            return not self.ended and (not self.shared or self.shared.try_acquire())

    def begin(self) -> None:
        _held.set((*(turn for turn in _held.get() if not turn.ended), self))

    def leave(self) -> None:
        try:
            with self._busy:
                self.ended = True
                if self.shared:
                    self.shared.release()
        finally:
            with _changing:
                _queues[self.key] = [turn for turn in _queues[self.key] if turn is not self]
                if not _queues[self.key]:
                    del _queues[self.key]


@asynccontextmanager
async def one_writer(saver: Any, name: str, *, lends: bool = False) -> AsyncIterator[None]:
    """Hold a thread. A holder that `lends` it has its write done by other tasks."""
    turn = _Turn(saver, name, lends)
    if turn.is_nested():
        yield
        return
    turn.join()
    try:
        while not turn.is_first() or (turn.shared and not await in_thread(turn.try_acquire)):
            await asyncio.sleep(_POLL_SECONDS)
        turn.begin()
        yield
    finally:
        if turn.shared:
            await asyncio.shield(in_thread(turn.leave))
        else:
            turn.leave()


@contextmanager
def one_writer_sync(saver: Any, name: str) -> Iterator[None]:
    turn = _Turn(saver, name)
    if turn.is_nested():
        yield
        return
    ahead = turn.join()
    try:
        if turn.task and (
            any(other.thread == turn.thread for other in ahead)
            or (turn.shared and getattr(saver, "loop", None) is asyncio.get_running_loop())
        ):
            raise InputError("Waiting here would stop the event loop. Use ainvoke or astream.")
        while not (turn.is_first() and turn.try_acquire()):
            time.sleep(_POLL_SECONDS)
        turn.begin()
        yield
    finally:
        turn.leave()


@asynccontextmanager
async def deleting(saver: Any, thread_id: str) -> AsyncIterator[None]:
    """Hold a thread, without waiting for its run to finish: see `until_deleted`."""
    async with one_writer(saver, f"{thread_id}/deleting"), one_writer(saver, thread_id):
        yield


def _is_being_deleted(saver: Any, thread_id: str) -> bool:
    probe = _Turn(saver, f"{thread_id}/deleting")
    try:
        return bool(probe.join()) or not probe.try_acquire()
    finally:
        probe.leave()


async def until_deleted(
    events: AsyncGenerator[Any, None], saver: Any, thread_id: str
) -> AsyncGenerator[Any, None]:
    """The events of a run that holds the thread. It is cancelled if anyone is `deleting` that."""
    step: asyncio.Timeout | None = None

    async def watch() -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            if await in_thread(_is_being_deleted, saver, thread_id) and step:
                return step.reschedule(0)

    watcher = asyncio.create_task(watch())
    try:
        async with aclosing(events):
            while not (watcher.done() and not watcher.exception()):
                try:
                    async with asyncio.timeout(None) as step:
                        event = await anext(events)
                except StopAsyncIteration:
                    return
                except TimeoutError:
                    if not (step and step.expired()):
                        raise
                    break
                finally:
                    step = None
                yield event
        raise NotFoundError(DELETED)
    finally:
        watcher.cancel()
