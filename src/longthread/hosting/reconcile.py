"""Makes one thread's archive and the server's record of it agree, however they came to differ.

Where the checkpointer is Longthread's, it deletes the archive itself, and the record follows
storage. Anywhere else the archive follows the record, on evidence that the thread has ended.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from longthread.archive import threads
from longthread.archive.chapters import Archive
from longthread.hosting import graphs
from longthread.hosting.host import Host, ThreadRecord, current
from longthread.hosting.purging import purge
from longthread.runtime import limits
from longthread.runtime.environment import is_dev_server
from longthread.runtime.graphs import latest
from longthread.runtime.locks import one_writer
from longthread.runtime.pool import in_thread
from longthread.runtime.retries import began_at

_ABANDONED = timedelta(seconds=limits.THREAD_WAIT_SECONDS)


def storage_leads(saver: Any) -> bool:
    return is_dev_server() and hasattr(saver, "delete_checkpoints")


def sighting(archive: Archive) -> dict[str, Any]:
    """The server's record of the thread, as last seen. A copy also holds its original's."""
    return archive.read("server", archive.thread_id) or {}


class _Thread:
    def __init__(self, host: Host, saver: Any, archive: Archive) -> None:
        self.host, self.saver, self.archive, self.id = host, saver, archive, archive.thread_id

    async def record(self) -> ThreadRecord | None:
        return (await self.host.records([self.id])).get(self.id)

    async def _delete_checkpoints(self) -> None:
        delete = getattr(self.saver, "delete_checkpoints", self.saver.adelete_thread)
        with suppress(NotImplementedError):
            await delete(self.id)

    async def finish(self, deletion: threads.Deletion) -> None:
        """Remove what a crash left of a deleted thread, and what its last run wrote afterwards."""
        record = await self.record()
        if record and record.created_at <= deletion.records_until:
            await self.host.drop(self.id)
            record = None
        if await in_thread(threads.erase_remains, self.archive, deletion) and not record:
            checkpoint = await latest(self.saver, self.id)
            if checkpoint and began_at(checkpoint) < deletion.at:
                await self._delete_checkpoints()

    async def _has_checkpoints(self, before: datetime | None = None) -> bool:
        thread = {"configurable": {"thread_id": self.id}}
        found = [c async for c in self.saver.alist(thread, limit=None if before else 1)]
        return any(not before or began_at(checkpoint) < before for checkpoint in found)

    async def _has_ended(
        self, about: dict[str, Any], seen: dict[str, Any], record: ThreadRecord | None
    ) -> bool:
        host, leads = self.host, storage_leads(self.saver)
        if not leads and seen and seen["server"] == await in_thread(lambda: host.name):
            if record and record.created_at.timestamp() == seen["created_at"]:
                return False
            if host.is_sure and seen["process"] == host.process:
                return True
            return not await self._has_checkpoints(record.created_at if record else None)
        if record or seen:
            return False
        # No server has been seen with it. It may be a program's, with its checkpoints elsewhere.
        if "since" in about:
            idle = datetime.now(UTC) - datetime.fromisoformat(about["since"]) > _ABANDONED
            served = idle and ("title" not in about or host.has_own_store)
        else:
            signed_in = about["owner"] not in (threads.LOCAL, threads.NOBODY)
            served = not leads and (signed_in or host.has_own_store)
        return served and not await self._has_checkpoints()

    async def _restore(
        self, about: dict[str, Any], seen: dict[str, Any], record: ThreadRecord | None
    ) -> None:
        if not await self._has_checkpoints():
            return
        metadata = {} if record else {**seen.get("metadata", {}), "owner": about["owner"]}
        name = await graphs.of_thread(self.host, self.id)
        if name != graphs.UNKNOWN or not (record.graph if record else metadata.get("graph_id")):
            metadata["graph_id"] = name
        await self.host.restore(self.id, metadata)

    async def reconcile(self) -> None:
        if deletion := await in_thread(threads.deletion, self.archive):
            await self.finish(deletion)
        self.host.forget_streams(self.id)
        if not (about := await in_thread(threads.describe, self.archive)):
            return
        await purge(self.archive)
        # In this order: a record is seen after it is made, so what was seen is no newer than this.
        seen, record = await in_thread(sighting, self.archive), await self.record()
        if await self._has_ended(about, seen, record):
            ended = datetime.fromtimestamp(seen.get("created_at", 0), UTC)
            # An id that is in use again keeps its new record, runs and checkpoints.
            at = record.created_at - timedelta(milliseconds=1) if record else datetime.now(UTC)
            await in_thread(threads.erase, self.archive, threads.Deletion(at, ended))
            if not record:
                await self._delete_checkpoints()
            return
        if storage_leads(self.saver):
            await self._restore(about, seen, record)
        if record:
            now_seen = {
                "server": await in_thread(lambda: self.host.name),
                "process": self.host.process,
                "created_at": record.created_at.timestamp(),
                "metadata": record.metadata,
            }
            if any(seen.get(key) != value for key, value in now_seen.items()):
                await in_thread(self.archive.write, "server", self.id, now_seen)


async def reconcile(thread_id: str) -> None:
    host = current()
    if host.takes(thread_id):
        saver, archive = await host.saver(), Archive(await host.store(), thread_id)
        async with one_writer(saver, f"{thread_id}/owner"):
            await _Thread(host, saver, archive).reconcile()


async def owner_of(thread_id: str, newcomer: str) -> str | None:
    """An id that is free goes to the `newcomer`. None while it is not safe to give it out."""
    host = current()
    saver, archive = await host.saver(), Archive(await host.store(), thread_id)
    about = await in_thread(threads.describe, archive)
    if about and await host.records([thread_id]):
        return str(about["owner"])
    async with one_writer(saver, f"{thread_id}/owner"):
        await reconcile(thread_id)
        deletion = await in_thread(threads.deletion, archive)
        if deletion and datetime.now(UTC) - deletion.at < timedelta(seconds=host.replay_seconds):
            return None
        # A thread from an earlier release may have no owner in the store.
        if record := (await host.records([thread_id])).get(thread_id):
            newcomer = record.owner or threads.NOBODY
        elif checkpoint := await latest(saver, thread_id):
            newcomer = str(checkpoint.metadata.get("owner") or threads.NOBODY)
        return await in_thread(threads.claim, archive, newcomer)
