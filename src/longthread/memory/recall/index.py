"""A search index over lines, by keyword and by meaning.

It is a few flat arrays, so that adding a chapter is a copy of memory and no re-indexing. An index
never changes: forks and concurrent runs share it safely.
"""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
from numpy.typing import NDArray

from longthread.memory.prompt import spoken
from longthread.memory.text.dates import TIME_WORDS
from longthread.memory.text.messages import Line
from longthread.memory.text.tokens import count_text, split
from longthread.memory.text.words import terms

Vectors = NDArray[np.float32]

WHOLE_TOKENS = 160  # a longer message is searched in pieces
PIECE_TOKENS = 100
_BLOCK_ROWS = 1024

FEATURES = np.dtype(
    [
        ("terms", "<u2"),
        ("tokens", "<u2"),
        ("day", "<u4"),
        ("speaker", "<u4"),
        ("asks", "?"),
        ("tells_time", "?"),
    ]
)


def key(word: str) -> int:
    """A number for a term, the same in every process."""
    return zlib.crc32(word.encode())


def pieces(lines: Iterable[Line]) -> list[Line]:
    """What was said, with long ones cut up."""
    return [
        replace(line, text=text)
        for line in lines
        for text in (
            [line.text] if count_text(line.text) <= WHOLE_TOKENS else split(line.text, PIECE_TOKENS)
        )
        if text.strip() and line.role != "system"
    ]


@dataclass(frozen=True)
class Index:
    lines: list[Line]
    features: NDArray[np.void]  # one row for each line
    keys: NDArray[np.uint32]  # the terms of every line, end to end
    blocks: list[Vectors]  # one row for each line; of width 0 where there is no embedding
    speakers: frozenset[str]

    @classmethod
    def of(cls, lines: list[Line], vectors: Vectors | None) -> "Index":
        found = [terms(line.text) for line in lines]
        features = [
            (
                len(words),
                count_text(spoken(line) + "\n"),
                date.fromisoformat(line.day).toordinal() if line.day else 0,
                key(line.speaker),
                "?" in line.text or "？" in line.text,
                bool(TIME_WORDS.search(line.text)),
            )
            for line, words in zip(lines, found, strict=True)
        ]
        return cls(
            lines,
            np.array(features, FEATURES),
            np.array([key(word) for words in found for word in words], np.uint32),
            [np.zeros((len(lines), 0), np.float32) if vectors is None else vectors],
            frozenset(line.speaker for line in lines),
        )

    @classmethod
    def join(cls, parts: Sequence["Index"]) -> "Index":
        parts = [part for part in parts if part.lines] or [cls.of([], None)]
        if len(parts) == 1:
            return parts[0]
        runs: list[list[Vectors]] = []
        rows = _BLOCK_ROWS
        for block in (block for part in parts for block in part.blocks):
            if rows >= _BLOCK_ROWS or block.shape[1] != runs[-1][0].shape[1]:
                runs.append([])
                rows = 0
            runs[-1].append(block)
            rows += len(block)
        lines: list[Line] = []
        for part in parts:
            lines += part.lines
        return cls(
            lines,
            np.frombuffer(b"".join(part.features.tobytes() for part in parts), FEATURES),
            np.concatenate([part.keys for part in parts]),
            [run[0] if len(run) == 1 else np.concatenate(run) for run in runs],
            frozenset().union(*(part.speakers for part in parts)),
        )

    def keyword_scores(self, words: Sequence[str]) -> Vectors:
        """BM25, with one row for each of the words that occurs."""
        lengths = self.features["terms"].astype(np.int64)
        ends, average = np.cumsum(lengths), max(float(lengths.mean()), 1)
        rows = np.zeros((len(words), len(self.lines)), np.float32)
        for row, word in zip(rows, words, strict=True):
            hits = np.searchsorted(ends, np.flatnonzero(self.keys == key(word)), side="right")
            at, count = np.unique(hits, return_counts=True)
            rarity = np.log(1 + (len(self.lines) - len(at) + 0.5) / (len(at) + 0.5))
            row[at] = rarity * 2.2 * count / (count + 0.6 + 0.6 * lengths[at] / average)
        return rows

    def similarities(self, query: Vectors) -> Vectors:
        """Each line's cosine with the query, or NaN where the line has no embedding."""
        return np.concatenate(
            [
                block @ query if block.shape[1] else np.full(len(block), np.nan, np.float32)
                for block in self.blocks
            ]
        )
