"""Deleting and pruning, the same on either database."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from langgraph.store.base import BaseStore

from longthread.archive import threads
from longthread.archive.chapters import Archive
from longthread.runtime.locks import one_writer
from longthread.runtime.pool import in_thread


class Upkeep(ABC):
    """For a checkpointer that knows its store, so that deleting a thread deletes all of it."""

    store: BaseStore

    @abstractmethod
    async def delete_checkpoints(self, thread_id: str) -> None: ...

    @abstractmethod
    async def keep_latest(self, thread_id: str) -> None: ...

    async def adelete_thread(self, thread_id: str) -> None:
        async with one_writer(self, str(thread_id)):
            await in_thread(threads.erase, Archive(self.store, str(thread_id)))
            await self.delete_checkpoints(str(thread_id))

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        for thread_id in map(str, thread_ids):
            if strategy == "keep_latest":
                async with one_writer(self, thread_id):
                    await self.keep_latest(thread_id)
            else:
                await self.adelete_thread(thread_id)
