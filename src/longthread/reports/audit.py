"""The audit trail: who changed the summary, when, and over which turns."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, cast

from longthread.archive.chapters import Archive, Chapter, calls_of
from longthread.memory.summary.items import difference, mark_edits
from longthread.runtime import edits

Entry = dict[str, Any]

_OF_A_CHAPTER = (
    *("id", "number", "created_at", "trigger", "model"),
    *("input_tokens", "output_tokens", "repairs", "review"),
)


def is_rejected(chapter: Chapter) -> bool:
    return chapter["review"].get("decision") == "reject"


def last_turn(chapter: Chapter) -> int:
    """Of the messages that the model read. A rejected chapter folds none of them."""
    return int(chapter["review"].get("through_turn", chapter["end"]["turns"]))


def _edit(before: str, after: str, known: Entry) -> list[Entry]:
    about = {key: known.get(key) for key in ("who", "created_at", "turn")}
    entry = {"by": "person", "kind": "edit", **about, "summary": after}
    return [{**entry, "difference": changed}] if (changed := difference(before, after)) else []


def _edits(before: str, after: str, recorded: Sequence[Entry]) -> Iterator[Entry]:
    """How people made `before` into `after`. An edit that left no record shows without a name."""
    steps = [before, *(edit["summary"] for edit in recorded)]
    # Records past the last one that leads to `after` were made on another branch of the thread.
    reached = (n for n in reversed(range(len(steps))) if not difference(steps[n], after))
    count = next(reached, len(recorded))
    for earlier, edit in zip(steps, recorded[:count], strict=False):
        yield from _edit(earlier, edit["summary"], edit)
    yield from _edit(steps[count], after, {})


def _summary(chapter: Chapter, committed: str) -> Iterator[Entry]:
    first, last, review = chapter["start"], chapter["end"], chapter["review"]
    proposed, through = review.get("proposed", chapter["summary_after"]), last_turn(chapter)
    # A chapter may begin in the middle of a turn, with a reply or a tool's result.
    midway = any(message["type"] != "human" for message in chapter["messages"][:1])
    yield {
        "by": "model",
        "kind": "rejection" if is_rejected(chapter) else "summary",
        **{key: cast(Entry, chapter)[key] for key in _OF_A_CHAPTER},
        "calls": calls_of(chapter),
        "messages": last["messages"] - first["messages"],
        "from_turn": min(max(first["turns"] + (not midway), 1), through),
        "through_turn": through,
        "difference": difference(mark_edits(chapter["summary_before"], committed), proposed),
        "summary": proposed,
    }
    if review.get("decision") == "edit":
        about = {"who": review.get("by"), "created_at": review.get("at"), "turn": through}
        yield from _edit(proposed, chapter["summary_after"], about)


def trail(
    archive: Archive, earlier: Chapter | None, chapters: Sequence[Chapter], current: str | None
) -> list[Entry]:
    """The `chapters` that follow an `earlier` one, and what people did before each. With the
    `current` summary, also what they have done since the last."""
    in_order = sorted(archive.read_all(edits.KIND).items(), key=lambda e: (e[1]["chapter"], e[0]))
    recorded = {
        chapter: [edit for _, edit in group]
        for chapter, group in groupby(in_order, lambda e: e[1]["chapter"])
    }
    entries: list[Entry] = []
    since = earlier["created_at"] if earlier else ""
    parent, summary = (earlier["id"], earlier["summary_after"]) if earlier else ("", "")
    for chapter in chapters:
        entries += _edits(summary, chapter["summary_before"], recorded.get(parent, []))
        entries += _summary(chapter, summary)
        parent, summary = chapter["id"], chapter["summary_after"]
    if current is not None:
        entries += _edits(summary, current, recorded.get(parent, []))

    for erasure in sorted(archive.read_all("erasures").values(), key=lambda e: e["created_at"]):
        when = erasure["created_at"]
        later = (n for n, entry in enumerate(entries) if (entry["created_at"] or "") > when)
        at = next(later, len(entries))
        if when >= since and (current is not None or at < len(entries)):
            about = {key: erasure[key] for key in ("who", "created_at", "turn", "count")}
            entries.insert(at, {"by": "person", "kind": "erasure", **about, "difference": []})
    return entries
