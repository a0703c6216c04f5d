"""The summary: one Markdown string that code merges into and people edit.

A bullet that ends in a citation, such as `[t3]`, belongs to the code. Every other line, and all of
Pinned, belongs to a person and is never changed or dropped.
"""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from typing_extensions import TypedDict

from longthread.memory.text import values
from longthread.memory.text.tokens import count_text, excerpt

SECTIONS = ("Pinned", "Facts", "Decisions", "Action items", "Deadlines", "People and things")
OPEN_SECTIONS = ("Action items", "Deadlines")
CLOSED = "(closed) "
EDITED = " (edited)"
EARLIER = "Given earlier: "

_CONDENSE_EVERY = 50
_HEADING = re.compile(r"#{1,6} +(.*)")
_CITATION = re.compile(r" \[(t\d{1,9}(?:, t\d{1,9})*)\]")
_NAMES = {section.casefold(): section for section in SECTIONS}


class Change(TypedDict):
    """Add `text`, in place of the item whose text is `replaces`, if there is one."""

    section: str
    text: str
    turns: list[int]
    replaces: str
    closed: bool


@dataclass(eq=False)
class Row:
    """One line of the summary, exactly as it is written."""

    section: str
    raw: str

    def __post_init__(self) -> None:
        self.is_heading = bool(_HEADING.fullmatch(self.raw))
        last = [*_CITATION.finditer(self.raw)][-1:]
        self.turns = [int(turn[1:]) for cite in last for turn in cite[1].split(", ")]
        body = self.raw[: last[0].start()] + self.raw[last[0].end() :] if last else self.raw
        body = body.strip().removeprefix("- ")
        self.closed = body.startswith(CLOSED)
        self.text = "" if self.is_heading else body.removeprefix(CLOSED).removesuffix(EDITED)
        cited = bool(last) and last[0].end() == len(self.raw) and self.raw.startswith("- ")
        self.generated = cited and self.section in SECTIONS[1:]


def parse(summary: str) -> list[Row]:
    rows, section = [], ""
    for raw in summary.split("\n") if summary else []:
        if heading := _HEADING.fullmatch(raw):
            section = _NAMES.get(heading[1].strip(" :\r").casefold(), "")
        rows.append(Row(section, raw))
    return rows


def render(rows: Sequence[Row]) -> str:
    """Join the rows, leaving out our own headings where they have nothing under them."""
    used = {"", "Pinned"} | {row.section for row in rows if row.text}
    return "\n".join(row.raw for row in rows if row.section in used).strip("\n")


def _bullet(section: str, text: str, turns: Iterable[int], closed: bool = False) -> Row:
    citation = ", ".join(f"t{turn}" for turn in sorted(set(turns)))
    return Row(section, f"- {CLOSED if closed else ''}{text} [{citation}]")


def _insert(rows: list[Row], new: Row) -> None:
    own = [n for n, row in enumerate(rows) if row.section == new.section and row.raw.strip()]
    if own:
        rows.insert(own[-1] + 1, new)
        return
    later = SECTIONS[SECTIONS.index(new.section) + 1 :]
    at = next((n for n, row in enumerate(rows) if row.section in later), len(rows))
    rows[at:at] = [Row(new.section, f"## {new.section}"), new]


def pin(summary: str, text: str) -> str:
    """Add `text` to Pinned, or move it there if it is already an item."""
    rows, text = parse(summary), " ".join(text.split())
    moved = next((row for row in rows if row.text == text), None)
    rows = [row for row in rows if row is not moved]
    _insert(rows, Row("Pinned", moved.raw if moved else f"- {text}"))
    return render(rows)


def mark_edits(summary: str, committed: str) -> str:
    """Hand to the person each cited bullet that they changed since the last commit."""
    known = set(committed.split("\n"))
    return "\n".join(
        row.raw + EDITED if row.generated and row.raw not in known else row.raw
        for row in parse(summary)
    )


def merge(summary: str, changes: Iterable[Change], budget: int, given: Collection[str]) -> str:
    """Apply the changes, then condense. `given` holds the ids that the user gave."""
    rows = parse(summary)
    for number, change in enumerate(changes, 1):
        if number % _CONDENSE_EVERY == 0:  # or a long import would take quadratic time
            _condense(rows, budget, given)
        new = _bullet(change["section"], change["text"], change["turns"], change["closed"])
        old = next((r for r in rows if r.generated and r.text == change["replaces"]), None)
        rows = [row for row in rows if row is not old]
        if not any(
            r.text.casefold() == new.text.casefold() and r.closed == new.closed for r in rows
        ):
            _insert(rows, new)
    _condense(rows, budget, given)
    return render(rows)


def _condense(rows: list[Row], budget: int, given: Collection[str]) -> None:
    """Drop closed items, then old ones, keeping their ids; open actions and deadlines go last."""
    if count_text(render(rows)) <= budget:
        return
    now = max((turn for row in rows if row.generated for turn in row.turns), default=0)
    earlier: dict[str, list[int]] = {}
    for row in [row for row in rows if row.generated and row.text.startswith(EARLIER)]:
        earlier |= dict.fromkeys(row.text.removeprefix(EARLIER).split(", "), row.turns)
        rows.remove(row)

    def ids(row: Row) -> list[str]:
        return [value for value in values.references(row.text) if value in given]

    def is_open(row: Row) -> bool:
        return row.section in OPEN_SECTIONS and not row.closed

    def keep_order(row: Row) -> tuple[int, float]:
        weight = 4 if ids(row) else 2 if row.section != "Facts" else 1
        return (2 if is_open(row) else not row.closed, (row.turns[-1] - now - 1) / weight)

    def earlier_row() -> Row:
        turns = sorted(turn for turns in earlier.values() for turn in turns)
        return _bullet("People and things", EARLIER + ", ".join(earlier), turns[:1] + turns[-1:])

    def whole() -> list[Row]:
        result = list(rows)
        if earlier:
            _insert(result, earlier_row())
        return result

    queue = sorted((row for row in rows if row.generated), key=keep_order)
    while count_text(render(whole())) > budget and (queue or earlier):
        crowded = earlier and count_text(earlier_row().raw) > 0.6 * budget
        if earlier and (crowded or not queue or is_open(queue[0])):
            del earlier[next(iter(earlier))]
        else:
            rows.remove(row := queue.pop(0))
            rest = "\n".join(other.text for other in rows)
            if not row.closed or row.section in OPEN_SECTIONS:
                earlier |= {value: row.turns for value in ids(row) if value not in rest}
    rows[:] = whole()


def for_prompt(summary: str, budget: int) -> str:
    """The summary within `budget`, even if a person typed more or the budget has shrunk."""
    if count_text(summary) <= budget:
        return summary
    rows = parse(summary)
    _condense(rows, budget, ())
    return excerpt(render(sorted(rows, key=lambda row: row.section != "Pinned")), budget)


def difference(before: str, after: str) -> list[str]:
    """The lines that left, after `- `, and those that came, after `+ `."""
    old, new = (
        [
            ("Pinned: " if r.section == "Pinned" else "") + r.raw.removeprefix("- ")
            for r in rows
            if r.text
        ]
        for rows in map(parse, (before, after))
    )
    lines = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
    return [f"{line[0]} {line[1:]}" for line in lines if line[0] in "+-"]
