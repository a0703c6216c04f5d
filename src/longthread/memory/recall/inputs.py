"""What the ranker knows of each line, by name. Their weights are in weights.json."""

import re
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from longthread.memory.recall.index import SIDES, Index, number
from longthread.memory.recall.query import Query
from longthread.memory.text import dates
from longthread.memory.text.words import terms

Column = NDArray[Any]

# English cues. They add to a score, and nothing depends on them.
_WHEN = re.compile(r"\b(?:when|how long|what (?:date|day|time|year|month))\b", re.IGNORECASE)
_YOU_SAID = re.compile(
    r"\b(?:(?:did|have) you|you (?:\w+ed|said|told|gave|wrote|sent|made|were|had)|your)\b",
    re.IGNORECASE,
)


def _shift(scores: Column, by: int) -> Column:
    """The score that stands `by` places earlier."""
    moved = np.roll(scores, by, axis=-1)
    moved[..., slice(None, by) if by > 0 else slice(by, None)] = 0
    return moved


def _scaled(scores: Column) -> Column:
    return scores / max(float(scores.max(initial=0)), 1e-6)


def _standard(cosines: Column) -> Column:
    """In standard deviations. A few lines say little of what is typical, so usual figures help."""
    known, usual = cosines[~np.isnan(cosines)], 20
    mean = (known.sum() + usual * 0.15) / (len(known) + usual)
    variance = (((known - mean) ** 2).sum() + usual * 0.12**2) / (len(known) + usual)
    return np.asarray(np.nan_to_num((cosines - mean) / np.sqrt(variance)))


def _rank(scores: Column, most: int = 200) -> Column:
    """The logarithm of each score's place. Past `most`, and without a match, all are last."""
    places = np.full(len(scores), np.log(most), np.float32)
    best = np.argpartition(-scores, min(most, len(scores)) - 1)[:most]
    best = best[np.argsort(-scores[best], kind="stable")]
    best = best[scores[best] > 0]
    places[best] = np.log(np.arange(1, len(best) + 1))
    return places


def _near_dates(query: Query, day: Column) -> Column:
    near = np.zeros(len(day), np.float32)
    if day.any():
        first = date.fromordinal(int(day[day > 0].min()))
        for start, end in dates.periods(query.text, first, query.today):
            # People tell of a day afterwards more often than before.
            late = np.maximum(day - end.toordinal(), 0) / 7
            early = np.maximum(start.toordinal() - day, 0) / 2
            near = np.maximum(near, 0.5 ** np.minimum(late + early, 30))
    return near


def _match(meaning: Column, keywords: Column) -> Column:
    return np.asarray(np.maximum(meaning, 0) + 4 * _scaled(keywords))


def _wordiness(features: Column) -> Column:
    """For each side: 0 if its messages are about as long as the user's, and 1 if far longer."""
    tokens = np.bincount(features["side"], features["tokens"], len(SIDES))
    messages = np.bincount(features["side"], features["opens"], len(SIDES))
    lengths = (tokens + 30) / (messages + 1)
    return np.asarray((np.log(lengths / lengths[0] / 1.5) / np.log(5)).clip(0, 1), np.float32)


def _widen(scores: Column, runs: Column, count: int) -> Column:
    """A score for each run of lines, given to each of its lines."""
    return np.repeat(scores, np.diff(runs, append=count))


def inputs(index: Index, query: Query) -> dict[str, Column]:
    """Each input is a number for every line, or one number that holds for all of them."""
    features, count = index.features, len(index.lines)
    wordiness = _wordiness(features)
    wordy, lopsided = wordiness[features["side"]], wordiness.max()
    names = {name: set(terms(name)) for name in index.speakers if not name.startswith("tool")}
    named = [name for name, words in names.items() if words & query.weights.keys()]
    words = [word for word in query.weights if not any(word in names[name] for name in named)]
    words = words or list(query.weights)
    weights = np.array([query.weights[word] for word in words], np.float32)
    by_word, rarities, phrases = index.keyword_scores(words)
    by_word *= weights[:, None]
    keywords, (cosine, own_cosine) = by_word.sum(axis=0), index.similarities(query.vector)
    match = _match(_standard(cosine), keywords)
    coverage = (rarities * weights) @ (by_word > 0) / max(float(rarities @ weights), 1e-6)
    first = np.zeros(count, np.float32)  # a thing is told in full when it first comes up
    for row, rarity in zip(by_word, rarities, strict=True):
        at = np.flatnonzero(row * (wordy < 0.5))
        first[at] += rarity / np.arange(1, len(at) + 1)

    # Each side is ranked by itself, or long replies would bury the little that the user said.
    meaning, own, own_rank, unmet = np.zeros((4, count), np.float32)
    for side in range(len(SIDES)):
        if len(at := np.flatnonzero(features["side"] == side)):
            guessed = 3 * _scaled(keywords[at]) * np.isnan(own_cosine[at])  # without an embedding
            meaning[at] = _standard(own_cosine[at]) + guessed
            own[at] = _match(meaning[at], keywords[at])
            own_rank[at] = _rank(own[at])
            lacking = ~by_word[:, at[own_rank[at] < np.log(2.5)]].any(axis=1)
            unmet[at] = by_word[lacking].sum(axis=0)[at] / max(float(keywords[at].max()), 1e-6)

    # An answer follows its question, and a subject runs on for a few messages, or a day.
    messages = np.union1d(np.flatnonzero(features["opens"]), [0])
    best = np.maximum.reduceat(own, messages)
    before = _widen(_shift(best, 1), messages, count)
    in_message = np.maximum.reduceat(by_word, messages, axis=1)
    around = np.max([_shift(in_message, by) for by in (-2, -1, 1, 2)], axis=0)
    nearby = _widen(_scaled(np.maximum(in_message, around).sum(axis=0)), messages, count)
    day = features["day"].astype(np.int64)
    days = np.flatnonzero(np.diff(day, prepend=-1))

    size = np.log(np.clip(len(query.text), 60, 400) / 60)
    people = len(names.keys() - set(SIDES)) > 1
    length = np.log(features["message_tokens"].clip(20, 110) / np.float32(50))
    return {
        # How well the line matches.
        "meaning": meaning,
        "match_rank": _rank(match),
        "words_covered": coverage,
        "rare_words": (by_word[(by_word > 0).sum(axis=1) <= 3] > 0).any(axis=0),
        "words_in_order": _scaled(phrases),
        "words_that_the_best_lines_lack": unmet,
        "words_first_used": first / max(float(rarities.sum()), 1e-6),
        "date_named": _widen(_near_dates(query, day[days]), days, count),
        "speaker_named": (features["speaker"] == number(named[0])) - 0.5
        if len(named) == 1
        else np.array(0),
        "tells_time_if_asked": features["tells_time"] & bool(_WHEN.search(query.text)),
        # How well its surroundings match.
        "best_of_message": _widen(best, messages, count),
        "best_of_day": _widen(np.maximum.reduceat(own, days), days, count) - own.max(),
        "message_before": before,
        "second_message_before": _widen(_shift(best, 2), messages, count),
        "words_nearby": nearby,
        # What kind of line it is.
        "opens_message": features["opens"],
        "message_length": length,
        "asks": features["asks"],
        "has_digits": features["digits"],
        "tells_time": features["tells_time"],
        # What is different for the lines of a side that writes at length,
        "wordy": wordy,
        "wordy_match": wordy * match,
        "wordy_message_before": wordy * before,
        "wordy_opens_message": wordy * features["opens"],
        "wordy_addressed": wordy * bool(_YOU_SAID.search(query.text)),
        # and for all lines of a conversation that has such a side.
        "lopsided_rank_in_side": lopsided * own_rank,
        "lopsided_words_nearby": lopsided * nearby,
        "lopsided_message_before": lopsided * before,
        "lopsided_message_length": lopsided * length,
        "lopsided_tells_time": lopsided * features["tells_time"],
        # Whether anything is worth recalling.
        "best_cosine": np.nan_to_num(cosine).max(),
        "best_coverage": coverage.max(),
        "best_match": own.max(),
        "request_length": size,
        "request_new_words": np.array((~by_word.any(axis=1)).mean() if words else 0),
        # Between named people, most messages only carry the talk on.
        "people_length": people * size,
        "people_continuing": np.array(people and query.vector is not None and query.continues()),
        "people_none_named": np.array(people and not named),
        "lopsided": lopsided,
        "lines": np.log(count),
        "constant": np.array(1),
    }
