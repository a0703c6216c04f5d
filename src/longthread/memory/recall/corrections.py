"""Marks a recalled line whose content was corrected later, by the user or in the summary."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from longthread import prompts
from longthread.memory.summary.items import Change, parse
from longthread.memory.text import values
from longthread.memory.text.messages import Line
from longthread.memory.text.words import overlap, terms

_NAME = re.compile(r"(?<=[^\W\d] )[^\W\da-zß-ÿа-я]\w+")


@dataclass(frozen=True)
class Correction:
    old: str
    new: str  # empty if a person deleted the note
    cited: list[int]  # by the old note
    turn: int  # in which it was corrected

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(terms(self.old))


def by_model(summary: str, changes: Sequence[Change]) -> list[Correction]:
    cited, found = {item.text: item.turns for item in parse(summary)}, []
    for change in changes:
        if old := change["replaces"]:
            turn = max(change["turns"], default=0)
            found.append(Correction(old, change["text"], [*cited.get(old, [])], turn))
        cited[change["text"]] = change["turns"]
    return found


def by_person(before: str, after: str, turn: int) -> list[Correction]:
    """The notes that an edit changed or deleted."""
    if before == after:
        return []
    old, new = ({item.text: item for item in parse(text) if item.text} for text in (before, after))
    added, found = [text for text in new if text not in old][:50], []
    for text, item in old.items():
        if item.turns and text not in new and not item.closed:
            now = max(added, key=lambda other: overlap(text, other), default="")
            now = now if now and (overlap(text, now) > 0.4 or new[now].turns == item.turns) else ""
            found.append(Correction(text, now, [*item.turns], turn))
    # A summary that was written anew says nothing against each note that it left out.
    anew = len(found) > 3 and old.keys().isdisjoint(new)
    return [correction for correction in found if correction.new or not anew]


def _outdates(correction: Correction, current: str, line: Line, words: set[str]) -> bool:
    now = set(terms(current))
    gone, fresh = (correction.words - now) & words, now - correction.words
    states_the_new = bool(fresh) and len(fresh & words) > len(fresh) / 2
    if not gone or states_the_new or (line.role == "user" and line.turn > correction.turn):
        return False
    if line.turn in correction.cited or len(correction.words & words) > 0.6 * len(correction.words):
        return True
    # Elsewhere it takes the very value, or name, that was replaced.
    exact = [v.text for v in values.find(correction.old) if len(v.text) > 3]
    named = (set(terms(text)) for text in [*exact, *_NAME.findall(correction.old)])
    return bool(current) and any(own <= words and own & gone for own in named)


def marker(corrections: Sequence[Correction], summary: str) -> Callable[[Line], Line]:
    """The mark gives what holds now, unless the summary does."""
    following = {correction.old: correction for correction in corrections}

    def latest(correction: Correction) -> str:
        while (later := following.get(correction.new)) and later.turn > correction.turn:
            correction = later
        return correction.new

    def mark(line: Line) -> Line:
        words = set(terms(line.text)) if corrections else set()
        for correction in reversed(corrections):
            # A note that a person deleted and then put back holds again.
            if correction.words.isdisjoint(words) or correction.old in summary:
                continue
            if _outdates(correction, current := latest(correction), line, words):
                told = prompts.SUPERSEDED if current in summary else prompts.SUPERSEDED_BY
                label = told.format(note=current) if current else prompts.WITHDRAWN
                return replace(line, text=f"{label} {line.text}")
        return line

    return mark
