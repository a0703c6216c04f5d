"""Opens the backend that a command asks for."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx

from longthread.cli.backend import Backend
from longthread.cli.local import Local
from longthread.cli.remote import Remote, translate
from longthread.runtime import limits
from longthread.storage.database import open_database


@asynccontextmanager
async def connect(url: str | None, graph: str | None = None) -> AsyncIterator[Backend]:
    try:
        if url := url or os.getenv("LONGTHREAD_URL"):
            token = os.getenv("LONGTHREAD_TOKEN")
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            timeout = httpx.Timeout(limits.THREAD_WAIT_SECONDS, connect=5)
            async with httpx.AsyncClient(base_url=url, headers=headers, timeout=timeout) as client:
                yield Remote(client, graph)
        else:
            async with open_database() as saver:
                yield Local(saver, graph)
    except Exception as error:
        if (known := translate(error)) is error or isinstance(error, BrokenPipeError):
            raise
        raise known from None
