"""Whose claim a note is, and what that lets it do. A reply or a tool never overrides the user."""

import re
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from typing import Literal

from longthread.memory.summary.answers import Answer, in_full
from longthread.memory.summary.cues import names_a_need, says_yes_or_no
from longthread.memory.summary.markdown import Item, unattributed
from longthread.memory.summary.sources import Message, Sentence, Trace, gist, names, weighty
from longthread.memory.text import values
from longthread.memory.text.language import language_of
from longthread.memory.text.words import UNSPACED, fold, plain, script_of

_PIECE = re.compile(rf"[{UNSPACED}]|[^\s.,;:!?\"。，{UNSPACED}]+")
_MOST_STAND_INS = 4
_SUPPORT = 1 / 2  # of a standing note's words must be the user's
_SUPPORT_NEAR_TOOLS = 2 / 3  # a result in another language leaves no words to trace


def claimant(text: str, trace: Trace) -> Sentence | None:
    """The reply or result that a note rests on, or None if it is the user's claim or nobody's."""
    # What the assistant asked and the user answered is the user's.
    other = next((s for s in trace.others if not s.asks or s.line.role == "tool"), None)
    if not other:
        return None
    shared, lent = other.words & trace.words, trace.lent_by(other)
    if len(shared) >= len(trace.own) and (
        lent & names(text)
        or any(v in other.message.said and not trace.user_said(v) for v in _values(text))
    ):
        return other
    told = trace.user and not trace.user.asks
    if told and (2 * len(trace.own) >= len(trace.words) or trace.own & names(text)):
        return other if other.line.role == "tool" and len(shared) > len(trace.own) else None
    return other if len(shared) > len(trace.own) and 2 * len(shared) >= len(trace.words) else None


def _values(text: str) -> list[values.Value]:
    return [value for value in values.find(text) if value.kind != "code" and value.key != "1"]


def _swapped(old: str, new: str) -> tuple[set[str], list[values.Value]]:
    """The names and values that `new` has in place of those of `old`."""
    before, after = _values(old), _values(new)
    kept = {value.key for value in before} & {value.key for value in after}
    lost = {value.kind for value in before if value.key not in kept}
    named = names(new) - gist(old) if names(old) - gist(new) else set()
    return named, [value for value in after if value.kind in lost and value.key not in kept]


def _pieces(text: str) -> list[str]:
    """Every word, filler too, for "on" and "off" may be all that two notes differ in."""
    return [piece[:4] for piece in _PIECE.findall(fold(text[:1000]))]


def _changed(old: str, new: str) -> list[set[str]]:
    """The stretches of `new` that stand where `old` had others, or else those that it adds."""
    after = _pieces(new)
    steps = SequenceMatcher(None, _pieces(old), after, autojunk=False).get_opcodes()
    kind = "replace" if any(step[0] == "replace" for step in steps) else "insert"
    return [set(after[start:end]) for step, _, _, start, end in steps if step == kind]


def changed_by(old: Item, text: str, trace: Trace) -> Literal["user", "swap", "other", ""]:
    """Who supplied what a note changes in an item. A swap is another's change of name or value."""
    claims = [sentence for sentence in trace.others if not sentence.asks]
    named, valued = _swapped(old.text, text)
    if any(user.held(named) for user in trace.users) or any(map(trace.user_said, valued)):
        return "user"
    if any(s.words & named or any(v in s.message.said for v in valued) for s in claims):
        return "swap"
    changed = _changed(unattributed(old.text), text)
    told = set(_pieces(trace.user.text)) if trace.user and not trace.user.asks else set()
    if any(2 * len(part & told) >= len(part) for part in changed):
        return "user"
    heard = set(_pieces(claims[0].text)) if claims else set()
    is_echo = claims and 2 * len(claims[0].words & trace.words) >= len(trace.words)
    ahead = sum(len(part & heard) - len(part & told) for part in changed) > 0
    return "other" if claimant(text, trace) or (is_echo and ahead) else ""


@dataclass
class Footing:
    """How far the user's own words bear out a note that would add to Standing, or change it."""

    holds: bool = False
    stand_ins: list[Sentence | Message] = field(default_factory=list)  # to quote in its place
    related: Sentence | None = None  # on the same topic: worth keeping, but not as standing
    source: Sentence | None = None  # the reply or result that it came from


def _is_foreign(text: str, message: Message) -> bool:
    said = message.line.text[:500]
    if script_of(text) != script_of(said):
        return True
    return language_of(said) not in ("", language_of(text) or "English")


def _answer(text: str, trace: Trace) -> Sentence | None:
    """An answer with its question before it, where the two bear out a note and neither does."""
    words, tools = weighty(trace.words), [s for s in trace.others if s.line.role == "tool"]
    found: dict[Sentence, int] = {}
    for user in trace.users:
        if not (isinstance(user.line, Answer) and user.sentences):
            continue
        question, answer = user.line.question.text, user.sentences[0]
        asked = gist(question) & words
        added = answer.words & words - asked
        # What a tool put in the assistant's mouth takes a plain yes, and not just any next words.
        prompted = any(2 * len(tool.words & asked) > len(asked) for tool in tools)
        if asked and (says_yes_or_no(answer.text) or (added and not prompted)):
            share = len(asked | added) / len(words)
            if share >= _SUPPORT or (names_a_need(text) and names_a_need(question)):
                found[replace(answer, text=in_full(question, answer.text))] = len(asked | added)
    best = max(reversed(found), key=found.__getitem__, default=None)
    return best if best and found[best] > len(trace.own & words) else None


def footing(text: str, old: Item | None, trace: Trace, noted: set[Message]) -> Footing:
    """`noted` holds the user's messages that some note is known to come from."""
    user, words = trace.user, weighty(trace.words)
    # A change to a wish may repeat the wish, which was in the user's words already.
    known = gist(old.text) & words if old else set()
    own, new = (trace.own | known) & words, words - known

    def lends(other: Sentence) -> bool:
        lent = trace.lent_by(other) & new
        ahead = len(other.words & new) > len(trace.own & new)
        return ahead or len(lent) >= (1 if other.line.role == "tool" else 2)

    source = next(filter(lends, trace.others), None)
    share = len(own) / (len(words) or 1)
    needed = _SUPPORT_NEAR_TOOLS if trace.near_tool else _SUPPORT
    adds = not old or not new or trace.own & new or (user and not user.asks)
    if user and not source and share >= needed and adds:
        return Footing(holds=True)
    if answer := _answer(text, trace):
        tool = next((s for s in trace.others if s.line.role == "tool" and lends(s)), None)
        return Footing(holds=answer.text in plain(text), stand_ins=[answer], source=tool)
    if user and not _is_foreign(text, user.message):
        from_tool = source and source.line.role == "tool" and len(source.words & words) > len(own)
        says_it = user.is_mostly(words) or (len(trace.own) > 1 and share >= 0.5)
        says_it = says_it or (not old and names_a_need(text))
        if user.asks and (source or old):
            return Footing(source=source)
        if says_it and not from_tool:
            return Footing(stand_ins=[user], source=source)
        outdone = source and len(source.words & words) > len(own)
        if not outdone and not old and not trace.near_tool:
            return Footing(stand_ins=[user], source=source)
        return Footing(related=user, source=source)
    if user:
        return Footing(stand_ins=[user], source=source)
    # No word is shared, so the note cannot be traced: it may be a translation or a paraphrase.
    told = [m for m in trace.users if any(not s.asks for s in m.sentences)]
    told = [m for m in told if gist(m.line.text[:500])]
    # One message may hold two wishes, of which only one was noted in the user's words.
    spare = [m for m in told if m not in noted] or told * (len(told) == 1 and names_a_need(text))
    foreign = [message for message in spare if _is_foreign(text, message)]
    if source:
        foreign = [message for message in foreign if message.line.turn == source.line.turn]
    elif len(spare) == 1 and not trace.near_tool:
        foreign = spare
    return Footing(stand_ins=[*foreign[:_MOST_STAND_INS]], source=source)
