"""What the user asked to be forgotten: a last section of the summary, which reaches no model.

    ## Forgotten
    - Asked to forget: divorce [t3, t9]
    - Facts: The user is getting divorced. [t3]

A request hides the turns that it cites, and whatever was said of its subject before the last of
them. The notes that it took out follow it. Nothing is erased, so an edit undoes it.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from longthread import prompts
from longthread.memory.summary.cues import names_a_need
from longthread.memory.summary.markdown import (
    FACTS,
    FORGOTTEN,
    SECTIONS,
    Item,
    bullet,
    insert,
    parse,
    render,
)
from longthread.memory.summary.sources import gist, weighty
from longthread.memory.text import values
from longthread.memory.text.messages import Line, to_lines
from longthread.memory.text.words import sentences

ASKED = "Asked to forget: "
# A model may word the request, and not only its subject.
_WORDING = gist(
    "forget forgotten remember user users asked wants requested said told mentioned everything "
    "anything information details earlier previous about please not"
)
_QUOTATION = re.compile(r'[^:]{1,80}: "')


@dataclass(frozen=True)
class Subject:
    words: frozenset[str]
    turns: frozenset[int] = frozenset()
    day: str = ""  # of a request in another thread

    @classmethod
    def of(cls, text: str, turns: Iterable[int] = (), day: str = "") -> "Subject":
        words = weighty(gist(text.removeprefix(ASKED)) - _WORDING)
        return cls(frozenset(words), frozenset(turns), day)

    def is_in(self, text: str) -> bool:
        return 2 * len(self.words & gist(text)) > len(self.words)

    def is_half_in(self, text: str) -> bool:
        return 2 * len(self.words & gist(text)) >= len(self.words) > 0

    def left_of(self, line: Line) -> str:
        if line.turn in self.turns:
            return ""
        # The user may bring it up again.
        if line.turn > max(self.turns, default=line.turn) or line.day > (self.day or line.day):
            return line.text
        if not self.is_in(line.text):
            return line.text
        rest = [each for each in sentences(line.text) if self.words.isdisjoint(gist(each))]
        return "" if line.role == "user" else f" {prompts.CUT} ".join(rest)

    def covers(self, item: Item) -> bool:
        """A note of an id or a need may have come with the subject, and be about something else."""
        apart = values.references(item.text) or names_a_need(item.text)
        unrelated = apart and not _QUOTATION.match(item.text)
        return self.is_in(item.text) or (self.turns >= set(item.turns) and not unrelated)


@dataclass(frozen=True)
class Hidden:
    subjects: tuple[Subject, ...] = ()

    @classmethod
    def of(cls, summary: str, others: Iterable[Subject] = ()) -> "Hidden":
        return cls((*(Subject.of(item.text, item.turns) for item in requests(summary)), *others))

    def line(self, line: Line) -> Line:
        """With no text, if nothing is left of it."""
        for subject in self.subjects if line.role != "system" else ():
            line = replace(line, text=subject.left_of(line))
        return line

    def mentioned_in(self, text: str) -> bool:
        return any(subject.is_in(text) for subject in self.subjects)

    def among(self, notes: Iterable[Mapping[str, Any]]) -> set[str]:
        """The texts of the notes that are hidden."""
        items = [Item("", "", note["text"], note["turns"]) for note in notes]
        return {item.text for item in items if any(each.covers(item) for each in self.subjects)}

    def messages(self, messages: Sequence[BaseMessage], turns_before: int) -> list[BaseMessage]:
        shown = list(messages)
        for n, line in enumerate(to_lines(messages, turns_before) if self.subjects else []):
            if (left := self.line(line).text) != line.text:
                bare = AIMessage("", id=line.id) if shown[n].type == "ai" else shown[n]
                shown[n] = bare.model_copy(update={"content": left or prompts.CUT})
        return shown


def split(items: Sequence[Item]) -> tuple[list[Item], list[Item]]:
    """The items that a model may read, and the rest."""
    return (
        [item for item in items if item.section != FORGOTTEN],
        [item for item in items if item.section == FORGOTTEN],
    )


def visible(summary: str) -> str:
    shown, hidden = split(parse(summary))
    return render(shown) if hidden else summary


def without(summary: str, subjects: Sequence[Subject]) -> str:
    """For a prompt, where the requests were made in other threads."""
    if not subjects:
        return summary
    hidden = Hidden(tuple(subjects))
    return render([i for i in parse(summary) if not (i.generated and hidden.mentioned_in(i.text))])


def _home(item: Item) -> str:
    """The section that a hidden note came from. Any other line is a request."""
    section = item.text.partition(": ")[0]
    return section if section in SECTIONS else ""


def requests(summary: str) -> list[Item]:
    hidden = split(parse(summary))[1] if FORGOTTEN.casefold() in summary.casefold() else []
    return [item for item in hidden if item.text and not _home(item)]


def hide(items: Sequence[Item], text: str, turns: Sequence[int]) -> list[Item]:
    """Add a request, and take out the model's notes that it covers. A person's lines stay."""
    subject, (shown, hidden) = Subject.of(text, turns), split(items)
    moved = [item for item in shown if item.generated and subject.covers(item)]
    added = [bullet(FORGOTTEN, ASKED + text, turns)]
    added += [
        bullet(FORGOTTEN, f"{i.section}: {i.text}", i.turns, i.closed, i.important) for i in moved
    ]
    heading = [Item(FORGOTTEN, f"## {FORGOTTEN}", is_heading=True)]
    return [*(item for item in shown if item not in moved), *(hidden or heading), *added]


def restore(summary: str, text: str) -> str:
    """Undo a request, with its notes, or bring back one note."""
    shown, hidden = split(parse(summary))
    start = next((n for n, item in enumerate(hidden) if item.text == text), len(hidden))
    undone = hidden[start : start + 1]
    for item in hidden[start + 1 :] if undone and not _home(undone[0]) else []:
        if not _home(item):
            break
        undone.append(item)
    back = [
        bullet(_home(i) or FACTS, i.text.partition(": ")[2], i.turns, i.closed, i.important)
        for i in undone
        if _home(i)
    ]
    rest = [item for item in hidden if item not in undone]
    return render([*insert(shown, back), *(rest if any(item.text for item in rest) else [])])
