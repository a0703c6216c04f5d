"""Traces a note to the sentences that it came from: the user's, a reply's or a tool's."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from longthread.memory.summary.markdown import Item, unattributed
from longthread.memory.text import values
from longthread.memory.text.language import language_of
from longthread.memory.text.messages import Line
from longthread.memory.text.vocabulary import Vocabulary
from longthread.memory.text.words import UNSPACED, fold, is_question, plain, sentences, terms

_NEAR = 6  # turns either side of those cited, which may be the turns of a reply that echoes
_MOST_HOLDERS = 8  # sentences of one message that are looked at for one word
_MOST_HEARSAY = 50
_NOT = "¬"
_NEGATION = re.compile(r"\b(?:not?|never|without|non|ne|nao|nie|не)\b|n't")
_SHORT = re.compile(rf"[^\d{UNSPACED}]{{1,2}}")
_THOUSANDS = re.compile(r"(?<=\d)[,.\u00a0\u202f](?=\d{3}\b)")
_CAPITALIZED = re.compile(r"(?<=[^\W\d_] )[^\W\d_a-z]\w{2,}")


def gist(text: str) -> set[str]:
    """The words that a note and its source would share, cut short to allow for any endings."""
    text = _THOUSANDS.sub("", text)
    words = {w if re.search(r"\d", w) else w[:5] for w in terms(text) if not _SHORT.fullmatch(w)}
    return words | {_NOT} if _NEGATION.search(fold(text)) else words


def weighty(words: set[str]) -> set[str]:
    """Without the shortest words, which in any language are mostly articles and the like."""
    return {w for w in words if len(w) > 3 or not (w.isascii() and w.isalpha())} or words


def names(text: str) -> set[str]:
    return {w for name in _CAPITALIZED.findall(text) if name[0].isupper() for w in gist(name)}


def speaker_of(line: Line) -> str:
    """A name alone does not tell the customer from the agent."""
    unnamed = line.speaker == line.role or line.role == "tool"
    return line.speaker if unnamed else f"{line.speaker} ({line.role})"


def cite(lines: Sequence[Line]) -> Callable[[str], list[int]]:
    """For a note: the turn that best matches it, and those that hold its other values and names."""
    words = [gist(line.text) for line in lines]

    def turns_of(text: str) -> list[int]:
        own = gist(text)
        best = max(range(len(lines)), key=lambda n: len(own & words[n]))
        turns = {lines[best].turn}
        for detail in sorted(names(text) | {word for word in own if re.search(r"\d", word)}):
            holding = [line.turn for line, held in zip(lines, words, strict=True) if detail in held]
            if turns.isdisjoint(holding):
                turns.update(holding[:1])
        return sorted(turns)[:3]

    return turns_of


@dataclass(eq=False)
class Message:
    line: Line
    vocabulary: Vocabulary

    @cached_property
    def sentences(self) -> list["Sentence"]:
        return [Sentence(self, text, gist(text)) for text in sentences(plain(self.line.text))]

    @cached_property
    def holders(self) -> dict[str, list["Sentence"]]:
        found: dict[str, list[Sentence]] = {}
        for sentence in self.sentences:
            for word in sentence.words:
                found.setdefault(word, []).append(sentence)
        return found

    @cached_property
    def said(self) -> values.Said:
        return values.Said([(self.line.text, self.line.day)], self.vocabulary)

    def held(self, words: set[str]) -> set[str]:
        return {word for word in words if word in self.holders}

    def best(self, words: set[str]) -> "Sentence | None":
        """The sentence that has most of the words."""
        found = (s for word in sorted(words) for s in self.holders.get(word, [])[:_MOST_HOLDERS])
        return max(found, key=lambda sentence: len(sentence.words & words), default=None)


@dataclass(eq=False)
class Sentence:
    message: Message
    text: str
    words: set[str]

    @property
    def line(self) -> Line:
        return self.message.line

    @property
    def asks(self) -> bool:
        return is_question(self.text)

    def is_mostly(self, words: set[str]) -> bool:
        """Whether `words` make up most of one of its clauses."""
        clauses = (weighty(gist(c)) for c in re.split(r"[,;:，、]| and ", self.text[:1000]))
        return any(2 * len(clause & words) > len(clause) for clause in clauses)


@dataclass
class Trace:
    """Where a note's words are to be found."""

    words: set[str]
    users: list[Message]  # the user's messages nearby
    user: Sentence | None = None  # the best match among them
    own: set[str] = field(default_factory=set)  # the note's words in that message
    others: list[Sentence] = field(default_factory=list)  # from replies and tools, the best first
    near_tool: bool = False

    def lent_by(self, sentence: Sentence) -> set[str]:
        """The note's words that `sentence` has, and no message of the user's."""
        shared = sentence.words & self.words
        return shared.difference(*(user.held(shared) for user in self.users))

    def user_said(self, value: values.Value) -> bool:
        return any(value in user.said for user in self.users)


class Sources:
    """The messages that are being folded, by turn."""

    def __init__(
        self, lines: Iterable[Line], items: Iterable[Item], vocabulary: Vocabulary
    ) -> None:
        self._hearsay = []
        for item in [item for item in items if item.source][-_MOST_HEARSAY:]:
            role = "tool" if item.source.startswith("tool") else "assistant"
            speaker = item.source.removesuffix(" (assistant)")
            line = Line("", 0, role, speaker, "", unattributed(item.text))
            self._hearsay.append(Message(line, vocabulary))
        self._turns: dict[int, list[Message]] = {}
        for line in lines:
            self._turns.setdefault(line.turn, []).append(Message(line, vocabulary))

    def of(self, turns: Iterable[int]) -> list[Message]:
        return [message for turn in turns for message in self._turns.get(turn, [])]

    def hearsay(self, words: set[str]) -> list[Sentence]:
        """What the summary has from replies and tools, which the model was shown and may copy."""
        return list(filter(None, (message.best(words - {_NOT}) for message in self._hearsay)))

    def trace(self, text: str, turns: Sequence[int], since: int = 0) -> Trace:
        """What the user said before turn `since` is out of date, and does not count."""
        near = sorted({n for turn in turns for n in range(turn - _NEAR, turn + _NEAR + 1)})
        messages, words = self.of(near), gist(text)
        users = [m for m in messages if m.line.role == "user" and m.line.turn >= since]
        trace = Trace(words, users, near_tool=any(m.line.role == "tool" for m in messages))
        topic = words - {_NOT}

        def support(message: Message) -> tuple[int, bool]:
            return len(message.held(topic)), message.line.turn in turns

        if users and (best := max(reversed(users), key=support)).held(topic):
            trace.user, trace.own = best.best(topic), best.held(words)
        found = (m.best(topic) for m in messages if m.line.role != "user")
        trace.others = sorted(filter(None, found), key=lambda s: -len(s.words & words))
        return trace


def user_language(lines: Sequence[Line]) -> str:
    return language_of(" ".join(line.text[:500] for line in lines if line.role == "user"))
