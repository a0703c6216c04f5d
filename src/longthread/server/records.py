"""Keeps the dev server's list of threads in step with storage.

The server holds that list in memory and writes it out now and then. It forgets recent threads when
it is killed, and knows nothing of those that the command line makes or erases.
"""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime
from uuid import UUID

from langgraph_sdk import get_client
from langgraph_sdk.errors import NotFoundError

from longthread.archive import threads
from longthread.hosting import graphs
from longthread.hosting.host import current
from longthread.runtime.pool import in_thread

log = logging.getLogger(__name__)

_SECONDS = 2
_RECENT = 100


class Records:
    def __init__(self) -> None:
        self._seen: set[tuple[str, str]] = set()

    async def catch_up(self, most: int) -> None:
        store, client = await current().store(), get_client(api_key=None)
        for thread in await in_thread(threads.listed, store, None, most):
            if (key := (thread["thread_id"], "")) not in self._seen:
                self._seen.add(key)
                with suppress(ValueError):  # the server takes only UUIDs
                    UUID(key[0])
                    await client.threads.create(
                        thread_id=key[0],
                        if_exists="do_nothing",
                        graph_id=await graphs.of_thread(current(), key[0]),
                        metadata={"owner": thread["owner"]},
                    )
        for key in (await in_thread(threads.deleted, store, most)).items():
            if key not in self._seen:
                self._seen = self._seen - {(key[0], "")} | {key}
                with suppress(NotFoundError, ValueError):
                    record = await client.threads.get(str(UUID(key[0])))
                    made = datetime.fromisoformat(str(record["created_at"]))
                    if made <= datetime.fromisoformat(key[1]):
                        await client.threads.delete(key[0])

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS)
            try:
                await self.catch_up(_RECENT)
            except Exception as error:
                log.warning("Could not refresh the thread list (%s).", type(error).__name__)
