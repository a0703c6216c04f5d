"""Threads for blocking work, in layers that each wait only on those below.

LangGraph would run a plain node in the event loop's small default pool. A PostgreSQL checkpointer
needs that pool while it holds a connection, so enough nodes waiting on the store would never end.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from langchain_core.runnables import Runnable, RunnableLambda
from langgraph.runtime import get_runtime

T = TypeVar("T")

_nodes = ThreadPoolExecutor(32, "longthread-node")
_pool = ThreadPoolExecutor(32, "longthread")
_storage = ThreadPoolExecutor(8, "longthread-storage")


async def _run(pool: ThreadPoolExecutor, work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(pool, copy_context().run, work)


async def in_node_thread(work: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """For a step of a run, which may wait on anything."""
    return await _run(_nodes, partial(work, *args, **kwargs))


def step(work: Callable[[Any], Any]) -> Runnable[Any, Any]:
    """A plain function as a step of a chain, kept out of the default pool."""

    async def in_own_thread(given: Any) -> Any:
        return await in_node_thread(work, given)

    return RunnableLambda(work, in_own_thread)


def threaded(node: Callable[..., Any], **options: Any) -> Runnable[Any, Any]:
    """The same for a `(state, runtime)` node."""
    return step(lambda state: node(state, get_runtime(), **options)).with_config(
        run_name=node.__name__
    )


async def in_thread(work: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """For work that may wait on storage."""
    return await _run(_pool, partial(work, *args, **kwargs))


async def in_storage_thread(work: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """For storage's own work, which waits on no other thread."""
    return await _run(_storage, partial(work, *args, **kwargs))
