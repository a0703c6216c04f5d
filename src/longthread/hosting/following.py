"""Decides which threads to reconcile, and when. It needs no route, so it works on any server."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextvars import Context
from datetime import UTC, datetime
from functools import cache
from typing import Any

from cachetools import LRUCache
from langgraph.store.base import BaseStore

from longthread.archive import erasures, threads
from longthread.archive.chapters import EVERYTHING, Archive, digest
from longthread.hosting.host import Host, ThreadRecord, current, running, surrounding
from longthread.hosting.reconcile import reconcile, sighting, storage_leads
from longthread.runtime.pool import in_thread

log = logging.getLogger(__name__)

_SECONDS = 2
_LONGEST_REST = 60
_REST_FOR_WORK = 20  # so that a large store costs a worker a small share of its time
_RECENT = 100
_PAGE = 500


def _may_differ(entry: dict[str, Any], record: ThreadRecord | None, leads: bool) -> bool:
    if not record:
        return leads or entry["owner"] != threads.LOCAL
    if leads:
        return not record.graph and "title" in entry
    return record.created_at > datetime.fromisoformat(entry["updated_at"])


async def settle(entries: list[dict[str, Any]]) -> set[str]:
    """Reconcile those of the listed threads that need it. Returns the ids of those that live."""
    host, ids = current(), [entry["thread_id"] for entry in entries]
    records, leads = await host.records(ids), storage_leads(await host.saver())
    doubted = [
        e["thread_id"] for e in entries if _may_differ(e, records.get(e["thread_id"]), leads)
    ]
    store, alive = await host.store(), records.keys() - doubted
    for thread_id in doubted:
        await _attempt(thread_id)
    for thread_id in await host.records(doubted):
        if await in_thread(threads.describe, Archive(store, thread_id)):
            alive.add(thread_id)
    return alive


async def _attempt(thread_id: str) -> None:
    """One thread's trouble must not hold up the rest. The next sweep tries it again."""
    try:
        await reconcile(thread_id)
    except Exception as error:
        log.warning("Could not reconcile thread %s (%s).", thread_id, type(error).__name__)


class Sweeper:
    """Each sweep takes the latest entries, and the next page of all the others."""

    def __init__(self) -> None:
        self._offsets: dict[object, int] = {}
        self._due: LRUCache[tuple[str, datetime], datetime] = LRUCache(100_000)

    def _next(self, read: Callable[..., list[Any]], store: BaseStore, size: int) -> list[Any]:
        recent, offset = read(store, limit=_RECENT), self._offsets.get(read, _RECENT)
        older = read(store, limit=size, offset=offset) if len(recent) == _RECENT else []
        self._offsets[read] = offset + size if len(older) == size else _RECENT
        return recent + older

    def _is_due(self, key: str, at: datetime) -> bool:
        """Late writes grow less likely, so each wait is as long as all those before it."""
        now = datetime.now(UTC)
        if due := self._due.get((key, at), now) <= now:
            self._due[key, at] = now + (now - at)
        return due

    async def _erase_user(self, host: Host, user: str, at: datetime) -> None:
        for thread_id in await host.drop_user(lambda name: digest(name) == user, at):
            archive = Archive(await host.store(), thread_id)
            await in_thread(threads.erase, archive)
            await _attempt(thread_id)

    async def sweep(self, size: int = _PAGE) -> None:
        host = current()
        store = await host.store()
        for user, at in await in_thread(self._next, threads.erased_users, store, size):
            if self._is_due(user, at):
                await self._erase_user(host, user, at)
        for thread_id, at in await in_thread(self._next, threads.deleted, store, size):
            if self._is_due(thread_id, at):
                await _attempt(thread_id)
        for thread_id, at in await in_thread(self._next, erasures.notices, store, size):
            if self._is_due(thread_id, at):
                await _attempt(thread_id)
        await settle(await in_thread(self._next, threads.entries, store, size))

    async def follow(self) -> None:
        while True:
            began = time.monotonic()
            try:
                await self.sweep()
            except Exception as error:
                log.warning("Could not reconcile the archive (%s).", type(error).__name__)
            rest = (time.monotonic() - began) * _REST_FOR_WORK
            await asyncio.sleep(min(max(rest, _SECONDS), _LONGEST_REST))


_sweeper = Sweeper()
_tasks: list[asyncio.Task[None]] = []


async def catch_up() -> None:
    """Everything at once, for a dev server that is about to answer from old records."""
    await _sweeper.sweep(EVERYTHING)
    host = current()
    entries = await in_thread(threads.entries, await host.store())
    # An earlier release gave every restored record the graph `chatbot`.
    for thread_id, record in (await host.records([e["thread_id"] for e in entries])).items():
        if record.graph and [record.graph] != host.graph_ids():
            await _attempt(thread_id)


def start() -> None:
    """If this process is a server, follow it from the moment that it is ready."""
    if surrounding():
        _start_once()


@cache
def _start_once() -> None:
    def wait() -> None:
        while not (loop := current().loop()):
            time.sleep(0.5)
        loop.call_soon_threadsafe(
            lambda: _tasks.append(loop.create_task(_sweeper.follow())), context=Context()
        )

    threading.Thread(target=wait, daemon=True).start()


def touch(archive: Archive, user: str, first_words: str, graph: str, has_chapters: bool) -> None:
    """`threads.touch`, where the id may be that of a thread that a server has just deleted."""
    loop = host.loop() if (host := running()) and user != threads.LOCAL else None

    def wait_for_reconcile() -> None:
        if loop:
            asyncio.run_coroutine_threadsafe(reconcile(archive.thread_id), loop).result(60)

    if loop and not has_chapters and threads.describe(archive):
        wait_for_reconcile()
    threads.touch(archive, user, first_words, graph)
    if loop and sighting(archive).get("process") != current().process:
        wait_for_reconcile()
