"""One ranker for every conversation: a weighted sum of named inputs. `bench fit` sets the weights.

Lines compete with each other, and with the chance that the message needs none, in a softmax.
"""

import json
from importlib.resources import files

import numpy as np

from longthread.memory.recall.index import Index, Vectors
from longthread.memory.recall.inputs import inputs
from longthread.memory.recall.query import Query

# Each input's weight for a line that has an embedding, and for one that has none.
WEIGHTS: dict[str, list[float]] = json.loads((files(__package__) / "weights.json").read_bytes())
_PLAIN_MATCH = 0.03  # of all the chances, for the best plain match if it has a rare word


def chances(index: Index, query: Query) -> Vectors:
    """For each line, the chance that it is the one that the message needs."""
    scores = np.zeros((2, len(index.lines)), np.float32)
    for name, values in (found := inputs(index, query)).items():
        scores += np.array(WEIGHTS[name], np.float32)[:, None] * np.asarray(values, np.float32)
    score = np.where(index.embedded & (query.vector is not None), scores[0], scores[1])
    top = max(float(score.max()), 0)
    odds = np.exp(score - top) * (index.features["terms"] > 0)
    # Long replies and results are seldom what is needed, but must not hide a word said only there.
    plain = found["rare_words"] & (found["match_rank"] == 0)
    odds += plain * _PLAIN_MATCH * odds.sum()
    return np.asarray(odds / (odds.sum() + np.exp(-top)), np.float32)
