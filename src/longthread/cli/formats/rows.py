"""What every reader makes of its format: conversations of rows, each of which knows its place."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from longthread.errors import InputError

# Why something is left out, as the report says it.
NOTES = "internal notes"
NOTICES = "system notices"
REASONING = "reasoning"
TOOL_STEPS = "tool steps"
BRANCHES = "messages on other branches"
DELETED = "deleted messages"
EMPTY = "empty messages"

_BRACES = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[{}]')


@dataclass(frozen=True)
class Hints:
    """What a file may leave open."""

    user: Sequence[str] = ()
    agent: Sequence[str] = ()
    day_first: bool | None = None
    conversation: str | None = None


@dataclass(eq=False)
class Source:
    """One file's text."""

    text: str
    path: str = ""
    packed: bool = False  # one of several, in a zip or folder

    def problem(self, line: int, cause: str) -> InputError:
        where = f"{self.path}, line" if self.packed else "Line"
        return InputError(f"{where} {line}: {whole(cause)}. Nothing was imported.")


@dataclass(frozen=True, slots=True)
class Place:
    """A line, or a JSON object. The decoder gives no lines, so an object's is found on demand."""

    source: Source
    line: int = 1
    closed: int = 0  # as which of the file's objects this one ends

    def problem(self, cause: str) -> InputError:
        text, opened, left = self.source.text, [], self.closed
        for token in _BRACES.finditer(text) if left else ():
            if token[0] == "{":
                opened.append(token.start())
            elif token[0] == "}":
                start = opened.pop()
                if not (left := left - 1):
                    return self.source.problem(text.count("\n", 0, start) + 1, cause)
        return self.source.problem(self.line, cause)


@dataclass(slots=True)
class Row:
    place: Place
    content: Any  # text, or a list of blocks
    name: str = ""
    role: str = ""  # as the file states it, if it does
    at: Any = None
    extra: Mapping[str, Any] | None = None  # id, tool_calls, tool_call_id


@dataclass
class Conversation:
    id: str = ""
    title: str = ""
    # `either_way` is the file's order, unless its dates show that it starts with the newest.
    order: Literal["as_is", "either_way", "by_date"] = "as_is"
    # Where the format marks each speaker beyond doubt, any number of them can answer the first.
    open_cast: bool = False
    rows: list[Row] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    def say(self, place: Place, *parts: str, name: str = "", role: str = "", at: Any) -> None:
        """Add a message of text and placeholders, if it has any."""
        if text := "\n".join(filter(None, parts)).strip():
            self.rows.append(Row(place, text, name, role, at))
        else:
            self.skip(EMPTY)

    def skip(self, reason: str, count: int = 1) -> None:
        if count > 0:
            self.skipped[reason] += count


def whole(text: str) -> str:
    """Without the half of a character that is left where an app cut an emoji in two."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def attached(name: str = "", kind: str = "file") -> str:
    """What stands for an attachment. Its bytes are not imported."""
    return f"[{kind}: {name}]" if name else f"[{kind}]"


def quoted(text: object) -> str:
    """A piece of the file, for an error."""
    shown = " ".join(whole(str(text)[:200]).split())
    return f'"{shown[:60]}{"…" * (len(shown) > 60)}"'
