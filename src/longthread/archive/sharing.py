"""What can be read of a thread from outside it, without its graph or its checkpoints."""

import logging
from collections.abc import Mapping
from dataclasses import astuple
from datetime import UTC, datetime, tzinfo
from typing import Any, cast

from langchain_core.messages import convert_to_messages
from typing_extensions import TypedDict

from longthread.archive import threads
from longthread.archive.chapters import Archive, Chapter, messages_of
from longthread.memory.summary.hiding import ASKED, requests
from longthread.memory.summary.markdown import FORGOTTEN, STANDING, Item, parse
from longthread.memory.summary.standing import key_of
from longthread.memory.text.messages import created_at, now, to_lines
from longthread.state import memory_in

log = logging.getLogger(__name__)

KIND = "shared"
_MOST_RETIRED = 500


class Latest(TypedDict):
    scope: str  # of the graph that wrote it
    chapter: str
    summary: str
    lines: list[Any]  # that are not folded
    noted: dict[str, str]  # when each Standing note and each request to forget was said, by key
    retired: dict[str, str]  # when a note, of this thread or another, was replaced


_NOTHING = Latest(scope="", chapter="", summary="", lines=[], noted={}, retired={})


def standing_in(summary: str) -> list[Item]:
    return [i for i in parse(summary) if i.section == STANDING and i.text and not i.closed]


def _when(chapter: Chapter) -> str:
    """An imported chapter was said long before it was written."""
    stamps = filter(None, map(created_at, reversed(messages_of(chapter))))
    moment = datetime.fromisoformat(next(stamps, chapter["created_at"]))
    offset = moment.utcoffset() if 1 < moment.year < 9999 else None
    return (moment.astimezone(UTC) if offset else moment).isoformat(timespec="milliseconds")


def _dated(archive: Archive, head: Chapter | None, summary: str, before: Latest) -> Latest:
    new = []
    while head and head["id"] != before["chapter"]:
        new.append(head)
        head = archive.head(head["parent"])
    before = before if head or not before["chapter"] else _NOTHING  # or else this is a fork
    noted, retired = dict(before["noted"]), dict(before["retired"])
    for chapter in reversed(new):
        at = _when(chapter)
        for change in chapter["changes"]:
            old, section = change["replaces"], change["section"]
            if old and (key_of(old) in noted or old not in chapter["summary_before"]):
                retired[key_of(old)] = at
            if section in (STANDING, FORGOTTEN):
                noted[key_of(ASKED * (section == FORGOTTEN) + change["text"])] = at
    keys = [key_of(item.text) for item in [*standing_in(summary), *requests(summary)]]
    return {
        **before,
        "noted": {key: noted.get(key) or now() for key in keys},
        "retired": dict(list(retired.items())[-_MOST_RETIRED:]),
    }


def stored(archive: Archive) -> Latest | None:
    return cast(Latest | None, archive.read(KIND, "latest"))


def latest(archive: Archive) -> Latest:
    """A thread that has had no run since 0.1.0 has only its chapters."""
    if found := stored(archive):
        return found
    chapters = archive.read_all("chapters").values()
    head = cast(Chapter | None, max(chapters, key=lambda c: c["created_at"], default=None))
    own = {"chapter": head["id"], "summary": head["summary_after"]} if head else {}
    return cast(Latest, {**_dated(archive, head, own.get("summary", ""), _NOTHING), **own})


def _write(archive: Archive, state: Mapping[str, Any], zone: tzinfo | None) -> None:
    before = stored(archive)
    # Of an agent and its subagents, the user talks to the outermost.
    if before and archive.scope not in ("", before["scope"]):
        return
    head, summary = archive.head(state.get("chapter")), state.get("summary") or ""
    own = {"scope": archive.scope, "chapter": head["id"] if head else "", "summary": summary}
    known = before or _NOTHING
    if any(cast(dict[str, Any], known)[key] != value for key, value in own.items()):
        known = _dated(archive, head, summary, known)
    folded = set(state.get("folded") or ())
    said = [m for m in convert_to_messages(state.get("messages", [])) if m.id not in folded]
    lines = to_lines(said, head["end"]["turns"] if head else 0, zone)
    archive.write(KIND, "latest", {**known, **own, "lines": [*map(astuple, lines)]})
    if not before:
        threads.drop_summary(archive)


def share(archive: Archive, state: Mapping[str, Any], zone: tzinfo | None) -> None:
    """After each turn. It embeds nothing: that waits until the thread is first searched."""
    try:
        if about := threads.describe(archive):
            _write(archive, state, zone)
            threads.relist(archive, about)
    except Exception as error:  # the reply must not be lost, and the next turn writes it again
        log.warning("Could not share thread %s (%s).", archive.thread_id, type(error).__name__)


def refresh(archive: Archive, values: Mapping[str, Any], *, used: bool = True) -> None:
    """After a change that was not a turn. `values` may be of a graph that only holds ours."""
    if about := threads.describe(archive):
        if "turn_count" in (state := memory_in(values)):
            _write(archive, state, None)
        archive.store.delete(archive.namespace(KIND), "sketch")
        if used:
            threads.relist(archive, about)
