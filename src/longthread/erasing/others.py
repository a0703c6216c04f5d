"""The same user's other threads, which hold what they recalled or replaced of this one."""

from collections.abc import Iterable
from contextlib import AbstractContextManager

from longthread.archive import erasures, sharing, threads
from longthread.archive.chapters import Archive, digest
from longthread.erasing.eraser import Eraser
from longthread.erasing.thread import Thread, editing
from longthread.erasing.walking import Walker
from longthread.erasing.zones import Zone
from longthread.memory.text.messages import Line
from longthread.runtime.locks import one_writer_sync
from longthread.state import NESTED

_CHANNELS = ("recalled", "draft", NESTED)
_QUOTING = ("replaces", "repairs", "problems", "corrections")


class _Borrowed(Walker):
    """Leaves a thread's own messages, notes and title alone."""

    def __init__(self, eraser: Eraser, archive: Archive) -> None:
        self._eraser, self._archive, self._notified = eraser, archive, False

    def edit(self, text: str, key: str, zone: Zone) -> str:
        is_copy = (zone, key) == (Zone.CUT, "text") or (zone is Zone.MEMORY and key in _QUOTING)
        edited = self._eraser.edit(text, key, zone) if is_copy else text
        if edited != text and not self._notified:
            # Before the change is stored: after a crash, nothing else would show that it was made.
            erasures.notify(self._archive)
            self._notified = True
        return edited


def taking_turns(thread: Thread) -> AbstractContextManager[None]:
    """Two erasures would each hold one of a user's threads, and wait for the other."""
    about = threads.describe(thread.archive) or {"owner": threads.NOBODY}
    user = threads.user_in(about)
    name = digest(about["owner"] if user == threads.NOBODY else user)
    return one_writer_sync(thread.saver, f"{name}/erasing")


def _ids(thread: Thread, *, same_owner: bool = False) -> list[str]:
    if not (about := threads.describe(thread.archive)):
        return []
    store, user, owner = thread.archive.store, threads.user_in(about), about["owner"]
    found = []
    if user != threads.NOBODY:
        found = threads.of_user(store, user, owner if same_owner else None)
    elif owner != threads.NOBODY and "since" not in about and not same_owner:
        # In 0.1.0, all the threads of one key were one user's.
        found = [e["thread_id"] for e in threads.entries(store, owner) if "since" not in e]
    return [thread_id for thread_id in found if thread_id != thread.id]


def used_since(thread: Thread, since: str = "") -> list[str]:
    """By default, since this thread began."""
    since = (since or (threads.describe(thread.archive) or {}).get("since", ""))[:19]  # seconds
    found = (threads.entry_of(Archive(thread.archive.store, id_)) for id_ in _ids(thread))
    return [entry["thread_id"] for entry in found if entry and entry["updated_at"] >= since]


def rewrite(thread: Thread, eraser: Eraser, ids: Iterable[str]) -> None:
    for other in (Thread(thread.graph, thread_id) for thread_id in ids):
        borrowed = _Borrowed(eraser, other.archive)
        with one_writer_sync(other.saver, other.id), other.unreconciled():
            other.rewrite_checkpoints(editing(borrowed), _CHANNELS)
            if other.rewrite_items(borrowed):
                erasures.revise(other.archive)


def holding(thread: Thread, eraser: Eraser) -> list[str]:
    """Those of the owner's threads in which it was said as well."""

    def holds(archive: Archive) -> bool:
        shared = archive.read(sharing.KIND, "latest") or {}
        said = [chapter["messages"] for chapter in archive.read_all("chapters").values()]
        said += [Line(*fields).text for fields in shared.get("lines", [])]
        return eraser.walk(said, Zone.MESSAGE) is not said

    store = thread.archive.store
    return [id_ for id_ in _ids(thread, same_owner=True) if holds(Archive(store, id_))]
