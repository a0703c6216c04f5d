"""Opens PostgreSQL if DATABASE_URL is set, and otherwise SQLite in LONGTHREAD_HOME."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any

from langgraph.store.base import BaseStore

from longthread.errors import SetupError
from longthread.runtime.environment import home, is_dev_server
from longthread.runtime.pool import in_thread
from longthread.storage import sqlite


@asynccontextmanager
async def open_database() -> AsyncIterator[Any]:
    """A checkpointer, with the store that goes with it as its `store`."""
    if url := os.getenv("DATABASE_URL"):
        try:
            postgres = await in_thread(import_module, "longthread.storage.postgres")
        except ImportError:
            raise SetupError("DATABASE_URL needs the extra: pip install '.[postgres]'") from None
        connection = postgres.connect(url)
    else:
        connection = sqlite.connect(await in_thread(home))
    async with connection as saver:
        yield saver


@asynccontextmanager
async def checkpointer() -> AsyncIterator[Any]:
    """For `langgraph.json`."""
    if not is_dev_server() and not os.getenv("DATABASE_URL"):
        raise SetupError(
            "langgraph.json keeps threads in SQLite files, which a container would lose. "
            "Deploy with langgraph.deploy.json, which uses the platform's persistence."
        )
    async with open_database() as saver:
        yield saver


@asynccontextmanager
async def store() -> AsyncIterator[BaseStore]:
    """For `langgraph.json`."""
    async with checkpointer() as saver:
        yield saver.store
