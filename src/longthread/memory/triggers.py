"""When to summarize, and which messages to fold."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Literal

from langchain_core.messages import BaseMessage

from longthread.memory.prompt import in_force
from longthread.memory.recall.index import Embed
from longthread.memory.summary.cues import asks_to_forget
from longthread.memory.text.messages import group, is_complete, text_of
from longthread.memory.text.tokens import count_message, count_messages
from longthread.memory.text.words import sentences, terms

Trigger = Literal["turns", "tokens", "long_message", "topic_shift", "decision"]
FORGET = "forget"  # it comes with any other: a request should not wait for the next summary

_OPENS = re.compile(
    r"\b(?:also (?:need|want|like|would|find|get|look)|as well|by the way|unrelated|separately"
    r"|(?:another|different|new) (?:question|issue|problem|topic|matter))\b",
    re.IGNORECASE,
)
_REQUESTS = re.compile(
    r"\b(?:need|want|looking|find|search|help|like to|can you|could you|get me|book)\b",
    re.IGNORECASE,
)
_CARRIES_ON = re.compile(r"\b(?:another|others?|else|(?:that|this) one)\b", re.IGNORECASE)
_DECIDES = re.compile(
    r"\b(?:(?:i|we)(?:['’]ve| have)? (?:decided|agreed|chosen?)"
    r"|(?:let['’]s|(?:i|we)(?:['’]ll| will)) go (?:with|for)|go ahead"
    r"|i (?:confirm|approve|accept)|it['’]s a deal|that['’]s settled|final decision)\b",
    re.IGNORECASE,
)
_UNDECIDED = re.compile(r"\?|\b(?:not|never|if|before|whether|maybe)\b|n['’]t", re.IGNORECASE)


def _asked(messages: Sequence[BaseMessage]) -> list[int]:
    return [n for n, message in enumerate(messages) if message.type == "human"]


def to_fold(
    messages: Sequence[BaseMessage], keep: int, budget: int, trigger: str = ""
) -> list[BaseMessage]:
    """All but the last `keep`, keeping calls with their results, and system messages."""
    held = {message.id for message in in_force(messages, budget)}
    rest = [message for message in messages if message.id not in held]
    if trigger == "topic_shift" and (asked := _asked(rest)):
        keep = max(keep, len(rest) - asked[-1])
    if trigger == FORGET:
        keep = min(keep, 1)  # the summary model has to read the request
    units = group(rest)
    kept: list[BaseMessage] = []
    if units and units[-1][0].type == "ai" and not is_complete(units[-1]):
        kept = units.pop()  # results are still to come
    while units and len(kept) < keep:
        if kept and count_messages(units[-1]) > budget // 2:
            break  # no prompt could hold it, and folded it can be recalled in pieces
        kept = units.pop() + kept
    return rest[: len(rest) - len(kept)]


def _shifts_topic(messages: Sequence[BaseMessage], embed: Embed) -> bool:
    """Whether the newest exchange brings new words, and is unlike each of the last few messages."""
    at = _asked(messages)[-1]
    asked, reply = text_of(messages[at])[:500], messages[-1].text[:500]
    old = [m.text[:500] for m in messages[:at] if m.type in ("human", "ai") and m.text][-8:]
    words, opens = set(terms(asked)), _OPENS.search(asked)
    fresh = words.difference(*map(terms, old))
    if len(words) < 3 or len(fresh) < 2 or not old or (_CARRIES_ON.search(asked) and not opens):
        return False
    vectors = embed([*old, asked, reply])
    if vectors is None:
        return False
    question, answer = (vectors[:-2] @ vectors[-2:].T).max(axis=0)
    likeness = question if answer > 0.9 else (question + answer) / 2  # a stock reply says nothing
    # A terse answer is unlike its question too. A new topic usually opens with a request.
    return bool(likeness < (0.55 if opens else 0.45 if _REQUESTS.search(asked) else 0.2))


def _decides(messages: Sequence[BaseMessage]) -> bool:
    said = sentences(text_of(messages[_asked(messages)[-1]])[:2000])
    return any(_DECIDES.search(s) and not _UNDECIDED.search(s) for s in said)


def fired(
    messages: Sequence[BaseMessage],
    turn_count: int,
    *,
    enabled: Collection[Trigger],
    after_turns: int,
    keep: int,
    budget: int,
    embed: Embed,
) -> str:
    """The trigger that fires now, or an empty string."""
    asked = _asked(messages)
    if enabled and asked and asks_to_forget(text_of(messages[asked[-1]])):
        return FORGET
    foldable = to_fold(messages, keep, budget)
    if not foldable:
        return ""
    sizes = [count_message(message) for message in messages if message.type != "system"]
    # Events wait for a few turns to gather, so that they cannot fire on every one.
    settled = turn_count >= 2 and len(asked) >= 3
    checks: dict[Trigger, Callable[[], bool]] = {
        "long_message": lambda: max(map(count_message, foldable)) > budget // 3,
        "topic_shift": lambda: settled and _shifts_topic(messages, embed),
        "turns": lambda: turn_count >= after_turns,
        "tokens": lambda: sum(sizes) >= budget * 0.6 and count_messages(foldable) >= budget // 8,
        "decision": lambda: settled and turn_count >= 3 and _decides(messages),
    }
    return next((name for name, check in checks.items() if name in enabled and check()), "")
