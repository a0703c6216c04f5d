"""Threads for blocking work.

LangGraph runs plain nodes in the event loop's small default pool, where they wait on the store.
What the store needs in turn must run elsewhere, or enough nodes at once would wait for good.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

_pool = ThreadPoolExecutor(32, "longthread")
_storage = ThreadPoolExecutor(8, "longthread-storage")


async def _run(pool: ThreadPoolExecutor, work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(pool, copy_context().run, work)


async def in_thread(work: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """For work that may wait on storage."""
    return await _run(_pool, partial(work, *args, **kwargs))


async def in_storage_thread(work: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """For storage's own work, which waits on no other thread."""
    return await _run(_storage, partial(work, *args, **kwargs))
