"""The list of threads, who may open each, and whose it is."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, cast
from uuid import uuid4

from langgraph.store.base import BaseStore, GetOp, InvalidNamespaceError, Item, PutOp

from longthread.archive import indexes
from longthread.archive.chapters import EVERYTHING, ROOT, Archive, digest, seal, unseal
from longthread.errors import InputError
from longthread.memory.text.messages import now
from longthread.memory.text.secrets import mask
from longthread.models.embeddings import forget_texts
from longthread.runtime.environment import is_service

LOCAL = "local"  # the owner of a local command line
NOBODY = "anonymous"
_CANDIDATES = 100
_DELETED = (ROOT, "deleted")
_ERASED_USERS = (ROOT, "erased")


@dataclass(frozen=True)
class LocalUser:
    """Passed as the run's user by the command line. No request can produce one."""

    identity: str = LOCAL


@dataclass(frozen=True)
class Deletion:
    """Kept for good, because a server may bring back its record of the thread after a crash."""

    at: datetime
    records_until: datetime  # a server's record that is no newer is of the deleted thread


def _listing(owner: str | None) -> tuple[str, ...]:
    return (ROOT, "threads") if owner is None else (ROOT, "threads", digest(owner))


def _named(user: str) -> tuple[str, ...]:
    """Lists the user's threads that have another owner: a service, or code."""
    return (ROOT, "users", digest(user))


def listings(owner: str | None, user: str | None) -> list[tuple[str, ...]]:
    return [_listing(user), _named(user)] if user else [_listing(owner)]


def user_in(about: Mapping[str, Any]) -> str:
    """Whose thread it is: the user that a run named, or else its owner, if that is a person."""
    return str(about.get("user") or (NOBODY if is_service(about["owner"]) else about["owner"]))


def drop_summary(archive: Archive) -> None:
    """0.1.0 kept a copy of each summary outside its thread."""
    if about := describe(archive):
        archive.store.delete((ROOT, "summaries", digest(about["owner"])), archive.thread_id)


def describe(archive: Archive) -> dict[str, Any] | None:
    """The thread's owner and, once it has had a run, its title and graph."""
    return archive.read("about", "thread")


def _put(archive: Archive, about: Mapping[str, Any], entry: dict[str, Any] | None) -> None:
    places = [_listing(about["owner"]), *([_named(about["user"])] if "user" in about else [])]
    archive.store.batch([PutOp(place, archive.thread_id, entry, index=False) for place in places])


def relist(archive: Archive, about: Mapping[str, Any]) -> None:
    """Move the thread to the top of its lists, which tells any reader that it has changed."""
    _put(archive, about, seal({**about, "updated_at": now(), "version": uuid4().hex}))


def entry_of(archive: Archive) -> dict[str, Any] | None:
    about = describe(archive)
    item = archive.store.get(_listing(about["owner"]), archive.thread_id) if about else None
    return {"thread_id": item.key, **unseal(item)} if item else None


def version_of(entry: Mapping[str, Any]) -> str:
    return str(entry.get("version") or entry["updated_at"])


def versions(store: BaseStore, listed: Sequence[Mapping[str, Any]]) -> list[str | None]:
    """Of those entries as they are now. None for a thread that has gone, or is another's."""
    ops = [GetOp(_listing(entry["owner"]), entry["thread_id"]) for entry in listed]
    found = [unseal(cast(Item, item)) if item else None for item in store.batch(ops)] if ops else []
    return [
        version_of(new) if new and user_in(new) == user_in(old) else None
        for old, new in zip(listed, found, strict=True)
    ]


def _new(owner: str) -> dict[str, Any]:
    return {"owner": owner, "since": datetime.now(UTC).isoformat()}


def assign(archive: Archive, caller: str, user: str) -> None:
    """Make it the thread of the `user` that a run names. It cannot pass to another."""
    if not user or user_in(about := describe(archive) or _new(caller)) == user:
        return
    if user_in(about) not in (NOBODY, LOCAL):
        raise InputError("This thread belongs to another user than user_id names.")
    relist(archive, about := {**about, "user": user})
    archive.write("about", "thread", about)


def claim(archive: Archive, user: str) -> str:
    """Comes before a thread's first write of any kind. Returns the owner."""
    if not (about := describe(archive)):
        about = _new(user)
        relist(archive, about)
        archive.write("about", "thread", about)
    return str(about["owner"])


def as_title(text: str) -> str:
    return " ".join(mask(text[:400]).split())[:80]


def entitle(archive: Archive, title: str) -> str:
    """Replace the title that the thread's first run gave it."""
    if "title" not in (about := describe(archive) or {}):
        return ""
    about = {**about, "title": as_title(title)}
    relist(archive, about)
    archive.write("about", "thread", about)
    return str(about["title"])


def touch(archive: Archive, user: str, first_words: str, graph: str = "") -> None:
    """Note that the thread was used. Its first run gives it a title."""
    before = describe(archive)
    about = dict(before or _new(user))
    if "title" not in about:
        about["title"] = as_title(first_words)
        if about["owner"] == NOBODY != user:
            archive.store.delete(_listing(NOBODY), archive.thread_id)
            about["owner"] = user
    about |= {"graph": graph} if graph else {}
    relist(archive, about)
    if about != before:
        archive.write("about", "thread", about)


def latest_in(
    store: BaseStore, namespace: tuple[str, ...], limit: int = EVERYTHING, offset: int = 0
) -> list[Item]:
    """Databases give the latest first. A store in memory gives no order."""
    if any(name in type(store).__module__ for name in ("sqlite", "postgres", "grpc")):
        return [*store.search(namespace, limit=limit, offset=offset)]
    items: list[Item] = [*store.search(namespace, limit=EVERYTHING)]
    return sorted(items, key=lambda item: item.updated_at, reverse=True)[offset : offset + limit]


def entries(
    store: BaseStore, owner: str | None = None, limit: int = EVERYTHING, offset: int = 0
) -> list[dict[str, Any]]:
    """One owner's threads, or everyone's, most recently used first, with or without a run."""
    found = [
        {"thread_id": i.key, **unseal(i)} for i in latest_in(store, _listing(owner), limit, offset)
    ]
    return sorted(found, key=lambda thread: thread["updated_at"], reverse=True)


def of_user(store: BaseStore, user: str, owner: str | None = None) -> list[str]:
    """The ids of the user's threads, or of those among them that `owner` may open."""
    items = (item for place in listings(None, user) for item in latest_in(store, place))
    found = {item.key: unseal(item) for item in items}
    return [id_ for id_, e in found.items() if user_in(e) == user and owner in (None, e["owner"])]


def listed(
    store: BaseStore, owner: str | None, limit: int = EVERYTHING, offset: int = 0
) -> list[dict[str, str]]:
    """Those that have had a run."""
    size = max(offset + limit, _CANDIDATES)
    while True:
        found = entries(store, owner, min(size, EVERYTHING))
        used = [entry for entry in found if "title" in entry]
        if len(used) >= offset + limit or len(found) < size:
            fields = ("thread_id", "owner", "title", "updated_at")
            return [{name: entry[name] for name in fields} for entry in used[offset:][:limit]]
        size *= 4


def _dated(items: list[Item]) -> list[tuple[str, datetime]]:
    return [(item.key, datetime.fromisoformat(unseal(item)["at"])) for item in items]


def deleted(store: BaseStore, limit: int, offset: int = 0) -> list[tuple[str, datetime]]:
    return _dated(latest_in(store, _DELETED, limit, offset))


def erased_users(store: BaseStore, limit: int, offset: int = 0) -> list[tuple[str, datetime]]:
    """By the digest of their names."""
    return _dated(latest_in(store, _ERASED_USERS, limit, offset))


def deletion(archive: Archive) -> Deletion | None:
    if not (item := archive.store.get(_DELETED, archive.thread_id)):
        return None
    value = unseal(item)
    at, records_until = value["at"], value.get("records_until", value["at"])
    return Deletion(datetime.fromisoformat(at), datetime.fromisoformat(records_until))


def _scrub(store: BaseStore) -> None:
    if scrub := getattr(store, "scrub", None):  # Longthread's SQLite file
        scrub()


def erase(archive: Archive, when: Deletion | None = None) -> None:
    """Remove all that the store and this process hold of the thread, but for its id."""
    dates = asdict(when) if when else {"at": datetime.now(UTC)}
    mark = seal({name: date.isoformat() for name, date in dates.items()})
    archive.store.put(_DELETED, archive.thread_id, mark, index=False)
    if about := describe(archive):
        drop_summary(archive)
        _put(archive, about, None)
    archive.erase()
    _scrub(archive.store)
    indexes.forget(archive.thread_id)
    forget_texts()


def erase_remains(archive: Archive, when: Deletion) -> bool:
    """Finish a deletion. False if the id has become another thread's."""
    # Read first: a new thread's first write is the one that `describe` finds.
    items = archive.store.search(archive.namespace(), limit=1)
    about = describe(archive)
    if about and "since" in about and datetime.fromisoformat(about["since"]) > when.at:
        return False
    if items or about:
        erase(archive, when)
    return True


def erase_user(store: BaseStore, user: str) -> list[str]:
    """Remove the user's own items, and tell servers. Returns their threads, to be deleted."""
    mark = seal({"at": datetime.now(UTC).isoformat()})
    store.put(_ERASED_USERS, digest(user), mark, index=False)
    # Aegra puts the name before whatever namespace an auth handler gives.
    for name in (digest(user), user):
        with suppress(InvalidNamespaceError):
            items = store.search(("users", name), limit=EVERYTHING)
            own = [item for item in items if item.namespace[1] == name]
            store.batch([PutOp(item.namespace, item.key, None) for item in own])
    _scrub(store)
    owned = [entry["thread_id"] for entry in entries(store, user)]
    return list(dict.fromkeys([*owned, *of_user(store, user)]))


def copy(archive: Archive, thread_id: str) -> None:
    archive.copy_to(thread_id)
    if about := describe(archive):
        relist(Archive(archive.store, thread_id), about)
