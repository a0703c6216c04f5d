"""Deleting and pruning, the same on either database."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from langgraph.store.base import BaseStore

from longthread.archive import threads
from longthread.archive.chapters import Archive
from longthread.errors import InputError
from longthread.hosting.host import running
from longthread.runtime.environment import is_dev_server
from longthread.runtime.graphs import latest
from longthread.runtime.locks import deleting, one_writer
from longthread.runtime.pool import in_thread


async def _drop_record(thread_id: str) -> None:
    """The dev server would remove the wrong one if two deletions overlapped."""
    if is_dev_server() and (host := running()) and host.takes(thread_id):
        await host.drop(thread_id)


class Upkeep(ABC):
    """For a checkpointer that knows its store, so that deleting a thread deletes all of it."""

    store: BaseStore

    @abstractmethod
    async def delete_checkpoints(self, thread_id: str) -> None: ...

    @abstractmethod
    async def keep_latest(self, thread_id: str) -> None: ...

    async def adelete_thread(self, thread_id: str) -> None:
        thread_id = str(thread_id)
        await _drop_record(thread_id)
        async with deleting(self, thread_id):
            await in_thread(threads.erase, Archive(self.store, thread_id))
            await self.delete_checkpoints(thread_id)
            await _drop_record(thread_id)  # which may have been restored meanwhile

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        if strategy not in ("keep_latest", "delete", "delete_all"):
            raise InputError(f"strategy is {strategy!r}. Write keep_latest or delete.")
        for thread_id in map(str, thread_ids):
            if strategy != "keep_latest":
                await self.adelete_thread(thread_id)
                continue
            async with one_writer(self, thread_id):
                # A DeltaChannel's value is spread over the older checkpoints.
                newest = await latest(self, thread_id)
                if newest and not newest.metadata.get("counters_since_delta_snapshot"):
                    await self.keep_latest(thread_id)
