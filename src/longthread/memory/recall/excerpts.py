"""Where a text must be cut to fit a prompt, keeps what bears on the request."""

from collections.abc import Sequence

import numpy as np

from longthread.memory.recall.index import Embed, Index
from longthread.memory.recall.pieces import cut
from longthread.memory.summary.condensing import Relevance
from longthread.memory.text.messages import Line
from longthread.memory.text.tokens import OMITTED, count_text, excerpt
from longthread.memory.text.words import terms

_MOST_EMBEDDED = 96  # more would hold up the reply, so the rest go by keyword


def relevance_to(request: str, embed: Embed | None) -> Relevance:
    """Scores texts by the words and the meaning that they share with the request."""

    def scores(texts: Sequence[str]) -> list[float]:
        index = Index.of([Line(str(n), 0, "", "", "", text) for n, text in enumerate(texts)])
        words = list(dict.fromkeys(terms(request[:2000])))[:32]
        found = index.keyword_scores(words)[0].sum(axis=0)
        found /= 2 * max(float(found.max()), 1)
        best = np.argsort(-found, kind="stable")[:_MOST_EMBEDDED]
        if embed and (vectors := embed([request[:600], *(texts[n] for n in best)])) is not None:
            found[best] += np.maximum(vectors[1:] @ vectors[0], 0)
        return list(found.tolist())

    return lambda texts: scores(texts) if texts else []


def focus(text: str, budget: int, relevance: Relevance | None) -> str:
    """`text` if it fits. Else its start, its end and its most relevant parts, with marks."""
    if relevance is None or budget < 80 or count_text(text) <= budget:
        return excerpt(text, budget)
    parts = [part for _, part in cut(text, min(80, budget // 6))]
    order = np.argsort(-np.array(relevance(parts)), kind="stable").tolist()
    gap, kept, last = count_text(OMITTED), set[int](), len(parts) - 1
    left = budget - gap
    for n in dict.fromkeys([order[0], 0, last, *order]):
        cost = count_text(parts[n]) + gap * (1 - len(kept & {n - 1, n + 1}) - (n in (0, last)))
        if cost <= left:
            left -= cost
            kept.add(n)
    shown = (
        part if n in kept else OMITTED * (n == 0 or n - 1 in kept) for n, part in enumerate(parts)
    )
    return excerpt("".join(shown) if kept else text, budget)
