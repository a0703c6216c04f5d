"""The list of threads, who owns each, and what an owner's other threads can recall of it."""

from dataclasses import dataclass
from typing import Any

from langgraph.store.base import BaseStore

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


@dataclass(frozen=True)
class LocalUser:
    """Passed as the run's user by the command line. No request can produce one."""

    identity: str = LOCAL


def _listing(owner: str | None) -> tuple[str, ...]:
    return (ROOT, "threads") if owner is None else (ROOT, "threads", digest(owner))


def _summaries(owner: str) -> tuple[str, ...]:
    return (ROOT, "summaries", digest(owner))


def describe(archive: Archive) -> dict[str, Any] | None:
    """The thread's owner and title, or None if it has had no run."""
    return archive.read("about", "thread")


def touch(archive: Archive, user: str, first_words: str, graph: str = "") -> None:
    """Note that the thread was used. Its first run decides its owner and title."""
    before = about = describe(archive)
    if about is None:
        about = {"owner": user, "title": " ".join(mask(first_words[:400]).split())[:80]}
        archive.store.delete(_DELETED, archive.thread_id)
    about = about | ({"graph": graph} if graph else {})
    if about != before:
        archive.write("about", "thread", about)
    entry = seal({**about, "updated_at": now()})
    archive.store.put(_listing(about["owner"]), archive.thread_id, entry, index=False)


def listed(
    store: BaseStore, owner: str | None, limit: int = EVERYTHING, offset: int = 0
) -> list[dict[str, str]]:
    """One owner's threads, or everyone's, most recently used first."""
    items = store.search(_listing(owner), limit=limit, offset=offset)
    fields = ("owner", "title", "updated_at")
    found = [{"thread_id": i.key, **{name: unseal(i)[name] for name in fields}} for i in items]
    return sorted(found, key=lambda thread: thread["updated_at"], reverse=True)


def deleted(store: BaseStore, limit: int = EVERYTHING) -> dict[str, str]:
    """When each erased thread was erased, so that a server's own record of it can follow."""
    return {item.key: unseal(item)["at"] for item in store.search(_DELETED, limit=limit)}


def erase(archive: Archive) -> None:
    """Remove all that the store and this process hold of the thread, but for its id."""
    if about := describe(archive):
        archive.store.put(_DELETED, archive.thread_id, seal({"at": now()}), index=False)
        archive.store.delete(_summaries(about["owner"]), archive.thread_id)
        archive.store.delete(_listing(about["owner"]), archive.thread_id)
    archive.erase()
    indexes.forget(archive.thread_id)
    forget_texts()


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
        touch(Archive(archive.store, thread_id), about["owner"], about["title"])
