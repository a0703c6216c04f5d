"""How remembered text is written into a prompt: as quoted data, which cannot leave its block."""

import re
from collections.abc import Sequence
from itertools import pairwise

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from longthread import prompts
from longthread.memory.text.dates import MONTHS
from longthread.memory.text.messages import Line

_OUR_TAGS = re.compile(r"<(?=\s{0,9}/?\s{0,9}(?:notes|recalled|messages|profile)\b)", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ACK = AIMessage(prompts.ACKNOWLEDGEMENT)


def escape(text: str) -> str:
    """Keep `text` from opening or closing one of our blocks."""
    return _OUR_TAGS.sub("‹", text)


def quote(tag: str, text: str) -> str:
    return f"<{tag}>\n{escape(text)}\n</{tag}>"


def spoken(line: Line) -> str:
    """`speaker: text`, indented so that no part of it can pass for another speaker's line."""
    return f"{line.speaker}: " + "\n ".join(line.text.strip().splitlines())


def data(lead: str, tag: str, text: str, close: str = "") -> list[BaseMessage]:
    """A block in a message of its own, and a word after it so that roles alternate."""
    return [HumanMessage(f"{lead}\n{quote(tag, text)}\n{close}".strip()), _ACK] if text else []


def day_heading(day: str, previous: str) -> str:
    """`8 May 2023`, with the year only where it changes: every digit costs a token."""
    if not day:
        return "undated"
    year = "" if day[:4] == previous[:4] else f" {day[:4]}"
    return f"{int(day[8:])} {MONTHS[int(day[5:7]) - 1][:3].title()}{year}"


def heading(line: Line, previous: Line | None) -> str:
    """What goes above a line that is of another day or thread than the one before it."""
    thread, day = (previous.thread, previous.day) if previous else ("", "")
    if line.thread == thread:
        return day_heading(line.day, day) if line.day != day else ""
    # Of a UUID, the start is enough.
    name = " ".join(line.thread.split())[: 8 if _UUID.fullmatch(line.thread) else 40]
    where = prompts.OTHER_THREAD.format(name=name) if name else prompts.THIS_THREAD
    return f"{where}, {day_heading(line.day, '')}"


def by_day(lines: Sequence[Line]) -> str:
    rows = (
        [heading(line, before), spoken(line)] for before, line in pairwise([None, *lines]) if line
    )
    return "\n".join(row for pair in rows for row in pair if row)


def recalled_block(lines: Sequence[Line]) -> list[BaseMessage]:
    return data(prompts.RECALLED_LEAD, "recalled", by_day(lines), prompts.RECALLED_CLOSE)
