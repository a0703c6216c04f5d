"""What a message is looked up by."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np

from longthread.memory.recall.index import Embed, Vectors
from longthread.memory.text.words import terms

_MOST_TERMS = 32
_FEW_TERMS = 2
_PLEASANTRIES = ("Thank you!", "Hello, how are you?", "Good morning!", "OK, great.", "Goodbye.")
_ALIKE = 0.62
_SHORT = re.compile("[a-z\u0370-\u04ff]{1,3}")


@dataclass(frozen=True)
class Query:
    text: str
    weights: dict[str, float]  # of its terms, in order
    vector: Vectors | None
    today: date
    continues: Callable[[], float] = float  # how like the exchange before it the message is


def _ends(text: str, size: int) -> str:
    """A request stands before what is pasted with it, or after."""
    return text if len(text) <= 2 * size else f"{text[:size]}\n{text[-size:]}"


def _likeness(vector: Vectors | None, recent: Sequence[str], embed: Embed) -> float:
    before = embed([text[:500] for text in recent]) if recent else None
    return 0 if before is None or vector is None else float((before @ vector).max())


def to_query(message: str, recent: Sequence[str], embed: Embed, today: date) -> Query | None:
    """None for small talk. `recent` holds the messages just before."""
    message = _ends(message, 1000)
    words, vectors = list(dict.fromkeys(terms(message))), embed([_ends(message, 300)])
    if len(words) > _MOST_TERMS:
        words = words[: _MOST_TERMS // 2] + words[-_MOST_TERMS // 2 :]
    # English filler is gone by now. In other languages, the shortest words stand in for it.
    foreign = len(terms(message)) > 0.8 * len(message.split())
    weights = {word: 0.2 if foreign and _SHORT.fullmatch(word) else 1.0 for word in words}
    vector = None if vectors is None else vectors[0]
    if len(words) > _FEW_TERMS:
        return Query(message, weights, vector, today, partial(_likeness, vector, recent, embed))
    usual = embed(_PLEASANTRIES)
    if not words if vector is None or usual is None else (usual @ vector).max() > _ALIKE:
        return None
    # So short a message may lean on the exchange before it.
    context = " ".join(text[:300] for text in recent)
    for word in terms(context)[:8]:
        weights.setdefault(word, 0.3)
    if vector is not None and context and (theirs := embed([context])) is not None:
        vector = vector + 0.4 * theirs[0]
        vector /= np.linalg.norm(vector)
    return Query(message, weights, vector, today)


def for_search(text: str, embed: Embed, today: date) -> Query:
    """What is searched for on purpose is never small talk."""
    vectors, words = embed([_ends(text, 300)]), terms(_ends(text, 1000))
    weights = dict.fromkeys(words[:_MOST_TERMS], 1.0)
    plain = Query(text, weights, None if vectors is None else vectors[0], today)
    return to_query(text, [], embed, today) or plain
