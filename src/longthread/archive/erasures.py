"""What is kept of a thread's erasures. None of it holds the erased text, or a digest of it."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from langchain_core.messages import BaseMessage, messages_from_dict
from langgraph.store.base import BaseStore, GetOp, Item

from longthread.archive import threads
from longthread.archive.chapters import ROOT, Archive, digest, dump_message, seal, unseal
from longthread.memory.text.messages import now

NOTICES = (ROOT, "forgotten")


def _progress(archive: Archive) -> dict[str, Any]:
    return archive.read("erasing", "progress") or {}


def is_unfinished(archive: Archive) -> bool:
    return bool(_progress(archive).get("entry"))


def revise(archive: Archive, *, finished: bool = False) -> None:
    entry = "" if finished else _progress(archive).get("entry", "")
    archive.write("erasing", "progress", {"revision": uuid4().hex, "entry": entry})


def begin(archive: Archive, who: str, turn: int, count: int) -> None:
    """Enter it in the audit. One that its author runs again after a crash is there already."""
    key = _progress(archive).get("entry")
    earlier = archive.read("erasures", key) if key else None
    if not key or (earlier and earlier["who"] != who):
        key, earlier = uuid4().hex, None
    archive.write("erasing", "progress", {"revision": uuid4().hex, "entry": key})
    if not earlier:
        entry = {"who": who, "created_at": now(), "turn": turn, "count": count}
        archive.write("erasures", key, entry)


def keep(archive: Archive, messages: Iterable[BaseMessage]) -> None:
    """Messages as they are after an erasure, to put in place of a client's older copies."""
    for message in messages:
        archive.write("erased", digest(message.id), dump_message(message))


def kept(archive: Archive, ids: Sequence[str | None] | None = None) -> list[BaseMessage]:
    """All of them, or those with these few `ids`."""
    if ids is None:
        found = list(archive.read_all("erased").values())
    else:
        items = archive.store.batch([GetOp(archive.namespace("erased"), digest(n)) for n in ids])
        found = [unseal(item) for item in items if isinstance(item, Item)]
    messages = [{key: value for key, value in data.items() if key != "format"} for data in found]
    return messages_from_dict([{"type": data["type"], "data": data} for data in messages])


def notify(archive: Archive) -> None:
    """Ask any server on this store to drop its own copies of what was said until now."""
    notice = seal({"at": datetime.now(UTC).isoformat()})
    archive.store.put(NOTICES, archive.thread_id, notice, index=False)


def notice(archive: Archive) -> datetime | None:
    item = archive.store.get(NOTICES, archive.thread_id)
    return datetime.fromisoformat(unseal(item)["at"]) if item else None


def notices(store: BaseStore, limit: int, offset: int = 0) -> list[tuple[str, datetime]]:
    return threads._dated(threads.latest_in(store, NOTICES, limit, offset))


def confirm(archive: Archive, server: str, at: datetime, unreached: list[str]) -> None:
    archive.write("purged", server, {"at": at.isoformat(), "unreached": unreached})


def confirmed(archive: Archive, server: str, at: datetime) -> list[str] | None:
    """What the server could not reach, once it has acted on the notice."""
    found = archive.read("purged", server)
    return list(found["unreached"]) if found and found["at"] == at.isoformat() else None
