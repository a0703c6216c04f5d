"""The sketches of one user's threads, or one owner's, kept up to date in this process."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

from cachetools import TTLCache
from langgraph.store.base import BaseStore

from longthread.archive import threads
from longthread.archive.chapters import ROOT, seal, unseal
from longthread.archive.sketches import Sketch, sketch_of

Pick = Callable[[list[Sketch]], list[Sketch]]
Choose = Callable[[Pick], list[Sketch]]

CACHED_THREADS = 30_000  # about 20 KB each
_PAGE = 20
_LATE = timedelta(seconds=2)  # a write may be seen after a later one, and SQLite counts seconds


@dataclass(frozen=True)
class Scope:
    """With neither, every thread."""

    owner: str | None = None  # who may open them
    user: str | None = None  # whose they are

    def holds(self, entry: dict[str, Any]) -> bool:
        return self.owner in (None, entry["owner"]) and self.user in (None, threads.user_in(entry))


class _Catalogue:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.lock = scope, threading.Lock()
        self.sketches: dict[str, Sketch] = {}
        self._waiting: dict[str, dict[str, Any]] = {}
        self._seen: dict[tuple[str, ...], datetime] = {}

    def _note(self, entry: dict[str, Any]) -> None:
        known = self.sketches.get(name := entry["thread_id"])
        if not known or threads.version_of(known.entry) != threads.version_of(entry):
            self.sketches.pop(name, None)
            self._waiting.pop(name, None)
            if self.scope.holds(entry):
                self._waiting[name] = entry

    def catch_up(self, store: BaseStore, without: str) -> None:
        """Every change to a thread moves it to the top of its lists."""
        for listing in threads.listings(self.scope.owner, self.scope.user):
            seen, size = self._seen.get(listing), _PAGE
            while len(items := threads.latest_in(store, listing, size)) == size and (
                not seen or items[-1].updated_at >= seen - _LATE
            ):
                size *= 8
            for item in items:
                self._note({"thread_id": item.key, **unseal(item)})
            if items:
                self._seen[listing] = items[0].updated_at
        for name in self._waiting.keys() - {without}:
            self.sketches[name] = sketch_of(store, self._waiting[name])
            del self._waiting[name]

    def confirms(self, store: BaseStore, chosen: list[Sketch]) -> bool:
        """A deletion leaves nothing in a list, so each thread is looked up before it is used."""
        versions = threads.versions(store, [sketch.entry for sketch in chosen])
        pairs = zip(chosen, versions, strict=True)
        gone = [sketch for sketch, version in pairs if version is None]
        for sketch in gone:
            self.sketches.pop(sketch.id, None)
        return not gone


_lock = threading.Lock()
_cache: TTLCache[tuple[str, Scope], _Catalogue] = TTLCache(
    CACHED_THREADS, 3600, getsizeof=lambda kept: min(len(kept.sketches) + 1, CACHED_THREADS)
)


def _name_of(store: BaseStore) -> str:
    """A process may use several stores, and a server wraps its one anew for each run."""
    if item := store.get((ROOT, "store"), "name"):
        return str(unseal(item)["name"])
    store.put((ROOT, "store"), "name", seal({"name": (name := uuid4().hex)}), index=False)
    return name


def current(store: BaseStore, scope: Scope, without: str = "") -> Choose:
    """Takes from the threads in `scope` as they are now, `without` one."""
    key = _name_of(store), scope
    with _lock:
        catalogue = _cache.setdefault(key, _Catalogue(scope))
    with catalogue.lock:
        catalogue.catch_up(store, without)
    with _lock:
        _cache[key] = catalogue  # at its new size

    def choose(pick: Pick) -> list[Sketch]:
        with catalogue.lock:
            while True:
                found = pick([s for name, s in catalogue.sketches.items() if name != without])
                if catalogue.confirms(store, found):
                    return found

    return choose
