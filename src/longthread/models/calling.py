"""One call of a model, as a step of a chain."""

import asyncio
import threading
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda


def attempt(
    model: Runnable[Any, Any], request: Any, options: RunnableConfig, timeout: float | None = None
) -> Runnable[Any, Any]:
    """Gives the model's answer to `request`, or its error, for the next step to deal with."""

    def call(_: Any) -> Any:
        answer: Future[Any] = Future()

        def work() -> None:
            try:
                answer.set_result(model.invoke(request, options))
            except Exception as error:
                answer.set_result(error)

        if timeout is None:
            work()
        else:  # a blocking call cannot be stopped, only left behind
            threading.Thread(target=copy_context().run, args=[work], daemon=True).start()
        try:
            return answer.result(timeout)
        except TimeoutError as error:
            return error

    async def acall(_: Any) -> Any:
        try:
            async with asyncio.timeout(timeout):
                return await model.ainvoke(request, options)
        except Exception as error:
            return error

    return RunnableLambda(call, acall, name="attempt")
