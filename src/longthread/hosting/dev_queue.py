"""Starts runs sooner on `langgraph dev`.

Its queue sleeps half a second, and then takes only the runs that were there before it slept. So
each waits from half a second to a whole one, which is many times what a turn takes.
"""

import asyncio
from collections.abc import AsyncIterator
from importlib import import_module
from typing import Any

_SECONDS = 0.025


def poll_often() -> None:
    runs = import_module("langgraph_runtime_inmem.ops").Runs
    take = runs.next

    async def sooner(wait: bool, **options: Any) -> AsyncIterator[Any]:
        await asyncio.sleep(_SECONDS if wait else 0)
        async for run in take(wait=False, **options):
            yield run

    runs.next = staticmethod(sooner)
