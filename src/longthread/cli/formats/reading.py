"""Turns a file into messages, or into an error that names the line."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

from langchain_core.messages import BaseMessage

from longthread.cli.formats import rows
from longthread.cli.formats.fields import plain, role_for, shows_day_first, to_timestamp
from longthread.errors import InputError
from longthread.runtime import limits
from longthread.runtime.intake import check_size, to_message


@dataclass(frozen=True)
class Hints:
    """What a file may leave open."""

    user: Sequence[str] = ()
    agent: Sequence[str] = ()
    day_first: bool | None = None


class _Cast:
    """Who is the customer. Between two speakers with plain names, it is whoever speaks first."""

    def __init__(self, hints: Hints) -> None:
        self.roles = {plain(name).casefold(): "user" for name in hints.user}
        self.roles |= {plain(name).casefold(): "assistant" for name in hints.agent}
        self._users_named = bool(hints.user)
        self._agents_named = bool(hints.agent)

    def meet(self, names: list[str]) -> None:
        for name in names:
            if role := role_for(name):
                self.roles.setdefault(name.casefold(), role)

    def role(self, name: str) -> str:
        if name.casefold() not in self.roles:
            free = [role for role in ("user", "assistant") if role not in self.roles.values()]
            if self._users_named != self._agents_named:
                free = ["assistant" if self._users_named else "user"]
            if not free:
                raise ValueError(f"say who {name} is, with --user or --agent")
            self.roles[name.casefold()] = free[0]
        return self.roles[name.casefold()]


def _message(row: dict[str, Any], cast: _Cast, day_first: bool | None) -> BaseMessage:
    name, stated = (plain(str(row.get(field) or "")) for field in ("name", "role"))
    if stated:
        role = cast.roles.get(stated.casefold()) or role_for(stated)
        if not role:
            raise ValueError(f"{stated[:40]} is not a role; name it with --user or --agent")
    elif name:
        role, name = cast.role(name), "" if role_for(name) else name
    else:
        raise ValueError("the message has no role or speaker")
    calls = row.get("tool_calls")
    if row.get("content") is None and not calls:
        raise ValueError("the message has no content")
    message = {
        "role": role,
        "name": name,
        "id": str(row.get("id") or ""),
        "tool_call_id": row.get("tool_call_id"),
        "tool_calls": json.loads(calls) if calls and isinstance(calls, str) else calls,
        "created_at": row.get("created_at") and to_timestamp(row["created_at"], day_first),
    }
    message = {key: value for key, value in message.items() if value}
    message["content"] = "" if row.get("content") is None else row["content"]
    check_size(message)
    return to_message(message)


def _unwrapped(lines: list[str]) -> list[str]:
    """Blank out a Markdown fence around the file, or a comment above it. Line numbers stay."""
    used = [n for n, line in enumerate(lines) if line.strip()]
    if used and lines[used[0]].startswith("```") and lines[used[-1]].strip() == "```":
        lines[used[0]] = lines[used[-1]] = ""
    elif used and lines[used[0]].startswith(("// ", "# ")) and not rows.find_header(lines):
        lines[used[0]] = ""
    return lines


def read_text(text: str, hints: Hints) -> list[BaseMessage]:
    cast, lines = _Cast(hints), _unwrapped(re.split(r"\r\n|\r|\n", text))
    text = "\n".join(lines)
    if re.match(r'\s*(?:\{|\[\s*(?:[{\["\]]|$))', text):
        found = list(rows.from_json(text))
    elif header := rows.find_header(lines):
        found = list(rows.from_csv(lines, *header))
    else:
        found = list(rows.from_dialogue(lines, list(cast.roles)))
    if not found:
        raise rows.problem(1, "found no messages in JSON, in CSV with a header, or as Name: text")
    cast.meet([plain(str(row.get("name"))) for _, row in found if not row.get("role")])
    orders = (shows_day_first(row.get("created_at")) for _, row in found)
    day_first = next((order for order in (hints.day_first, *orders) if order is not None), None)
    messages: list[BaseMessage] = []
    seen: set[str | None] = set()
    for line, row in found:
        try:
            message = _message(row, cast, day_first)
        except (ValueError, RecursionError) as error:
            raise rows.problem(line, str(error).rstrip(".")) from None
        if message.id in seen:
            message.id = None  # or it would replace the earlier message
        seen.add(message.id)
        messages.append(message)
    return messages


def read_file(file: BinaryIO, hints: Hints) -> list[BaseMessage]:
    data = file.read(limits.IMPORT_BYTES + 1)
    if len(data) > limits.IMPORT_BYTES:
        raise InputError(f"The file is over {limits.IMPORT_BYTES:,} bytes. Split it.")
    try:
        return read_text(data.decode("utf-8-sig"), hints)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise rows.problem(line, "this is not UTF-8; save the file as UTF-8") from None
