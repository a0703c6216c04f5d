"""The list of threads, who owns each, and what an owner's other threads can recall of it."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from langgraph.store.base import BaseStore, InvalidNamespaceError, Item, PutOp

from longthread.archive import indexes
from longthread.archive.chapters import EVERYTHING, ROOT, Archive, digest, seal, unseal
from longthread.memory.recall.index import Vectors
from longthread.memory.summary.items import parse
from longthread.memory.text.messages import Line, now
from longthread.memory.text.secrets import mask
from longthread.models.embeddings import embedder, forget_texts

LOCAL = "local"  # the owner of a local command line
NOBODY = "anonymous"
_CANDIDATES = 100
_TICKETS = 3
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


def _summaries(owner: str) -> tuple[str, ...]:
    return (ROOT, "summaries", digest(owner))


def describe(archive: Archive) -> dict[str, Any] | None:
    """The thread's owner and, once it has had a run, its title and graph."""
    return archive.read("about", "thread")


def _list(archive: Archive, about: dict[str, Any]) -> None:
    entry = seal({**about, "updated_at": now()})
    archive.store.put(_listing(about["owner"]), archive.thread_id, entry, index=False)


def claim(archive: Archive, user: str) -> str:
    """Comes before a thread's first write of any kind. Returns the owner."""
    if not (about := describe(archive)):
        about = {"owner": user, "since": datetime.now(UTC).isoformat()}
        _list(archive, about)
        archive.write("about", "thread", about)
    return str(about["owner"])


def as_title(text: str) -> str:
    return " ".join(mask(text[:400]).split())[:80]


def entitle(archive: Archive, title: str) -> str:
    """Replace the title that the thread's first run gave it."""
    if "title" not in (about := describe(archive) or {}):
        return ""
    about = {**about, "title": as_title(title)}
    _list(archive, about)
    archive.write("about", "thread", about)
    return str(about["title"])


def touch(archive: Archive, user: str, first_words: str, graph: str = "") -> None:
    """Note that the thread was used. Its first run gives it a title."""
    before = describe(archive)
    about = dict(before or {"owner": user, "since": datetime.now(UTC).isoformat()})
    if "title" not in about:
        about["title"] = as_title(first_words)
        if about["owner"] == NOBODY != user:
            archive.store.delete(_listing(NOBODY), archive.thread_id)
            about["owner"] = user
    about |= {"graph": graph} if graph else {}
    _list(archive, about)
    if about != before:
        archive.write("about", "thread", about)


def _latest(store: BaseStore, namespace: tuple[str, ...], limit: int, offset: int) -> list[Item]:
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
        {"thread_id": i.key, **unseal(i)} for i in _latest(store, _listing(owner), limit, offset)
    ]
    return sorted(found, key=lambda thread: thread["updated_at"], reverse=True)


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
    return _dated(_latest(store, _DELETED, limit, offset))


def erased_users(store: BaseStore, limit: int, offset: int = 0) -> list[tuple[str, datetime]]:
    """By the digest of their names."""
    return _dated(_latest(store, _ERASED_USERS, limit, offset))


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
        archive.store.delete(_summaries(about["owner"]), archive.thread_id)
        archive.store.delete(_listing(about["owner"]), archive.thread_id)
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
    return [entry["thread_id"] for entry in entries(store, user)]


def share_summary(archive: Archive, summary: str) -> None:
    """Make the summary searchable from the owner's other threads."""
    about = describe(archive)
    if not about or about["owner"] == NOBODY or not summary or archive.scope:
        return
    summary = mask(summary)
    value = {"summary": summary, "day": now()[:10], "embeddings": embedder().name, "vector": ""}
    # SQLite's vector extension is missing from many builds of Python, so rank without it there.
    if not getattr(archive.store, "index_config", None):
        vectors = embedder()([summary])
        value["vector"] = "" if vectors is None else indexes.pack_vectors(vectors)
    archive.store.put(_summaries(about["owner"]), archive.thread_id, seal(value), ["summary"])


def from_other_threads(
    archive: Archive, user: str, query: str, vector: Vectors | None
) -> list[Line]:
    """The items of the user's other summaries that are nearest to the query."""
    about = describe(archive)
    if user == NOBODY or not about or about["owner"] != user:
        return []
    nearest: list[tuple[float, str, dict[str, Any]]] = []
    for item in archive.store.search(_summaries(user), query=query, limit=_CANDIDATES):
        value, score = unseal(item), item.score or 0.0
        if value["vector"] and vector is not None and value["embeddings"] == embedder().name:
            score = float(indexes.unpack_vectors(value["vector"], 1)[0] @ vector)
        if item.key != archive.thread_id:
            nearest.append((score, item.key, value))
    return [
        Line(thread_id, 0, "summary", "earlier thread", value["day"], row.text)
        for _, thread_id, value in sorted(nearest, key=lambda found: -found[0])[:_TICKETS]
        for row in parse(value["summary"])[:100]
        if row.text and not row.closed
    ]


def copy(archive: Archive, thread_id: str) -> None:
    archive.copy_to(thread_id)
    if about := describe(archive):
        _list(Archive(archive.store, thread_id), about)
