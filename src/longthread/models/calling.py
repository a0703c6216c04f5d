"""One call of a model, as a step of a chain."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda


def within(seconds: float | None, work: Callable[[], Any]) -> Any:
    """The result of `work`, or `TimeoutError`. A blocking call cannot be stopped, only left."""
    if seconds is None:
        return work()
    result: Future[Any] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    return result.result(seconds)


def attempt(
    model: Runnable[Any, Any], request: Any, options: RunnableConfig, timeout: float | None = None
) -> Runnable[Any, Any]:
    """Gives the model's answer to `request`, or its error, for the next step to deal with."""

    def call(_: Any) -> Any:
        try:
            return within(timeout, lambda: model.invoke(request, options))
        except Exception as error:
            return error

    async def acall(_: Any) -> Any:
        try:
            async with asyncio.timeout(timeout):
                return await model.ainvoke(request, options)
        except Exception as error:
            return error

    return RunnableLambda(call, acall, name="attempt")
