"""Lets a step that calls a model be written once, and run both sync and async.

Such a step is a generator. It yields a `Call` and is sent the result, or thrown the error. Run
async, its own work is done in a thread and the call on the event loop, where it can be cancelled.
"""

import asyncio
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, TypeVar

from langchain_core.runnables import Runnable, RunnableConfig

T = TypeVar("T")

# These threads wait on the store, which may need the event loop's default pool: keep them apart.
_pool = ThreadPoolExecutor(32, "longthread")


@dataclass
class Call:
    runnable: Runnable[Any, Any]
    input: Any
    config: RunnableConfig
    timeout: float | None = None


Steps = Generator[Call, Any, T]


async def in_thread(work: Callable[..., T], *args: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_pool, copy_context().run, work, *args)


def _advance(steps: Any, outcome: Any = None) -> Any:
    """The next `Call`, or the step's result. A step that calls no model is its own result."""
    if not isinstance(steps, Generator):
        return steps
    try:
        return steps.throw(outcome) if isinstance(outcome, Exception) else steps.send(outcome)
    except StopIteration as stop:
        return stop.value


def _invoke(call: Call) -> Any:
    if call.timeout is None:
        return call.runnable.invoke(call.input, call.config)
    future: Future[Any] = Future()

    def work() -> None:
        try:
            future.set_result(call.runnable.invoke(call.input, call.config))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=[work], daemon=True).start()
    return future.result(call.timeout)


def run(start: Callable[[], Steps[T]]) -> T:
    steps = start()
    result = _advance(steps)
    while isinstance(result, Call):
        try:
            outcome = _invoke(result)
        except Exception as error:
            outcome = error
        result = _advance(steps, outcome)
    return result  # type: ignore[no-any-return]


async def arun(start: Callable[[], Steps[T]]) -> T:
    steps, result = await in_thread(lambda: (steps := start(), _advance(steps)))
    while isinstance(result, Call):
        try:
            async with asyncio.timeout(result.timeout):
                outcome = await result.runnable.ainvoke(result.input, result.config)
        except Exception as error:
            outcome = error
        result = await in_thread(_advance, steps, outcome)
    return result  # type: ignore[no-any-return]
