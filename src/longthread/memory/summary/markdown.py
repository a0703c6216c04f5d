"""Reads the summary into typed items, in whatever form an editor saved it, and writes it back.

A bullet that ends in a citation, such as `[t3]`, belongs to the code. Every other line, and all
that is under Pinned or under a heading of a person's own, is that person's and is kept as typed.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

PINNED, STANDING, FACTS, ACTIONS = "Pinned", "Standing", "Facts", "Action items"
DEADLINES, PEOPLE = "Deadlines", "People and things"
SECTIONS = (PINNED, STANDING, FACTS, "Decisions", ACTIONS, DEADLINES, PEOPLE)
FORGOTTEN = "Forgotten"  # no note is filed there, and no model reads it
OPEN_SECTIONS = (ACTIONS, DEADLINES)
EDITED = " (edited)"
EARLIER = "Given earlier: "

_NAMES = {section.casefold(): section for section in (*SECTIONS, FORGOTTEN)}
_BULLET = re.compile(r"(?:[-*+•–]|\d{1,9}[.)])(?:\s+|$)")
_HEADING = re.compile(r"#{1,6}\s+(\S.*)")
_BOLD = re.compile(r"(\*\*|__)([^*_]{1,80})(?<![.!?])\1:?")
_RULE = re.compile(r"[-=*_]{3,}")
_CITATION = re.compile(r"\\?\[ ?(t\d{1,9}(?: ?, ?t\d{1,9})*) ?\\?\]", re.IGNORECASE)
_STATUS = re.compile(r"(?:(\(closed\) )|(\(important\) ))*", re.IGNORECASE)
_SOURCE = re.compile(r"(assistant|tool(?: [^:]{1,40})?|[^:]{1,40} \(assistant\)) said: ")


@dataclass(eq=False)
class Item:
    """One line of the summary. A heading or a blank line has no `text`."""

    section: str  # one of SECTIONS, a person's own heading, or empty above the first heading
    raw: str
    text: str = ""
    turns: list[int] = field(default_factory=list)
    closed: bool = False
    important: bool = False
    generated: bool = False  # the code may replace or drop it
    is_heading: bool = False

    @property
    def source(self) -> str:
        """The assistant or tool whose claim this is. Empty for the user's."""
        return source_of(self.text)

    @property
    def earlier(self) -> list[str]:
        """The ids, if this is the line that keeps those of condensed items."""
        is_list = self.generated and self.text.startswith(EARLIER)
        return self.text.removeprefix(EARLIER).split(", ") if is_list else []

    @property
    def content(self) -> str:
        """Status, text and citation, in the form that the code writes them."""
        status = "(closed) " * self.closed + "(important) " * self.important
        citation = ", ".join(f"t{turn}" for turn in self.turns)
        return status + self.text + (f" [{citation}]" if citation else "")

    @property
    def line(self) -> str:
        if self.is_heading and self.section in SECTIONS:
            return f"## {self.section}"
        return f"- {self.content}" if self.generated else self.raw


def source_of(text: str) -> str:
    return found[1] if (found := _SOURCE.match(text)) else ""


def attributed(text: str, speaker: str) -> str:
    return text if source_of(text) else f"{speaker.replace(':', '')} said: {text}"


def unattributed(text: str) -> str:
    return text[found.end() :] if (found := _SOURCE.match(text)) else text


def bullet(
    section: str, text: str, turns: Iterable[int], closed: bool = False, important: bool = False
) -> Item:
    item = Item(section, "", text, sorted(set(turns)), closed, important, generated=True)
    item.raw = item.line
    return item


def _title(line: str, below: str) -> str:
    """The section that `line` opens, if it is a heading."""
    if _BULLET.match(line):
        return ""
    if ours := _NAMES.get(" ".join(line.strip("#*_: ").replace("&", "and").split()).casefold()):
        return ours
    if found := _HEADING.fullmatch(line):
        return found[1].strip("#*_: \t")
    # A line in bold, or underlined, is a heading only where there is something for it to head.
    if (found := _BOLD.fullmatch(line)) and below and not _HEADING.fullmatch(below):
        return found[2].strip(": ")
    return line if below.startswith("===") else ""


def _item(section: str, raw: str) -> Item:
    body = " ".join(raw.split())
    if _RULE.fullmatch(body):
        return Item(section, raw)
    marker = _BULLET.match(body)
    body = body[marker.end() :] if marker else body
    item = Item(section, raw)
    if citations := [*_CITATION.finditer(body)]:
        last = citations[-1]
        item.turns = [int(turn) for turn in re.findall(r"\d+", last[1])]
        item.generated = bool(marker) and last.end() == len(body) and section in SECTIONS[1:]
        body = body[: last.start()].rstrip() + body[last.end() :]
    status = _STATUS.match(body)
    assert status
    item.closed, item.important = bool(status[1]), bool(status[2])
    item.text = body[status.end() :].removesuffix(EDITED)
    return item


def _unwrapped(lines: list[str]) -> list[str]:
    """Join a cited bullet that an editor has wrapped over several lines."""
    joined: list[str] = []
    opened = None
    for line in lines:
        joined.append(line)
        bare = line.strip()
        if _BULLET.match(bare):
            opened = len(joined) - 1
        elif not (bare and line[0].isspace()):
            opened = None
        if opened is not None and _CITATION.search(bare):
            joined[opened:], opened = ["\n".join(joined[opened:])], None
    return joined


def parse(summary: str) -> list[Item]:
    lines = _unwrapped(re.split(r"\r\n?|\n", summary.lstrip("\ufeff"))) if summary else []
    below, next_line = [], ""
    for raw in reversed(lines):
        below.append(next_line)
        next_line = raw.strip() or next_line
    items, section = [], ""
    for raw, following in zip(lines, reversed(below), strict=True):
        title = _title(raw.strip(), following)
        section = title or section
        items.append(Item(section, raw, is_heading=True) if title else _item(section, raw))
    return items


def render(items: Sequence[Item]) -> str:
    """Join the items, without our own empty headings, or spacing among our own lines."""
    used = {PINNED} | {item.section for item in items if item.text}
    lines: list[str] = []
    spacing, after_typed = list[str](), False
    for item in items:
        ours = item.section in SECTIONS
        if ours and item.section not in used:
            continue
        if not item.text and not item.is_heading:
            spacing.append(item.raw)
            continue
        typed = not (item.generated or (item.is_heading and ours))
        lines += [*(spacing if typed or after_typed else []), item.line]
        spacing, after_typed = [], typed
    return "\n".join(lines).strip("\n")


def insert(items: Sequence[Item], new: Iterable[Item]) -> list[Item]:
    """Put each new item at the end of its section, which is opened in its place if need be."""
    waiting: dict[str, list[Item]] = {}
    for item in new:
        waiting.setdefault(item.section, []).append(item)
    result = list(items)
    for section, added in waiting.items():
        own = [n for n, item in enumerate(result) if item.section == section and item.raw.strip()]
        later = SECTIONS[SECTIONS.index(section) + 1 :]
        at = next((n for n, item in enumerate(result) if item.section in later), len(result))
        at = own[-1] + 1 if own else at
        result[at:at] = added if own else [Item(section, f"## {section}", is_heading=True), *added]
    return result
