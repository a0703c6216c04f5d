"""What happens when a server starts with Longthread's routes."""

import asyncio
import logging
import os
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI

from longthread.context import Context
from longthread.errors import LongthreadError
from longthread.hosting import dev_queue, following, graphs
from longthread.hosting.host import current
from longthread.memory.summary.verify import verify
from longthread.memory.text.messages import Line
from longthread.memory.text.secrets import mask
from longthread.models import chat
from longthread.models.embeddings import embedder
from longthread.runtime.environment import is_dev_server
from longthread.runtime.graphs import own_context
from longthread.runtime.pool import in_thread
from longthread.server import origins, rate, tokens
from longthread.storage.migrations import share_unfolded

log = logging.getLogger("longthread")


def _warm_up(context: Context | None) -> None:
    """Any download happens now, for the operator to see, and not on a caller's first message."""
    try:
        embedder()
        # The checker loads its vocabularies on first use, which would be in a caller's run.
        verify([], "", [Line("", 1, "user", "user", "", mask("Two came on 3 May."))])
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


async def _migrate() -> None:
    host = current()
    while not host.loop():
        await asyncio.sleep(0.5)
    await share_unfolded(await host.saver(), await host.store())


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    tokens.check_settings()
    origins.added()
    rate.allowed()
    host = current()
    async with host.graph(await graphs.for_new_threads(host)) as graph:
        context = await in_thread(own_context, graph)
    threading.Thread(target=_warm_up, args=[context], daemon=True).start()
    if is_dev_server():
        await in_thread(_protect_server_files)
        dev_queue.poll_often()
        await following.catch_up()
        log.info("Chat page: %s/chat", os.getenv("LANGGRAPH_API_URL"))
    following.start()
    migrating = asyncio.create_task(_migrate())
    yield
    migrating.cancel()
