"""Joins the Standing notes of a user's threads. The latest word on each holds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256

from longthread import prompts
from longthread.memory.quoting import day_heading
from longthread.memory.summary.cues import names_a_need
from longthread.memory.summary.ledger import wording
from longthread.memory.summary.markdown import STANDING, Item, bullet, insert, parse, render

_MOST = 200


def key_of(text: str) -> str:
    return sha256(wording(text).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Note:
    text: str
    key: str
    at: str  # when it was said, in UTC


def in_force(notes: Iterable[Note], outdated: set[str]) -> list[Note]:
    """Each note once, oldest first. Of too many, needs stay, and then the latest.

    Only a summary model or a person retires one: two allergies look as alike as two addresses.
    """
    latest = {note.key: note for note in sorted(notes, key=lambda note: note.at)}
    held = [note for note in latest.values() if note.key not in outdated]
    if len(held) > _MOST:
        held = sorted(held, key=lambda note: (names_a_need(note.text), note.at))[-_MOST:]
    return sorted(held, key=lambda note: note.at)


def joined(summary: str, notes: Sequence[Note], outdated: set[str], *, dated: bool) -> str:
    """The summary with other threads' notes before its own, and without those `outdated` there."""
    if not notes and not outdated:
        return summary
    items = parse(summary)
    own = {item: key_of(item.text) for item in items if item.section == STANDING and item.text}
    kept = [item for item in items if own.get(item) not in outdated]

    def shown(note: Note) -> Item:
        said = prompts.SAID_ELSEWHERE.format(note=note.text, day=day_heading(note.at[:10], ""))
        return Item(STANDING, f"- {said}", said) if dated else bullet(STANDING, note.text, [0])

    added = [shown(note) for note in notes if note.key not in own.values()]
    later = [item for item in kept if item in own]
    return render(insert([item for item in kept if item not in own], [*added, *later]))
