"""Plain retrieval, with the whole budget given to it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from langchain_core.messages import BaseMessage

from longthread.memory.recall.index import Index, Vectors
from longthread.memory.recall.pieces import pieces
from longthread.memory.text.messages import to_lines
from longthread.memory.text.tokens import count_text
from longthread.memory.text.words import terms
from longthread.models.embeddings import embedder

_embedded: dict[str, Vectors] = {}


def embed(texts: Sequence[str]) -> Vectors:
    """Each text is embedded once, however many systems search it."""
    if new := [text for text in dict.fromkeys(texts) if text not in _embedded]:
        vectors = embedder()(new)
        assert vectors is not None, "the benchmarks need the embedding model"
        _embedded.update(zip(new, vectors, strict=True))
    return np.array([_embedded[text] for text in texts])


class Search:
    """The same pieces, embeddings and BM25 as ours. Hybrid search fuses by reciprocal rank."""

    def __init__(self, messages: list[BaseMessage]) -> None:
        self.lines = pieces(to_lines(messages, 0))
        self.texts = [f"{line.day} {line.speaker}: {line.text}" for line in self.lines]
        self.sizes = [count_text(text) + 1 for text in self.texts]
        self.vectors = Index.of(self.lines, embed)
        self.words = Index.of([replace(x, text=f"{x.speaker} {x.text}") for x in self.lines])

    def rankings(self, question: str) -> dict[str, list[int]]:
        cosines = self.vectors.similarities(embed([question])[0])[0]
        keywords = self.words.keyword_scores(sorted(set(terms(question))))[0].sum(axis=0)
        fused = sum(1 / (60 + np.argsort(np.argsort(-score))) for score in (cosines, keywords))
        nearest, hybrid = np.argsort(-cosines), np.argsort(-fused)[:500].tolist()
        around = (at + by for at in hybrid for by in (0, 1, -1) if 0 <= at + by < len(self.lines))
        return {
            "vector search": nearest[:500].tolist(),
            "hybrid search": hybrid,
            "hybrid with neighbours": list(dict.fromkeys(around)),
            "user lines only": nearest[self.vectors.features["side"][nearest] == 0][:500].tolist(),
        }

    def retrieve(self, ranking: list[int], budget: int) -> str:
        """Pieces that follow each other in a message are joined again."""
        chosen = set()
        for at in ranking:
            if self.sizes[at] <= budget:
                budget -= self.sizes[at]
                chosen.add(at)
        return "".join(
            self.lines[at].text
            if self.lines[at].part and at - 1 in chosen
            else f"\n{self.texts[at]}"
            for at in sorted(chosen)
        )
