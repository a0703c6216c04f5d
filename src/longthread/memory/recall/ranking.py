"""Picks the earlier lines that a message needs, and no more of them than it is likely to use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from longthread.memory.prompt import DAY_FRAME, RECALL_FRAME, YEAR_FRAME
from longthread.memory.recall.index import Index, Vectors, key
from longthread.memory.text import dates
from longthread.memory.text.messages import Line
from longthread.memory.text.words import sentences, terms

_ASKS = re.compile(
    r"[?？؟]|[吗呢]|什么|哪|多少|\b(?:remind|remember|recall|earlier|mentioned|told you)\b"
    r"|^\W*(?:(?:and|so|please)\W+)?(?:wh(?:at|en|ere|ich|o|y)\b(?! an? )|how|did|tell|list|show"
    r"|give|find|repeat|summari[sz]e|can you|could you|do you)\b",
    re.IGNORECASE,
)
_WHEN = re.compile(r"\b(?:when|how long|what (?:date|day|time|year|month))\b", re.IGNORECASE)
_POINTS_BACK = re.compile(
    r"^\W*(?:and|what about|how about)\b|\b(?:it|that|those|them|one|there|else|he|she)\b",
    re.IGNORECASE,
)
_MOST_TERMS = 24
_STATEMENT_SHARE = 0.05  # of the room, for a message that asks nothing
_RELATED = 0.25  # the cosine below which two texts have nothing to do with each other


@dataclass(frozen=True)
class Query:
    text: str
    weights: dict[str, float]
    share: float  # how much of the room the message has earned


def to_query(message: str, recent: Sequence[str]) -> Query | None:
    """What to look for, or None for small talk. `recent` holds the messages just before."""
    message = message if len(message) <= 2000 else f"{message[:1000]}\n{message[-1000:]}"
    asking = " ".join(sentence for sentence in sentences(message) if _ASKS.search(sentence))
    said, asked = terms(message), terms(asking)
    follows = bool(asking and len(said) <= 2 and _POINTS_BACK.search(message) and recent)
    if not said and not follows:
        return None
    weights = dict.fromkeys(asked, 1.0)
    context = " ".join(text[:300] for text in recent[-2:]) if follows else ""
    for word in [*said, *terms(context)]:
        weights.setdefault(word, 0.5)
    share = (len(asked) / len(said)) ** 2 if said else 1
    weights = dict(list(weights.items())[:_MOST_TERMS])
    return Query(f"{context} {message}".strip(), weights, max(share, _STATEMENT_SHARE))


def _shift(scores: Vectors, by: int) -> Vectors:
    """The score of the line `by` places earlier."""
    moved = np.roll(scores, by, axis=-1)
    moved[..., slice(None, by) if by > 0 else slice(by, None)] = 0
    return moved


def _scaled(scores: Vectors, top: float) -> Vectors:
    return scores * np.float32(top / max(float(scores.max()), 1e-6))


def rank(index: Index, query: Query, vector: Vectors | None, today: date) -> Vectors:
    """A score for each line, in about standard deviations. Zero means no sign of relevance."""
    features = index.features
    names = {name: set(terms(name)) for name in index.speakers if not name.startswith("tool")}
    named = [name for name, words in names.items() if words & query.weights.keys()]
    words = [word for word in query.weights if not any(word in names[name] for name in named)]
    words = words or list(query.weights)
    weights = np.array([query.weights[word] for word in words], np.float32)
    by_word = index.keyword_scores(words) * weights[:, None]
    own = _scaled(by_word.sum(axis=0), 4)

    if vector is not None:
        cosines = index.similarities(vector)
        known = cosines[~np.isnan(cosines)]
        if len(known) and (own.any() or known.max() >= _RELATED):
            # A few lines say little about what is typical, so lean on the usual figures.
            mean, spread = (known.mean(), known.std()) if len(known) > 50 else (0.15, 0.12)
            own += np.nan_to_num((cosines - mean) / max(spread, 0.01))

    # An answer follows its question, and a subject runs on for a few lines, or a day.
    good = np.maximum(own, 0)
    scores = own + _shift(good * (0.3 + 0.3 * features["asks"]).astype(np.float32), 1)
    scores += 0.2 * _shift(good, -1) + 0.1 * (_shift(good, 2) + _shift(good, -2))
    nearby = by_word
    for by in (-2, -1, 1, 2):
        nearby = np.maximum(nearby, _shift(by_word, by))
    scores += _scaled(nearby.sum(axis=0), 2)
    day = features["day"].astype(np.int64)
    starts = np.flatnonzero(np.diff(day, prepend=-1))
    sizes = np.diff(starts, append=len(day))
    if len(starts) > 1:
        scores += 0.5 * np.repeat(np.maximum.reduceat(good, starts), sizes)

    if day.any():
        first = date.fromordinal(int(day[day > 0].min()))
        for start, end in dates.periods(query.text, first, today):
            # People tell of a day afterwards more often than before.
            late = np.maximum(day[starts] - end.toordinal(), 0) / 7
            early = np.maximum(start.toordinal() - day[starts], 0) / 2
            scores += np.repeat(6 * 0.5 ** np.minimum(late + early, 30), sizes)

    relevant = scores > 0.5
    if len(named) == 1:
        scores += 2 * (features["speaker"] == key(named[0]))
    if _WHEN.search(query.text):
        scores += 2 * features["tells_time"]
    scores += 0.5 * np.log1p(features["terms"].astype(np.float32))
    ranked: Vectors = scores * relevant
    return ranked


def pack(index: Index, scores: Vectors, room: int) -> list[Line]:
    """The best lines that fit in `room` tokens, in the order that they were said."""
    most = min(len(scores), room // 10 + 1)
    best = np.argpartition(-scores, most - 1)[:most]
    room -= RECALL_FRAME
    chosen, days, texts = [], {""}, set()
    for at in sorted(best[scores[best] > 0].tolist(), key=lambda at: (-scores[at], -at)):
        line = index.lines[at]
        cost = int(index.features["tokens"][at]) + DAY_FRAME * (line.day not in days)
        cost += YEAR_FRAME * (line.day[:4] not in days)
        if cost <= room and (line.text, line.day) not in texts:
            room -= cost
            chosen.append(at)
            days |= {line.day, line.day[:4]}
            texts.add((line.text, line.day))
    return [index.lines[at] for at in sorted(chosen)]


def _is_about(index: Index, scores: Vectors, query: Query) -> bool:
    """Whether the best line shares a good part of the message's words, and not just its mood."""
    shared = query.weights.keys() & terms(index.lines[scores.argmax()].text)
    return len(shared) >= len(query.weights) / 4


def recall(
    index: Index, query: Query, vector: Vectors | None, room: int, today: date
) -> list[Line]:
    if not index.lines or room <= RECALL_FRAME:
        return []
    scores = rank(index, query, vector, today)
    if query.share == _STATEMENT_SHARE and not _is_about(index, scores, query):
        return []
    # Whatever the message, its one best line is worth its place.
    best = int(index.features["tokens"][scores.argmax()]) + RECALL_FRAME + DAY_FRAME + YEAR_FRAME
    return pack(index, scores, min(room, max(best, int(room * query.share))))
