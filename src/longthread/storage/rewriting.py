"""Edits a thread's checkpoints in place, which LangGraph's interface has no way to do.

Ids, versions and links stay, so history, forks and pending work are as they were.
"""

import asyncio
import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver

from longthread.storage import sql

METADATA = "__metadata__"
_PAGE = 200

# Takes a channel's name, or METADATA, and its value. Returns that very object to leave it alone.
Edit = Callable[[str, Any], Any]


def _checkpoint(edit: Edit, checkpoint: Any) -> Any:
    values = checkpoint.get("channel_values", {})
    edited = {channel: edit(channel, value) for channel, value in values.items()}
    is_same = all(edited[channel] is value for channel, value in values.items())
    return checkpoint if is_same else {**checkpoint, "channel_values": edited}


def _typed(saver: Any, stored: tuple[str, Any], edit: Callable[[Any], Any]) -> tuple[str, Any]:
    if stored[0] == "empty":
        return stored
    value = saver.serde.loads_typed((stored[0], bytes(stored[1])))
    return stored if (edited := edit(value)) is value else saver.serde.dumps_typed(edited)


def _in_memory(saver: Any, thread_id: str, edit: Edit) -> None:
    def value(channel: str, stored: tuple[str, Any]) -> tuple[str, Any]:
        return _typed(saver, stored, lambda loaded: edit(channel, loaded))

    def own(table: Any) -> list[tuple[Any, Any]]:
        return [(key, row) for key, row in list(table.items()) if str(key[0]) == thread_id]

    for key, stored in own(saver.blobs):
        saver.blobs[key] = value(key[2], stored)
    for _, writes in own(saver.writes):
        for key, (task, channel, stored, path) in list(writes.items()):
            writes[key] = (task, channel, value(channel, stored), path)
    for _, entries in own(getattr(saver, "transcript_entries", {})):
        for key, (message_id, stored) in list(entries.items()):
            entries[key] = (message_id, value("messages", stored))
    for namespaces in [
        found for key, found in list(saver.storage.items()) if str(key) == thread_id
    ]:
        for checkpoints in list(namespaces.values()):
            for key, (checkpoint, metadata, parent) in list(checkpoints.items()):
                checkpoints[key] = (checkpoint, value(METADATA, metadata), parent)


@dataclass(frozen=True)
class _Table:
    name: str
    keys: str  # its primary key, after thread_id
    value: str  # the column that `type` goes with
    channel: str = "channel"
    json: tuple[str, ...] = ()


_CHECKPOINT = "checkpoint_ns, checkpoint_id"
_TABLES = {
    "sqlite": [
        _Table("checkpoints", _CHECKPOINT, "checkpoint", "NULL", ("metadata",)),
        _Table("writes", f"{_CHECKPOINT}, task_id, idx", "value"),
    ],
    "postgres": [
        _Table("checkpoints", _CHECKPOINT, "NULL", "NULL", ("metadata", "checkpoint")),
        _Table("checkpoint_blobs", "checkpoint_ns, channel, version", "blob"),
        _Table("checkpoint_writes", f"{_CHECKPOINT}, task_id, idx", "blob"),
    ],
}


def _updates(
    saver: Any, thread_id: str, table: _Table, edit: Edit, only: Collection[str]
) -> Iterator[sql.Statement]:
    size, is_sqlite = table.keys.count(",") + 1, sql.dialect(saver) == "sqlite"
    key = f"({', '.join('?' * size)})"
    columns = [table.keys, f"{table.channel} AS name", "type", f"{table.value} AS v", *table.json]
    select = f"SELECT {', '.join(columns)} FROM {table.name} WHERE thread_id = ?"
    channels = tuple(only) if table.channel == "channel" else ()
    select += f" AND channel IN ({', '.join('?' * len(channels))})" * bool(channels)
    last: tuple[Any, ...] = ()
    while rows := sql.run(
        saver,
        (
            f"{select} {f'AND ({table.keys}) > {key}' * bool(last)} "
            f"ORDER BY {table.keys} LIMIT {_PAGE}",
            (thread_id, *channels, *last),
        ),
    ):
        for row in rows:
            last, (channel, kind, data, *documents), new = row[:size], row[size:], dict[str, Any]()

            def value(loaded: Any, channel: str | None = channel) -> Any:
                return edit(channel, loaded) if channel else _checkpoint(edit, loaded)

            if data is not None and (typed := _typed(saver, (kind, data), value))[1] is not data:
                new["type = ?"], new[f"{table.value} = ?"] = typed
            for column, stored in zip(table.json, documents, strict=True):
                before = json.loads(stored or "{}") if is_sqlite else stored
                after = edit(METADATA, before) if column == "metadata" else value(before)
                if after is not before:
                    text = json.dumps(after, ensure_ascii=False)
                    cast = "" if is_sqlite else "::jsonb"
                    new[f"{column} = ?{cast}"] = text.encode() if is_sqlite else text
            if new:
                where = f"WHERE thread_id = ? AND ({table.keys}) = {key}"
                parameters = (*new.values(), thread_id, *last)
                yield f"UPDATE {table.name} SET {', '.join(new)} {where}", parameters


def call(saver: Any, method: str, *arguments: Any, loop: Any = None) -> Any:
    """A server's checkpointer may have only async methods, which belong to the server's `loop`."""
    if not loop:
        return getattr(saver, method)(*arguments)
    return asyncio.run_coroutine_threadsafe(getattr(saver, f"a{method}")(*arguments), loop).result()


def _latest_only(saver: Any, thread_id: str, edit: Edit, loop: Any) -> None:
    """Writes the newest checkpoint again under its own id, with new versions of what changed."""
    thread = {"thread_id": thread_id, "checkpoint_ns": ""}
    if not (found := call(saver, "get_tuple", {"configurable": thread}, loop=loop)):
        return
    before = found.checkpoint
    if (after := _checkpoint(edit, before)) is not before:
        new = {
            channel: saver.get_next_version(before["channel_versions"].get(channel), None)
            for channel, value in after["channel_values"].items()
            if value is not before["channel_values"][channel]
        }
        after["channel_versions"] = {**before["channel_versions"], **new}
        parent = found.parent_config or {"configurable": thread}
        call(saver, "put", parent, after, edit(METADATA, found.metadata), new, loop=loop)


def _tables(saver: Any) -> list[_Table]:
    stock = {"SqliteSaver", "AsyncSqliteSaver", "PostgresSaver", "AsyncPostgresSaver"}
    is_stock = not stock.isdisjoint(kind.__name__ for kind in type(saver).__mro__)
    return _TABLES.get(sql.dialect(saver), []) if is_stock else []


def reaches_history(saver: Any) -> bool:
    return isinstance(saver, InMemorySaver) or bool(_tables(saver))


def rewrite(
    saver: Any, thread_id: str, edit: Edit, only: Collection[str] = (), loop: Any = None
) -> None:
    """Every channel or `only` some, in all namespaces, branches and pending writes. In a
    database, that is one transaction."""

    def chosen(channel: str, value: Any) -> Any:
        return edit(channel, value) if channel in only or not only else value

    if isinstance(saver, InMemorySaver):
        _in_memory(saver, thread_id, chosen)
    elif not (tables := _tables(saver)):
        _latest_only(saver, thread_id, chosen, loop)
    elif updates := [u for t in tables for u in _updates(saver, thread_id, t, chosen, only)]:
        sql.run(saver, *updates)
