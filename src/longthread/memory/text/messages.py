"""Messages as memory sees them: plain text, a speaker, a turn and a date."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}
MEDIA = {
    "image": "image",
    "image_url": "image",
    "input_image": "image",
    "audio": "audio",
    "input_audio": "audio",
    "video": "video",
    "video_url": "video",
    "media": "file",
    "file": "file",
    "input_file": "file",
    "document": "file",
}


@dataclass(frozen=True, slots=True)
class Line:
    """One message, or one piece of a long message."""

    id: str
    turn: int
    role: str
    speaker: str
    day: str  # ISO date, or empty if unknown
    text: str
    part: int = 0  # which piece of its message this is
    parts: int = 1
    block: str = ""  # `code` or `list`, if the piece is part of one
    thread: str = ""  # the id of its thread, if it is recalled into another
    rank: int = 0  # among the lines that were recalled, from 1 for the likeliest

    def shown(self) -> dict[str, Any]:
        """As it stands in the graph's state."""
        fields = ("id", "turn", "role", "speaker", "day", "text", "rank")
        return {name: getattr(self, name) for name in fields + ("thread",) * bool(self.thread)}


def role_of(message: BaseMessage) -> str:
    """`user`, `assistant`, `tool` or `system`."""
    return _ROLES.get(message.type, message.type)


def blocks_of(message: BaseMessage) -> list[dict[str, Any]]:
    """The content as a list of blocks, whichever form it came in."""
    content = [message.content] if isinstance(message.content, str) else message.content
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]


def text_of(message: BaseMessage) -> str:
    """What was said, with a placeholder for each attachment, and tool calls spelled out."""
    parts = []
    for block in blocks_of(message):
        if kind := MEDIA.get(str(block.get("type"))):
            parts.append(f"[{kind}]")
        elif block.get("text"):
            parts.append(str(block["text"]))
    if isinstance(message, AIMessage):
        parts += [
            f"{call['name']}({json.dumps(call['args'], ensure_ascii=False, default=str)})"
            for call in message.tool_calls
        ]
        if call := legacy_call(message):
            parts.append(f"{call.get('name')}({call.get('arguments', '')})")
    return "\n".join(parts)


def legacy_call(message: AIMessage) -> dict[str, Any]:
    """A `function_call`, unless it only repeats a tool call."""
    call = message.additional_kwargs.get("function_call")
    return call if isinstance(call, dict) and not message.tool_calls else {}


def created_at(message: BaseMessage) -> str:
    """The message's ISO timestamp, or an empty string."""
    try:
        return datetime.fromisoformat(str(message.additional_kwargs["created_at"])).isoformat()
    except (KeyError, ValueError):
        return ""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def day_of(message: BaseMessage, zone: tzinfo | None) -> str:
    """The ISO date in `zone`, by default the machine's. A time with no offset is taken as it is."""
    if not (stamp := created_at(message)):
        return ""
    moment = datetime.fromisoformat(stamp)
    convertible = moment.tzinfo and 1970 < moment.year < 3000
    return (moment.astimezone(zone) if convertible else moment).date().isoformat()


def to_lines(
    messages: Sequence[BaseMessage], turns_before: int, zone: tzinfo | None = None
) -> list[Line]:
    """Number the messages by turn. Each user message opens a turn."""
    lines, turn, day = [], turns_before, ""
    for message in messages:
        role = role_of(message)
        turn += role == "user"
        day = day_of(message, zone) or day
        name = " ".join((message.name or "").split())[:40]
        speaker = f"tool {name}".strip() if role == "tool" else name or role
        lines.append(Line(message.id or "", turn, role, speaker, day, text_of(message)))
    return lines


def group(messages: Sequence[BaseMessage]) -> list[list[BaseMessage]]:
    """Split into units that must stay together: one message, or tool calls and their results."""
    groups: list[list[BaseMessage]] = []
    for message in messages:
        if isinstance(message, ToolMessage) and groups and _call_ids(groups[-1][0]):
            groups[-1].append(message)
        else:
            groups.append([message])
    return groups


def is_complete(unit: Sequence[BaseMessage]) -> bool:
    """Whether each call in the unit has one result, and each result a call."""
    results = [message.tool_call_id for message in unit if isinstance(message, ToolMessage)]
    return sorted(_call_ids(unit[0])) == sorted(results)


def _call_ids(message: BaseMessage) -> list[str]:
    if not isinstance(message, AIMessage):
        return []
    calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    return [call["id"] or "" for call in calls]
