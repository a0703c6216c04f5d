"""One ranker for every conversation: a weighted sum of named inputs. `bench fit` sets the weights.

Lines compete with each other, and with the chance that the message needs none, in a softmax.
"""

import json
import re
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from longthread.memory.recall.index import Index, Vectors, number
from longthread.memory.recall.inputs import inputs
from longthread.memory.recall.query import Query

# Each input's weight with embeddings, and without.
WEIGHTS: dict[str, list[float]] = json.loads((files(__package__) / "weights.json").read_bytes())
_ASKS = re.compile(r"[?？؟]|\b(?:wh(?:at|ich)|again|remind me|your|you (?:said|\w+ed))\b", re.I)
_PLAIN_MATCH = 0.03  # of all the chances, for the best plain match if it has a rare word
_LEAST_NEED = 0.002  # so that any message gets a line that is clearly its likeliest


@dataclass(frozen=True)
class Ranking:
    chances: Vectors  # for each line, that it is the one needed if any is
    need: float = 1  # how much the message needs any, from 0 to 1


def rank(index: Index, query: Query, most_replies: int | None = None) -> Ranking:
    score = np.zeros(len(index.lines), np.float32)
    by_keyword = query.vector is None or not index.sums.size
    for name, values in (found := inputs(index, query)).items():
        score += np.float32(WEIGHTS[name][by_keyword]) * np.asarray(values, np.float32)
    top = float(score.max())
    odds = np.exp(score - top) * (index.features["terms"] > 0)
    # Long replies and results are seldom what is needed, but must not hide a word said only there.
    odds += (found["rare_words"] & (found["match_rank"] == 0)) * _PLAIN_MATCH * odds.sum()
    whole = max(float(odds.sum()), 1e-9)
    any_line = whole / (whole + np.exp(min(-top, 50)))
    if most_replies is not None:
        replies = np.flatnonzero(index.features["speaker"] == number("assistant"))
        most_replies *= bool(_ASKS.search(query.text))  # a statement has no need of them
        odds[replies[np.argsort(-odds[replies])[most_replies:]]] = 0
    return Ranking(odds / np.float32(whole), max(any_line, _LEAST_NEED))
