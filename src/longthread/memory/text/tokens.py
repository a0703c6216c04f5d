"""Token counts that need no vocabulary, and err on the high side."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache

from langchain_core.messages import AIMessage, BaseMessage

from longthread.memory.text.messages import MEDIA, blocks_of

MESSAGE_OVERHEAD = 5
ATTACHMENT_TOKENS = 1100  # a 1024-pixel image is 765 tokens at OpenAI; this leaves room
OMITTED = "\n[… part of this text is left out …]\n"

# One match is one token: a common-length word, or a slice of anything less regular.
_ASCII_TOKEN = re.compile(
    r"(?<=[ '])[A-Za-z][a-z]{0,9}|[A-Za-z][a-z]{1,3}\b|[a-z]{2,3}| {2,4}|[\x00-\x1f!-\x7f]| (?=\d)"
)
_WIDE = ((re.compile("[\x80-\u07ff]"), 1), (re.compile("[\u0800-\uffff]"), 2))
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


def count_text(text: str) -> int:
    """An estimate that holds for prose, code, digits and scripts other than Latin."""
    return _count_short(text) if len(text) < 4000 else _count(text)


def _count(text: str) -> int:
    count = _ASCII_TOKEN.subn("", text)[1]
    if not text.isascii():
        count += sum(weight * pattern.subn("", text)[1] for pattern, weight in _WIDE)
        count += 3 * _ASTRAL.subn("", text)[1]
    return max(count, -(-len(text) // 4))


_count_short = lru_cache(maxsize=4096)(_count)


def count_message(message: BaseMessage) -> int:
    """Content, attachments, reasoning blocks, tool calls and framing."""
    count = MESSAGE_OVERHEAD + count_text(message.name or "")
    for block in blocks_of(message):
        if str(block.get("type")) in MEDIA:
            count += ATTACHMENT_TOKENS
        elif block.get("type") == "text":
            count += count_text(str(block.get("text", "")))
        elif block.get("type") not in ("tool_use", "tool_call", "function_call"):
            opaque = ("signature", "encrypted_content", "extras")
            count += count_json({key: block[key] for key in block if key not in opaque})
    if isinstance(message, AIMessage):
        calls = [*message.tool_calls, *message.invalid_tool_calls]
        count += sum(count_json([call["id"], call["name"], call["args"]]) for call in calls)
    return count + count_text(getattr(message, "tool_call_id", ""))


def count_messages(messages: Iterable[BaseMessage]) -> int:
    """The size of a whole request."""
    return sum(map(count_message, messages))


def count_json(value: object) -> int:
    """The size of a schema or of arguments. Tokenizers join JSON's runs of punctuation."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return count_text(re.sub(r'[\[\]{}",: ]{2,4}', "; ", text))


def head(text: str, budget: int) -> str:
    """The longest start of `text` that fits."""
    low, high = 0, min(len(text), 4 * max(budget, 0))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if _count(text[:middle]) <= budget else (low, middle - 1)
    return text[:low]


def excerpt(text: str, budget: int) -> str:
    """`text` if it fits, else its start and end around a visible mark."""
    if len(text) <= 4 * budget and count_text(text) <= budget:
        return text
    room = budget - count_text(OMITTED)
    if room < 4:
        return head("[…]", budget)
    start, end = head(text, room // 2), text[-2 * room :]
    while count_text(start + OMITTED + end) > budget:
        end = end[len(end) // 8 + 1 :]
        start = start if end else start[:-1]
    return start + OMITTED + end


def split(text: str, budget: int) -> list[str]:
    """Consecutive pieces that each fit, cut after a sentence or word where there is one."""
    pieces, start = [], 0
    while start < len(text):
        piece = text[start : start + 4 * budget]
        while len(piece) > 1 and (size := _count(piece)) > budget:
            piece = piece[: max(1, len(piece) * budget // (size + 1))]
        if start + len(piece) < len(text):
            half = len(piece) // 2
            stop = max(piece.rfind(mark, half) for mark in ("\n", ". ", "! ", "? ", "。", "}, "))
            stop = stop if stop > 0 else piece.rfind(" ", half)
            piece = piece[: stop + 1] if stop > 0 else piece
        pieces.append(piece)
        start += len(piece)
    return pieces
