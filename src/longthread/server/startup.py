"""What happens when a server starts with Longthread's routes."""

import asyncio
import logging
import os
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI

from longthread.archive.chapters import EVERYTHING
from longthread.context import Context
from longthread.errors import LongthreadError
from longthread.hosting import graphs
from longthread.hosting.host import current
from longthread.models import chat
from longthread.models.embeddings import embedder
from longthread.runtime.environment import is_dev_server
from longthread.runtime.graphs import own_context
from longthread.runtime.pool import in_thread
from longthread.server import tokens
from longthread.server.records import Records

log = logging.getLogger("longthread")


def _warm_up(context: Context | None) -> None:
    """Any download happens now, for the operator to see, and not on a caller's first message."""
    try:
        embedder()
        if context:  # an agent brings its own model
            log.info("%s", chat.announce(context))
            chat.load(context.model)
            chat.load(context.summary_model)
            log.info("The model is ready.")
    except LongthreadError as error:
        log.error("%s", error)


def _protect_server_files() -> None:
    """The dev server keeps run inputs here."""
    folder = Path(".langgraph_api")
    folder.mkdir(exist_ok=True)
    folder.chmod(0o700)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    tokens.check_settings()
    host = current()
    async with host.graph(await graphs.for_new_threads(host)) as graph:
        context = await in_thread(own_context, graph)
    threading.Thread(target=_warm_up, args=[context], daemon=True).start()
    if not is_dev_server():
        yield
        return
    await in_thread(_protect_server_files)
    records = Records()
    await records.catch_up(EVERYTHING)
    following = asyncio.create_task(records.follow())
    log.info("Chat page: %s/chat", os.getenv("LANGGRAPH_API_URL"))
    try:
        yield
    finally:
        following.cancel()
