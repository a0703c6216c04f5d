"""Counts and cuts text in tokens, by the counter that is in force."""

import json
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from cachetools import LRUCache, cached
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from longthread.memory.text.attachments import ATTACHMENT_TOKENS as ATTACHMENT_TOKENS
from longthread.memory.text.attachments import size_of
from longthread.memory.text.estimate import estimate as estimate
from longthread.memory.text.messages import MEDIA, blocks_of, legacy_call

Counter = Callable[[str], int]

MESSAGE_OVERHEAD = 5
OMITTED = "\n[… part of this text is left out …]\n"
MIN_SCALE, MAX_SCALE = 0.9, 4.0

_TEXTS_PER_COUNTER = 8192
_SMALL_PROMPT = 200
_TEMPLATE_TOKENS = 100
_LEAST_CREDIBLE = 0.7  # the estimate is at most 1.4 times a real count
_MARGIN = 1.03


class _Remembering:
    """A counter with its recent answers, kept by hash so that no text outlives its thread."""

    def __init__(self, counter: Counter) -> None:
        self.afresh = counter
        self._counts: dict[int, int] = {}

    def __call__(self, text: str) -> int:
        key = hash((len(text), text))
        if (count := self._counts.get(key)) is None:
            if len(self._counts) >= _TEXTS_PER_COUNTER:
                self._counts.clear()
            count = self._counts[key] = self.afresh(text) if text else 0
        return count


_estimated = _Remembering(estimate)
_current = ContextVar("counter", default=_estimated)


# A counter need not be hashable. Its entry keeps it alive, so its id is not reused.
@cached(LRUCache(32), key=id, lock=threading.Lock())
def _remembering(counter: Counter) -> _Remembering:
    return _estimated if counter is estimate else _Remembering(counter)


@contextmanager
def counting(counter: Counter) -> Iterator[None]:
    """Count and cut with `counter` in this context, in place of the estimate."""
    previous = _current.set(_remembering(counter))
    try:
        yield
    finally:
        _current.reset(previous)


@lru_cache(maxsize=512)
def scaled(scale: float) -> Counter:
    """The estimate, times a scale from `corrected`."""
    return estimate if scale == 1 else lambda text: math.ceil(scale * _estimated(text))


def corrected(scale: float, counted: int, reported: int) -> float:
    """The next scale, after a provider reported the size of a prompt counted by `scaled(scale)`."""
    if counted < _SMALL_PROMPT:
        return scale
    if reported > counted:
        # A chat template's own tokens would pass for a high rate in a short prompt. In a long
        # one they move the scale little, and they do take room.
        reported -= max(0, _TEMPLATE_TOKENS - counted // 10)
        wanted = scale * reported / counted * _MARGIN if reported > counted else scale
    elif (seen := scale * reported / counted) >= _LEAST_CREDIBLE:
        wanted = min(scale, scale + (seen * _MARGIN - scale) / 10)
    else:
        return scale  # the provider left out what it had cached, or reported nothing
    return round(min(max(wanted, MIN_SCALE), MAX_SCALE), 3)


def count_text(text: str) -> int:
    """The size of a text, with no framing."""
    return _current.get()(text)


def count_message(message: BaseMessage) -> int:
    """Content, attachments, reasoning blocks, tool calls and framing."""
    count = MESSAGE_OVERHEAD + count_text(message.name or "")
    calls = [*getattr(message, "tool_calls", []), *getattr(message, "invalid_tool_calls", [])]
    for block in blocks_of(message):
        if str(block.get("type")) in MEDIA:
            count += size_of(block)
        elif block.get("type") == "text":
            count += count_text(str(block.get("text", "")))
        elif not (calls and block.get("type") in ("tool_use", "tool_call", "function_call")):
            opaque = ("signature", "encrypted_content", "extras")
            count += count_json({key: block[key] for key in block if key not in opaque})
    if isinstance(message, AIMessage):
        count += sum(count_json([call["id"], call["name"], call["args"]]) for call in calls)
        count += count_json(call) if (call := legacy_call(message)) else 0
        count += count_text(str(message.additional_kwargs.get("reasoning_content") or ""))
    return count + count_text(getattr(message, "tool_call_id", ""))


def count_messages(messages: Iterable[BaseMessage]) -> int:
    """The size of a whole request."""
    return sum(map(count_message, messages))


def count_json(value: object) -> int:
    """The size of a schema or of arguments."""
    return count_text(json.dumps(value, ensure_ascii=False, default=str))


def count_tools(tools: Sequence[Any]) -> int:
    """The size of the schemas of tools, in any form that LangChain binds."""
    schemas = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in tools]
    return count_json(schemas) if schemas else 0


def _longest(part: Callable[[int], str], most: int, budget: int) -> str:
    """The longest `part(length)` that fits. Only one that was counted is returned, since a
    tokenizer can count a shorter text as more."""
    count, low, high = _current.get().afresh, 0, min(most, 4 * max(budget, 0))
    while low < high and count(part(high)) <= budget:
        low, high = high, min(most, 2 * high)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if count(part(middle)) <= budget else (low, middle)
    return part(low)


def head(text: str, budget: int) -> str:
    """The longest start of `text` that fits."""
    return _longest(lambda length: text[:length], len(text), budget)


def excerpt(text: str, budget: int) -> str:
    """`text` if it fits, else its start and end around a visible mark."""
    if count_text(text) <= budget:
        return text
    room = budget - count_text(OMITTED)
    if room < 4:
        return head("[…]", budget)
    start = head(text, room // 2)
    left = len(text) - len(start)
    both = _longest(lambda length: start + OMITTED + text[len(text) - length :], left, budget)
    return both if count_text(both) <= budget else head("[…]", budget)


def split(text: str, budget: int) -> list[str]:
    """Consecutive pieces that each fit, cut after a sentence or word where there is one.

    A character that is over the budget alone is a piece of its own.
    """
    count, pieces, start = _current.get().afresh, [], 0
    while start < len(text):
        piece = text[start : start + 6 * max(budget, 1)]
        while (size := count(piece)) <= budget and start + len(piece) < len(text):
            piece = text[start : start + 2 * len(piece)]
        while len(piece) > 1 and size > budget:
            piece = piece[: max(1, len(piece) * budget // (size + 1))]
            size = count(piece)
        if start + len(piece) < len(text):
            half = len(piece) // 2
            stop = max(piece.rfind(mark, half) for mark in ("\n", ". ", "! ", "? ", "。", "}, "))
            stop = stop if stop > 0 else piece.rfind(" ", half)
            if stop > 0 and count(piece[: stop + 1]) <= budget:
                piece = piece[: stop + 1]
        pieces.append(piece)
        start += len(piece)
    return pieces
