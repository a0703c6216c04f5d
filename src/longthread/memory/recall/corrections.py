"""Marks a recalled line whose content was corrected later, by the user or in the summary."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from longthread import prompts
from longthread.memory.summary.hiding import Hidden, split
from longthread.memory.summary.items import Change, parse
from longthread.memory.text.messages import Line
from longthread.memory.text.words import overlap, sentences, terms

_FILLER = re.compile(r"[a-z\u0370-\u04ff]{1,3}|\d|0+")
_NAME = re.compile(r"(?<=[^\W\d] )[^\W\da-zß-ÿа-я]\w+")


def _telling(text: str) -> set[str]:
    """Without the shortest words, which are filler in any language, lone digits and ".00"."""
    return {word for word in terms(text) if not _FILLER.fullmatch(word)}


@dataclass(frozen=True)
class Correction:
    old: str
    new: str  # empty if a person deleted the note
    cited: list[int]  # by the old note
    turn: int  # in which it was corrected
    done: bool = False  # it was a task, and is finished

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(_telling(self.old) or terms(self.old))


def by_model(summary: str, changes: Sequence[Change]) -> list[Correction]:
    cited, found = {item.text: item.turns for item in parse(summary)}, []
    for change in changes:
        if old := change["replaces"]:
            turn = max(change["turns"], default=0)
            found.append(
                Correction(old, change["text"], [*cited.get(old, [])], turn, change["closed"])
            )
        cited[change["text"]] = change["turns"]
    return found


def by_person(before: str, after: str, turn: int) -> list[Correction]:
    """The notes that an edit changed or deleted, after `turn`."""
    if before == after:
        return []
    old, new = (
        {item.text: item for item in split(parse(text))[0] if item.text} for text in (before, after)
    )
    added, found = [text for text in new if text not in old][:50], []
    for text, item in old.items():
        if item.turns and text not in new and not item.closed:
            now = max(added, key=lambda other: overlap(text, other), default="")
            now = now if now and (overlap(text, now) > 0.4 or new[now].turns == item.turns) else ""
            found.append(Correction(text, now, [*item.turns], turn + 1))
    # A summary that was written anew says nothing against each note that it left out.
    anew = len(found) > 3 and old.keys().isdisjoint(new)
    return [correction for correction in found if correction.new or not anew]


def _outdates(correction: Correction, current: str, line: Line, summary: set[str]) -> bool:
    """A wrong mark hides a true line, so the line has to be about the very thing that changed."""
    words, now = set(terms(line.text)), set(terms(current))
    fresh = _telling(current) - correction.words
    figures = {word for word in fresh if not word.isalpha()}
    states_the_new = len(fresh & words) > len(fresh) / 2 or (figures and figures <= words)
    if states_the_new or (line.role == "user" and line.turn >= correction.turn):
        return False
    shared = len(correction.words & words) / len(correction.words)
    cited = line.turn in correction.cited and not correction.done
    if cited and (shared >= 0.3 or _telling(line.text) <= correction.words):
        return not set(correction.old.split()) <= set(current.split())
    if correction.done or not current:
        return shared > 0.6
    # Elsewhere it takes the very number or name that was replaced. A short one needs company.
    names = set(terms(" ".join(_NAME.findall(correction.old)))) - summary
    gone = (correction.words - now) & words
    exact = [word for word in gone if word in names or not word.isalpha()]
    accompanied = len(correction.words & words) > len(exact)
    return any(accompanied or len(word) > 3 for word in exact) or (
        shared > 0.6 and bool(gone) and len(correction.words & words) > 2
    )


def _labelled(line: Line, label: str, gone: frozenset[str], correction: Correction) -> Line:
    """The label goes before the sentence that changed. The others may well still hold."""

    def likeness(sentence: str) -> tuple[int, int]:
        own = set(terms(sentence))
        return len(gone & own) + len(correction.words & own), -len(own)

    at = max(line.text.find(max(sentences(line.text), key=likeness)), 0)
    # In code, only a line with the very number that changed: a label there reads as part of it.
    figures = {word for word in gone if not word.isalpha()}
    if line.block == "code" and figures.isdisjoint(terms(line.text[at:].partition("\n")[0])):
        return line
    if line.text[at:].startswith("[superseded") or line.text[:at].endswith("] "):
        return line
    return replace(line, text=f"{line.text[:at]}{label} {line.text[at:]}")


def marker(
    corrections: Sequence[Correction], summary: str, hidden: Hidden
) -> Callable[[Line], Line]:
    """The mark gives what holds now, unless the summary does. What is `hidden` is taken out."""
    following = {correction.old: correction for correction in corrections}
    noted = set(terms(summary)) if corrections else set()

    def latest(correction: Correction) -> str:
        while (later := following.get(correction.new)) and later.turn > correction.turn:
            correction = later
        return correction.new

    def mark(line: Line) -> Line:
        line = hidden.line(line)
        said, words = line, set(terms(line.text)) if corrections else set()
        for correction in reversed(corrections):
            # A note that a person deleted and then put back holds again.
            if correction.words.isdisjoint(words) or correction.old in summary:
                continue
            if _outdates(correction, current := latest(correction), said, noted):
                known = current in summary or hidden.mentioned_in(current)
                told = prompts.SUPERSEDED if known else prompts.SUPERSEDED_BY
                label = told.format(note=current) if current else prompts.WITHDRAWN
                line = _labelled(line, label, correction.words - set(terms(current)), correction)
        return line

    return mark
