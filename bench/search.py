"""Plain vector and hybrid search, with the whole budget given to retrieval."""

from dataclasses import replace

import numpy as np
from langchain_core.messages import BaseMessage

from longthread.archive.indexes import embed_lines
from longthread.memory.recall.index import Index
from longthread.memory.text.messages import to_lines
from longthread.memory.text.words import terms
from longthread.models.embeddings import embedder


class Search:
    """The same embeddings and stemmed BM25 as ours, fused by reciprocal rank."""

    def __init__(self, messages: list[BaseMessage]) -> None:
        self.lines = to_lines(messages, 0)
        self.texts = [f"{line.day} {line.speaker}: {line.text}" for line in self.lines]
        named = [replace(line, text=f"{line.speaker} {line.text}") for line in self.lines]
        self.index = Index.of(named, embed_lines(self.lines))

    def ranking(self, question: str, hybrid: bool) -> list[int]:
        vectors = embedder()([question], remember=True)
        assert vectors is not None
        scores = [self.index.similarities(vectors[0])]
        if hybrid:
            scores.append(self.index.keyword_scores(sorted(set(terms(question)))).sum(axis=0))
        fused = sum(1 / (60 + np.argsort(np.argsort(-score))) for score in scores)
        return list(np.argsort(-fused))

    def retrieve(self, ranking: list[int], budget: int) -> str:
        chosen = []
        for at in ranking:
            if (budget := budget - -(-(len(self.texts[at]) + 1) // 4)) < 0:
                break
            chosen.append(at)
        return "\n".join(self.texts[at] for at in sorted(chosen))
