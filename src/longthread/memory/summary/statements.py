"""For a weak model, the notes are sentences that were said. It only chooses them, and sorts them.

Left to write notes, it invents, translates, retells each question and misses corrections.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from longthread.memory.summary.answers import Answer, in_full
from longthread.memory.summary.cues import (
    asks_to_forget,
    names_a_need,
    says_yes_or_no,
    sounds_lasting,
)
from longthread.memory.summary.notes import Note
from longthread.memory.summary.quoting import quotation
from longthread.memory.text import dates, values
from longthread.memory.text.messages import Line
from longthread.memory.text.words import is_question, overlap, sentences, terms

_UNMARKED_QUESTION = re.compile(
    r"(?:(?:what|how|why|where|which|who)(?:'?s)?|is|are|does"
    r"|(?:do|can|should|will|would) (?:i|we))\b[^.!]*",
    re.IGNORECASE,
)
_REQUEST = re.compile(r"\b(?:can|could|would|will) (?:you|u)\b", re.IGNORECASE)
_LONG_QUESTION = 10  # terms, by which it tells more than it asks
_COPIED = 0.5


def _tells(sentence: str) -> bool:
    """Whether a person's sentence is more than small talk or a passing question."""
    if not (is_question(sentence) or _UNMARKED_QUESTION.fullmatch(sentence)):
        lone_word = len(sentence.split()) == len(terms(sentence)) == 1
        return bool(terms(sentence) and not lone_word) or bool(re.search(r"\d", sentence))
    asks_for = _REQUEST.search(sentence) or asks_to_forget(sentence) or sounds_lasting(sentence)
    return (
        bool(asks_for or re.search(r"\d", sentence) or values.references(sentence))
        or len(terms(sentence)) >= _LONG_QUESTION
    )


def _figures(text: str) -> set[str]:
    amounts = (value.key for value in values.find(text) if value.kind == "amount")
    return {*values.references(text), *amounts}


def worth_noting(lines: Sequence[Line]) -> Iterator[Line]:
    """Each line with a sentence to a row. An answer has its question before it.

    Of a bot's reply, only the ids and amounts that it is the first to give are left.
    """
    given = set[str]()
    for line in lines:
        kept = []
        for n, sentence in enumerate(sentences(line.text)):
            figures = _figures(sentence)
            if line.speaker == "assistant" or line.role == "tool":
                kept += [sentence] * bool(line.role == "tool" or figures - given)
            elif n == 0 and isinstance(line, Answer):
                kept.append(in_full(line.question.text, sentence))
            elif _tells(sentence):
                kept.append(sentence)
            given |= figures
        if kept:
            yield replace(line, text="\n".join(kept))


def _kind(note: Note, text: str, line: Line) -> str:
    if line.role == "user" and names_a_need(text):
        return "standing"
    # It files a request as if it had been carried out, or as if it held for good.
    unmatched = note.kind == "task_done" and not note.replaces
    asked = in_full(line.question.text, "") if isinstance(line, Answer) else ""
    passing = dates.TIME_WORDS.search(text) or (asked and says_yes_or_no(text.removeprefix(asked)))
    once = note.kind == "standing" and passing and not sounds_lasting(text)
    return "fact" if unmatched or once else note.kind


def chosen(
    written: Sequence[Note], lines: Sequence[Line], summary: str, most: int
) -> list[tuple[Note, Line]]:
    """The sentences that the model copied, and the user's others while there is room."""
    said = [(text, line) for line in lines for text in line.text.splitlines() if text.strip()]
    copied: dict[int, Note] = {}
    for note in (note for note in written if note.kind != "forget" and said):
        likeness = [overlap(note.text, text) for text, _ in said]
        if max(likeness) >= _COPIED:
            copied.setdefault(likeness.index(max(likeness)), note)
    others = [n for n, (_, line) in enumerate(said) if n not in copied and line.role == "user"]
    others.sort(key=lambda n: (not sounds_lasting(said[n][0]), not values.find(said[n][0])))
    found, noted = [], _figures(summary)
    for n in sorted([*copied, *others[: max(most - len(copied), 0)]]):
        (text, line), note = said[n], copied.get(n) or Note(text="", kind="fact")
        if line.speaker != "assistant" or _figures(text) - noted:
            quoted = quotation(text, line, note.text)["text"]
            kind = _kind(note, text, line)
            found.append((Note(text=quoted, kind=kind, replaces=note.replaces), line))
    return found
