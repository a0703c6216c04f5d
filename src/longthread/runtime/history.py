"""Folded is folded: a message that the thread already holds is known wherever it turns up again.

It may be resent by a client, passed down by a parent graph, or left in place by `keep_transcript`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast
from uuid import uuid4

import numpy as np
from langchain_core.messages import BaseMessage, RemoveMessage
from langgraph.graph.message import add_messages

from longthread.archive.chapters import Archive
from longthread.archive.indexes import folded_in
from longthread.erasing.resent import without_erased
from longthread.memory.repeats import by_id, by_order, prints_of
from longthread.memory.text.messages import created_at, now
from longthread.runtime.run import Run, Update
from longthread.state import ChatState

EDIT_REFUSED = (
    "A message with this id is already folded, and cannot be changed. Fork the thread from "
    "before it, correct the summary, or send the text under a new id."
)


def unfolded(state: Mapping[str, Any]) -> list[BaseMessage]:
    folded = set(state.get("folded") or ())
    return [message for message in state["messages"] if message.id not in folded]


def after(state: Mapping[str, Any], update: Update) -> ChatState:
    """The state as it will be, with only the messages that are not folded."""
    messages = add_messages(state["messages"], update.get("messages", []))
    merged = {**state, **update, "messages": messages}
    return cast(ChatState, {**merged, "messages": unfolded(merged)})


def edits_folded(messages: Sequence[BaseMessage], archive: Archive, head: str | None) -> bool:
    """Among other folded messages, one that differs is a client's copy from before a redaction."""
    archived = folded_in(archive, head or "").prints
    known, edited = by_id(messages, archived)
    if edited:
        edited = by_id(without_erased(messages, len(messages), archive, head), archived)[1]
    return bool(edited) and edited == known


def _heard(messages: Sequence[BaseMessage], last: str | None) -> int:
    """How many of the messages came before this run's."""
    marked = [n for n, message in enumerate(messages, 1) if message.id == last]
    ours = [n for n, m in enumerate(messages, 1) if "prompt_tokens" in m.response_metadata]
    return max(marked or ours, default=0)


def withdrawn(state: Mapping[str, Any]) -> list[RemoveMessage]:
    """Takes back the messages that this run brought."""
    live = unfolded(state)
    return [RemoveMessage(id=m.id) for m in live[_heard(live, state.get("heard")) :] if m.id]


def take_in(state: Mapping[str, Any], run: Run) -> Update:
    """Set aside what is already known, and date the question."""
    given: list[BaseMessage] = state["messages"]
    earlier, imports = _heard(given, state.get("heard")), bool(state.get("import_only"))
    messages = without_erased(given, earlier, run.archive, state.get("chapter"), imports=imports)
    archived = folded_in(run.archive, state.get("chapter") or "", run.context.zone).prints
    folded, edited = by_id(messages, archived)
    added: list[BaseMessage] = []
    if messages and messages[-1].type == "human" and messages[-1].id in edited:
        added = [messages[-1].model_copy(update={"id": str(uuid4())})]  # only its id is old
    live = [*(message for message in messages if message.id not in folded), *added]
    asks = bool(live) and live[-1].type == "human" and not state.get("import_only")
    heard = _heard(live, state.get("heard"))
    known = np.concatenate([archived, prints_of(live[:heard])])
    if repeats := by_order(live[heard:], known, asks=asks):
        rules = {message.text for message in live[:heard] if message.type == "system"}
        repeats |= {m.id or "" for m in live[heard:] if m.type == "system" and m.text in rules}
        live = [message for message in live if message.id not in repeats]
    if asks and live and live[-1].type == "human" and not created_at(live[-1]):
        extra = {**live[-1].additional_kwargs, "created_at": now()}
        added = [live[-1].model_copy(update={"additional_kwargs": extra})]

    # A transcript is kept only where it is in order, before all that is not folded.
    said = (n for n, m in enumerate(messages) if m.id not in folded and m.type != "system")
    kept = messages[: next(said, len(messages))] if run.context.keep_transcript else []
    in_place = [message.id for message in kept if message.id in folded]
    gone = repeats | folded.difference(in_place)
    update: Update = {"heard": live[-1].id if live else ""}
    added[:0] = [
        m for m, old in zip(messages, given, strict=True) if m is not old and m.id not in gone
    ]
    if gone or added:
        update["messages"] = [*(RemoveMessage(id=id_) for id_ in gone), *added]
    if in_place != state.get("folded", []):
        update["folded"] = in_place
    return update


def leave_mark(run: Run, chapter: str, left: Sequence[BaseMessage], update: Update) -> None:
    """A subgraph starts each run with no state of its own, so the store says where it was."""
    if run.archive.scope:
        asked = sum(message.type == "human" for message in left)
        mark = {"chapter": chapter, "uncounted": asked - update["turn_count"]}
        run.archive.write("marks", run.archive.scope, mark | {"quiet": update["quiet_until"]})


def rejoin(state: Mapping[str, Any], archive: Archive) -> Update:
    """For a subgraph without state: the memory of as much as its messages have been through."""
    if not archive.scope or "turn_count" in state:
        return {}
    own = prints_of(state["messages"])
    asked = int((own["role"] == b"u").sum()) - bool(len(own) and own["role"][-1] == b"u")
    fresh = {"turn_count": asked}
    mark = archive.read("marks", archive.scope)
    if not mark or b"a" not in own["role"]:
        return fresh
    known = folded_in(archive, mark["chapter"]).prints
    passed, said = np.isin(known["id"], own["id"]), np.isin(known["text"], own["text"])
    # The parent may have trimmed its oldest messages, or forked, or edited one.
    first = int(passed.argmax()) if (passed & said).any() else 0
    departs = np.flatnonzero(~said[first:] & (passed | (known["role"] == b"u"))[first:])
    shared = first + int(departs[0]) if len(departs) else len(known)
    head = archive.get(mark["chapter"])
    if shared < len(known):
        past = archive.earliest(head, lambda chapter: chapter["end"]["messages"] > shared)
        if not past["parent"]:
            return fresh
        head = archive.get(past["parent"])
    folded = int((known["role"][first : head["end"]["messages"]] == b"u").sum())
    return {
        "chapter": head["id"],
        "summary": head["summary_after"],
        "turn_count": max(asked - folded - mark["uncounted"], 0),
        "quiet_until": mark["quiet"],
    }


def within(state: Mapping[str, Any], archive: Archive) -> dict[str, Any]:
    """A parent's state, with the memory of whichever graph inside it has folded its messages."""
    for scope in archive.read_all("marks"):
        inner = replace(archive, scope=scope)
        if "chapter" in (memory := rejoin(state, inner)):
            folded = by_id(state["messages"], folded_in(inner, memory["chapter"]).prints)[0]
            return {**state, **memory, "folded": [*folded]}
    return dict(state)
