"""The summary: one Markdown string that code merges into and people edit."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NotRequired

from typing_extensions import TypedDict

from longthread.memory.summary.condensing import Relevance, condense, fit
from longthread.memory.summary.hiding import hide, split
from longthread.memory.summary.markdown import (
    EDITED,
    FORGOTTEN,
    PINNED,
    SECTIONS,
    STANDING,
    Item,
    bullet,
    insert,
    parse,
    render,
)

__all__ = ["Change", "Item", "difference", "for_prompt", "mark_edits", "merge", "parse", "pin"]


class Change(TypedDict):
    """Add `text`, in place of the item whose text is `replaces`, if there is one."""

    section: str
    text: str
    turns: list[int]
    replaces: str
    closed: bool
    important: NotRequired[bool]


def _content(item: Item) -> str:
    """What an item says, apart from its form. Some editors escape Markdown's signs."""
    return re.sub(r"\\([^\w\s]|_)", r"\1", item.content)


def pin(summary: str, text: str) -> str:
    """Add `text` to Pinned, or move it there if it is already an item."""
    items, text = parse(summary), " ".join(text.split())
    moved = next((item for item in items if item.text == text), None)
    line = moved.line if moved else f"- {text}"
    # Without its heading, a line from under "Do not say" would mean the opposite.
    if moved and moved.section not in ("", *SECTIONS):
        line, moved = f"- {moved.section}: {text}", None
    return render(insert([i for i in items if i is not moved], [Item(PINNED, line, text)]))


def mark_edits(summary: str, committed: str) -> str:
    """Hand to the person each cited bullet whose content they changed since the last commit."""
    if summary == committed:
        return summary
    known = {_content(item): item for item in parse(committed)}

    def marked(item: Item) -> Item:
        if not item.generated:
            return item
        if same := known.get(_content(item)):
            return replace(item, text=same.text)
        return replace(item, raw=item.raw.rstrip() + EDITED, generated=False)

    return render([marked(item) for item in parse(summary)])


def merge(summary: str, changes: Iterable[Change], budget: int, given: Collection[str]) -> str:
    """Apply the changes, then condense. `given` holds the ids that the user gave."""

    def key(item: Item) -> tuple[str, bool, bool]:
        return item.text, item.closed, item.section == STANDING

    items, added, gone, changes = parse(summary), list[Item](), set[Item](), list(changes)
    requests = [change for change in changes if change["section"] == FORGOTTEN]
    held = Counter(map(key, items))
    ours = {item.text: item for item in items if item.generated}
    for change in (change for change in changes if change["section"] != FORGOTTEN):
        if old := ours.pop(change["replaces"], None):
            gone.add(old)
            held[key(old)] -= 1
        important = change.get("important", False) or bool(old and old.important)
        important = important and not change["closed"] and change["section"] != STANDING
        text = " ".join(change["text"].split())
        new = bullet(change["section"], text, change["turns"], change["closed"], important)
        if not held[key(new)]:
            held[key(new)] += 1
            ours[text] = new
            added.append(new)
    shown, hidden = split([item for item in items if item not in gone])
    items = [*insert(shown, (item for item in added if item not in gone)), *hidden]
    for request in requests:
        items = hide(items, request["text"], request["turns"])
    shown, hidden = split(items)
    return render([*condense(shown, budget, given), *hidden])


def for_prompt(summary: str, budget: int, relevance: Relevance | None = None) -> str:
    """The summary within `budget`, even if a person typed more or the budget has shrunk.

    `relevance` scores texts against the request. It is called only if Standing outgrows its share.
    """
    return fit(split(parse(summary))[0], budget, relevance)


def labelled(item: Item, text: str) -> str:
    """`text` after the item's heading, where that heading changes what it means."""
    return text if item.section in ("", *SECTIONS[2:]) else f"{item.section}: {text}"


def difference(before: str, after: str) -> list[str]:
    """The lines that left, after `- `, and those that came, after `+ `."""
    old, new = (
        {labelled(i, _content(i)): labelled(i, i.content) for i in parse(summary) if i.text}
        for summary in (before, after)
    )
    return [
        *(f"- {line}" for key, line in old.items() if key not in new),
        *(f"+ {line}" for key, line in new.items() if key not in old),
    ]
