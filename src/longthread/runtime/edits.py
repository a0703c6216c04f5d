"""A person's change to a thread, worked out against the thread as it is now, and its record."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages

from longthread.archive import sharing, threads
from longthread.archive.chapters import Archive
from longthread.errors import InputError
from longthread.memory.summary import editing, hiding, items
from longthread.memory.summary.markdown import FACTS
from longthread.memory.text.messages import now
from longthread.runtime import graphs, history
from longthread.runtime.intake import check_update
from longthread.runtime.pool import in_thread

KIND = "edits"
Change = Mapping[str, Any]


def unanswered(values: Mapping[str, Any]) -> list[BaseMessage]:
    """The user's messages that the thread ends with."""
    said = [m for m in history.unfolded(_parsed(values)) if m.type != "system"]
    answered = max((n for n, m in enumerate(said, 1) if m.type != "human"), default=0)
    return said[answered:]


def _withdrawn(values: Mapping[str, Any], message_id: str) -> dict[str, Any]:
    if all(message.id != message_id for message in unanswered(values)):
        raise InputError("This has changed: that message has been answered or withdrawn.")
    return {"messages": [{"role": "remove", "id": message_id, "content": ""}]}


def _home(archive: Archive, values: Mapping[str, Any], item: str) -> str:
    """The section in which the model filed an item."""
    changes = (c for chapter in archive.chain(values.get("chapter")) for c in chapter["changes"])
    return {change["text"]: change["section"] for change in changes}.get(item, FACTS)


def _summary(archive: Archive, values: Mapping[str, Any], change: Change) -> str:
    current: str = values.get("summary") or ""
    if "pin" in change:
        return items.pin(current, change["pin"])
    if "summary" in change:
        base = change.get("replaces")
        return editing.merged(current if base is None else base, change["summary"], current)
    action, section, item, text = (change[key] for key in ("action", "section", "item", "text"))
    if action == "add":
        return editing.add(current, section, text)
    editing.check_present(current, section, item)
    match action:
        case "correct":
            return editing.correct(current, section, item, text)
        case "restore":
            return hiding.restore(current, item)
        case "pin":
            return items.pin(current, item)
        case "unpin":
            return editing.unpin(current, item, _home(archive, values, item))
    return editing.delete(current, section, item)


def plan(
    graph: Any, archive: Archive, values: Mapping[str, Any], pauses: Sequence[Any], change: Change
) -> dict[str, Any]:
    """Arguments for `update_state`. The change is text to `pin`, a `summary` and the one that it
    `replaces`, an `action` on an item, or the id of a message to `withdraw`.

    Without `as_node`, the edit leaves a review to be asked again: run the graph with no input.
    """
    node = graphs.last_node(graph)
    if not all(map(graphs.is_review, pauses)):
        raise InputError("This thread is waiting for an answer, which an edit would cancel.")
    for text in change.values():
        check_update({"summary": text or ""})
    if "withdraw" in change:
        edited = _withdrawn(values, change["withdraw"])
    else:
        edited = {"summary": _summary(archive, values, change)}
    check_update(edited)
    return (
        {"values": edited}
        if pauses and "summary" in edited
        else {"values": edited, "as_node": node}
    )


def _parsed(values: Mapping[str, Any]) -> dict[str, Any]:
    """A server sends a message as a dictionary."""
    return {**values, "messages": convert_to_messages(values.get("messages", []))}


def follow_up(
    archive: Archive, before: Mapping[str, Any], after: Mapping[str, Any], who: str
) -> None:
    """After any edit of the state. Chapters hold the summary only as it was at each fold, so an
    edit that is undone needs a record of its own."""
    sharing.refresh(archive, after)
    if not items.difference(before.get("summary") or "", summary := after.get("summary") or ""):
        return
    head = archive.head(before.get("chapter"))
    asked = sum(message.type == "human" for message in history.unfolded(_parsed(before)))
    entry = {
        "who": who or threads.NOBODY,
        "created_at": now(),
        "summary": summary,
        "chapter": head["id"] if head else "",
        "turn": asked + (head["end"]["turns"] if head else 0),
    }
    archive.write(KIND, f"{time.time_ns():020d}", entry)


def after_withdrawal(archive: Archive, before: Mapping[str, Any]) -> None:
    """A thread whose only message is withdrawn takes its title from the next one."""
    said = [m for m in _parsed(before)["messages"] if m.type == "human"]
    if len(said) == 1 and not before.get("chapter") and (about := threads.describe(archive)):
        threads.entitle(archive, "")  # in the list
        archive.write("about", "thread", {k: v for k, v in about.items() if k != "title"})


async def apply(graph: Any, config: Any, change: Change) -> None:
    """In this process, on a guarded graph whose thread the caller holds."""
    archive = Archive(graph.store, config["configurable"]["thread_id"])
    state = await graph.aget_state(config)
    pauses = [pause.value for pause in state.interrupts]
    edit = await in_thread(plan, graph, archive, state.values, pauses, change)
    await graph.aupdate_state(config, **edit)
    if "withdraw" in change:
        await in_thread(after_withdrawal, archive, state.values)
    if "as_node" not in edit:
        await graph.ainvoke(None, config)
