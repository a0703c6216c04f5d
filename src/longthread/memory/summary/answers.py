"""Joins a user's answer to its question: "Yes" and "Peanuts" mean nothing alone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from longthread.memory.summary.cues import says_yes_or_no
from longthread.memory.text.messages import Line
from longthread.memory.text.words import is_question, sentences, terms

_SHORT = 3  # terms
_CLOSING = 3  # sentences of a reply, since a reason or a courtesy may follow its question
_QUESTION_CHARACTERS = 240  # so that a quotation has room for the answer


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer(Line):
    """A user's message whose first sentence rests on `question`, the end of the reply before it."""

    question: Line


def _question(reply: Line) -> str:
    """All that it ends by asking, for nothing tells which of two questions was answered."""
    closing = sentences(reply.text[-1000:].replace("**", ""))[-_CLOSING:]
    asked = [sentence for sentence in closing if is_question(sentence)]
    while len(" ".join(asked)) > _QUESTION_CHARACTERS:
        del asked[0]
    return " ".join(asked)


def _is_answer(text: str) -> bool:
    first = next(iter(sentences(text[:1000])), "")
    return not is_question(first) and (says_yes_or_no(first) or 0 < len(terms(first)) <= _SHORT)


def with_questions(lines: Sequence[Line], before: Line | None = None) -> list[Line]:
    """The same lines, each answer as an `Answer`. `before` is the line that precedes them."""
    joined = []
    for reply, line in zip([before, *lines], lines, strict=False):
        follows = reply and reply.role == "assistant" and line.role == "user"
        if reply and follows and _is_answer(line.text) and (asked := _question(reply)):
            line = Answer(**asdict(line), question=replace(reply, text=asked))
        joined.append(line)
    return joined


def in_full(question: str, answer: str) -> str:
    return f"({question}) {answer}"
