"""Turns a file into conversations of messages, or into an error that names the line."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

from langchain_core.messages import BaseMessage

from longthread.cli.formats import detecting, files
from longthread.cli.formats.cast import Cast, check_names
from longthread.cli.formats.dates import shows_day_first, to_moment
from longthread.cli.formats.fields import key_of
from longthread.cli.formats.rows import (
    NOTICES,
    REASONING,
    Conversation,
    Hints,
    Row,
    Source,
    quoted,
    whole,
)
from longthread.errors import InputError
from longthread.runtime import limits
from longthread.runtime.intake import check_size, to_message

__all__ = ["Export", "Hints", "Transcript", "read_file"]

_THOUGHTS = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_THINKING = re.compile(r"(?s)\s*<(think|thinking|antThinking)>.*?(?:</\1>\s*|\Z)")


@dataclass(frozen=True)
class Transcript:
    id: str  # in its file, if it has one there
    number: int  # its place in the file
    title: str
    messages: list[BaseMessage]


@dataclass(frozen=True)
class Export:
    format: str
    transcripts: list[Transcript]
    skipped: Counter[str]


def instant(moment: datetime) -> datetime:
    """For comparing times, of which some may have no zone."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _without_reasoning(content: Any) -> Any:
    if isinstance(content, str):
        return content[thought.end() :] if (thought := _THINKING.match(content)) else content
    if not isinstance(content, list):
        return content
    blocks = (b if isinstance(b, dict) else {} for b in content)
    hidden = [block.get("type") in _THOUGHTS or block.get("thought") for block in blocks]
    said = [block for block, hide in zip(content, hidden, strict=True) if not hide]
    return (said or "") if any(hidden) else content


def _message(row: Row, role: str, name: str, moment: datetime | None, content: Any) -> BaseMessage:
    fields = {"role": role, "name": whole(name), **(row.extra or {})}
    fields |= {"id": str(fields.get("id") or ""), "created_at": moment and moment.isoformat()}
    if isinstance(calls := fields.get("tool_calls"), str):
        fields["tool_calls"] = json.loads(calls)
    fields = {key: value for key, value in fields.items() if value}
    fields["content"] = whole(str(content)) if type(content) in (str, int, float) else content
    check_size(fields)
    is_text = isinstance(fields["content"], str) and "tool_calls" not in fields
    # The copy holds plain objects, which do not keep their file in memory.
    return to_message(fields if is_text else json.loads(json.dumps(fields)))


def _in_order(
    chat: Conversation, day_first: dict[Source, bool]
) -> list[tuple[Row, datetime | None]]:
    rows: list[tuple[Row, datetime | None]] = []
    for row in chat.rows:
        try:
            rows.append(
                (row, to_moment(row.at, day_first.get(row.place.source)) if row.at else None)
            )
        except ValueError as error:
            raise row.place.problem(str(error)) from None
    times = [instant(moment) for _, moment in rows if moment]
    if chat.order == "as_is" or not rows or len(times) < len(rows):
        return rows
    if times[0] > times[-1] and all(one >= other for one, other in pairwise(times)):
        return rows[::-1]
    order = sorted(range(len(rows)), key=times.__getitem__)
    return [rows[n] for n in order] if chat.order == "by_date" else rows


def _messages(chat: Conversation, hints: Hints, day_first: dict[Source, bool]) -> list[BaseMessage]:
    cast, messages, seen = Cast(chat, hints), [], set[str | None]()
    for row, moment in _in_order(chat, day_first):
        try:
            role, name = cast.of(row)
            if role == "system" and not cast.has_prompts:
                chat.skip(NOTICES)
                continue
            content = _without_reasoning(row.content) if role == "assistant" else row.content
            message = _message(row, role, name, moment, content)
        except (ValueError, RecursionError) as error:
            raise row.place.problem(str(error).rstrip(".")) from None
        if content is not row.content:
            chat.skip(REASONING)
            if not message.content and not getattr(message, "tool_calls", None):
                continue
        if message.id in seen:
            message.id = None  # or it would replace the earlier message
        seen.add(message.id)
        messages.append(message)
    return messages


def _day_first(chats: list[Conversation], hints: Hints) -> dict[Source, bool]:
    """One date that can be read only one way settles the order for its file."""
    found: dict[Source, bool] = {}
    for row in (row for chat in chats for row in chat.rows):
        if row.place.source not in found:
            order = shows_day_first(row.at) if hints.day_first is None else hints.day_first
            found |= {} if order is None else {row.place.source: order}
    return found


def _chosen(chats: list[Conversation], choice: str | None) -> list[int]:
    if choice is None:
        return [*range(len(chats))]
    numbers = [str(n + 1) for n in range(len(chats))]
    for labels in [chat.id for chat in chats], [chat.title for chat in chats], numbers:
        found = [n for n, label in enumerate(labels) if label and key_of(label) == key_of(choice)]
        if len(found) > 1:
            some = ", ".join(chats[n].id or numbers[n] for n in found[:10])
            raise InputError(f"{len(found)} conversations are called {quoted(choice)}: {some}.")
        if found:
            return found
    raise InputError(
        f"No conversation has the id, title or number {quoted(choice)}. See --dry-run."
    )


def read_file(
    file: BinaryIO | Path, hints: Hints, name: str = "", most: int = limits.IMPORT_BYTES
) -> Export:
    """A `Path` is a folder. The `name` of a file may give a title."""
    found = detecting.find(files.members(file, name, most), hints)
    chats, skipped, transcripts = found.conversations, found.skipped, []
    chosen, day_first = _chosen(chats, hints.conversation), _day_first(chats, hints)
    for what, count, limit in [
        ("conversations", len(chosen), limits.IMPORT_CONVERSATIONS),
        ("messages", sum(len(chats[n].rows) for n in chosen), limits.IMPORT_MESSAGES),
    ]:
        if count > limit:
            raise InputError(f"There are over {limit:,} {what}. Import them in parts.")
    check_names(chats, hints)
    skipped["other conversations"] = len(chats) - len(chosen)
    for n in chosen:
        chat = chats[n]
        if messages := _messages(chat, hints, day_first):
            transcripts.append(Transcript(whole(chat.id), n + 1, whole(chat.title), messages))
        skipped["empty conversations"] += not messages
        skipped.update({whole(reason): count for reason, count in chat.skipped.items()})
    if not transcripts:
        left_out = ", ".join(f"{reason}: {count}" for reason, count in (+skipped).items())
        raise Source("").problem(1, "found no messages" + f" (skipped {left_out})" * bool(left_out))
    return Export(", ".join(found.formats), transcripts, +skipped)
