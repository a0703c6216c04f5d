"""A search index over lines, by keyword and by meaning.

It is a few flat arrays, so that adding a chapter is a copy of memory and no re-indexing. An index
never changes: forks and concurrent runs share it safely.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from longthread.memory.text.dates import TIME_WORDS
from longthread.memory.text.messages import Line
from longthread.memory.text.tokens import estimate
from longthread.memory.text.words import terms

Vectors = NDArray[np.float32]
Embed = Callable[[Sequence[str]], Vectors | None]

SIDES = ("user", "assistant", "tool")
_BLOCK_ROWS = 1024
_ROOT_LETTERS = 5
_CLAUSE_WORDS = 16

FEATURES = np.dtype(
    [
        ("terms", "<u4"),
        ("vectors", "<u2"),
        ("tokens", "<u2"),
        ("message_tokens", "<u4"),
        ("day", "<u4"),
        ("speaker", "<u4"),
        ("side", "u1"),
        ("opens", "?"),  # it is the first piece of its message
        ("asks", "?"),
        ("digits", "?"),
        ("tells_time", "?"),
    ]
)


def number(text: str) -> int:
    """The same in every process."""
    return zlib.crc32(text.encode())


def keys_of(words: Sequence[str]) -> NDArray[np.uint32]:
    """Two numbers for each term. The second stands for its first letters, by which inflected
    forms match in any language."""
    roots = [word[:_ROOT_LETTERS] if word.isalpha() else word for word in words]
    return np.array([[*map(zlib.crc32, map(str.encode, x))] for x in (words, roots)], np.uint32)


def _clauses(line: Line) -> list[str]:
    """Overlapping parts of a long sentence, in whose embedding a remark in passing is lost."""
    words = line.text.split()
    count = round(len(words) / _CLAUSE_WORDS)
    if count < 2 or line.block or (line.parts > 1 and line.role != "user"):
        return []
    edges = [len(words) * n // count for n in range(count + 1)]
    return [" ".join(words[max(start - 3, 0) : end + 3]) for start, end in pairwise(edges)]


@dataclass(frozen=True)
class Index:
    lines: list[Line]
    features: NDArray[np.void]  # one row for each line
    keys: NDArray[np.uint32]  # the terms of every line, end to end, and their roots
    blocks: list[Vectors]  # the vectors of every line; of width 0 where there is no embedding
    sums: Vectors  # of the vectors of each side
    speakers: frozenset[str]

    @classmethod
    def of(
        cls,
        lines: list[Line],
        embed: Embed | None = None,
        notes: Mapping[int, Sequence[str]] | None = None,
    ) -> "Index":
        """The line at each position in `notes` is also found by the words and meaning of those."""
        sizes, whole = [estimate(line.text) for line in lines], Counter[str]()
        for line, size in zip(lines, sizes, strict=True):
            whole[line.id] += size
        features, words, texts = [], [], []
        for n, line in enumerate(lines):
            noted = (notes or {}).get(n, ())
            own = terms(line.text)
            own += sorted(set(terms("\n".join(noted))).difference(own))
            said = line.text if line.speaker == "user" else f"{line.speaker}: {line.text}"
            forms = [said, *_clauses(line), *noted[:100]]
            words += own
            texts += forms
            features.append(
                (
                    len(own),
                    len(forms),
                    min(sizes[n], 0xFFFF),
                    whole[line.id],
                    date.fromisoformat(line.day).toordinal() if line.day else 0,
                    number(line.speaker),
                    SIDES.index(line.role) if line.role in SIDES else 1,
                    line.part == 0,
                    any(mark in line.text for mark in "?？؟"),
                    any(map(str.isdigit, line.text)),
                    bool(TIME_WORDS.search(line.text)),
                )
            )
        vectors = embed(texts) if embed else None
        vectors = np.zeros((len(texts), 0), np.float32) if vectors is None else vectors
        return cls.from_arrays(lines, np.array(features, FEATURES), keys_of(words), vectors)

    @classmethod
    def from_arrays(
        cls,
        lines: list[Line],
        features: NDArray[np.void],
        keys: NDArray[np.uint32],
        vectors: Vectors,
    ) -> "Index":
        sides = np.repeat(features["side"], features["vectors"])
        sums = np.eye(len(SIDES), dtype=np.float32)[:, sides] @ vectors
        return cls(lines, features, keys, [vectors], sums, frozenset(x.speaker for x in lines))

    @classmethod
    def join(cls, parts: Sequence["Index"]) -> "Index":
        parts = [part for part in parts if part.lines] or [cls.of([])]
        if len(parts) == 1:
            return parts[0]
        runs: list[list[Vectors]] = []
        rows = _BLOCK_ROWS
        for block in (block for part in parts for block in part.blocks):
            if (
                rows + len(block) > _BLOCK_ROWS
                or not runs
                or block.shape[1] != runs[-1][0].shape[1]
            ):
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
            np.concatenate([part.keys for part in parts], axis=1),
            [run[0] if len(run) == 1 else np.concatenate(run) for run in runs],
            np.sum([part.sums for part in parts if part.sums.size] or [parts[0].sums], axis=0),
            frozenset().union(*(part.speakers for part in parts)),
        )

    @cached_property
    def _ends(self) -> NDArray[np.int64]:
        return np.cumsum(self.features["terms"], dtype=np.int64)

    def _rarity(self, count: int) -> float:
        return float(np.log(1 + (len(self.lines) - count + 0.5) / (count + 0.5)))

    def keyword_scores(self, words: Sequence[str]) -> tuple[Vectors, Vectors, Vectors]:
        """BM25 with a row for each word, in which a root alone counts half; how rare each word
        is; and a score for the lines in which two of the words follow each other."""
        lengths, wanted = self.features["terms"], keys_of(words)
        average = max(float(lengths.mean()), 1)
        # One pass over all the terms leaves the few that can match.
        sieve = np.zeros(1 << 16, bool)
        sieve[wanted[1] & 0xFFFF] = True
        near = np.flatnonzero(sieve.take(self.keys[1].view("<u2")[::2]))
        keys, owners = self.keys[:, near], np.searchsorted(self._ends, near, side="right")
        rows = np.zeros((len(words), len(self.lines)), np.float32)
        rarities, phrases = np.zeros(len(words), np.float32), np.zeros(len(self.lines), np.float32)
        follows = np.zeros(len(near), bool)
        for n in range(len(words)):
            matches = keys == wanted[:, n, None]
            for hits in matches:
                at, count = np.unique(owners[hits], return_counts=True)
                rarities[n] += (rarity := self._rarity(len(at)) / 2)
                rows[n, at] += rarity * 2.2 * count / (count + 0.6 + 0.6 * lengths[at] / average)
            at = np.unique(owners[follows & matches[1]])
            phrases[at] += self._rarity(len(at))
            follows[1:] = matches[1, :-1] & (np.diff(near) == 1)
        return rows, rarities, phrases

    def similarities(self, query: Vectors | None) -> Vectors:
        """Two rows of each line's best cosine, or NaN where it has no embedding: with the query,
        and with what is left of the query without what all lines of that side have in common."""
        if query is None or not self.sums.size:
            return np.full((2, len(self.lines)), np.nan, np.float32)
        usual = self.sums / np.maximum(np.linalg.norm(self.sums, axis=1, keepdims=True), 1e-9)
        counts = self.features["vectors"]
        sides = np.repeat(self.features["side"], counts)
        # A few lines have little in common but themselves.
        sizes = np.bincount(sides, minlength=len(SIDES))
        shared = (usual @ query * sizes / (sizes + 30)).astype(np.float32)
        queries = np.vstack([query - shared[:, None] * usual, query]).T.copy()
        cosines = np.concatenate(
            [
                block @ queries
                if block.shape[1]
                else np.full((len(block), len(SIDES) + 1), np.nan, np.float32)
                for block in self.blocks
            ]
        )
        both = [cosines[:, -1], cosines[np.arange(len(sides)), sides]]
        return np.maximum.reduceat(both, np.cumsum(counts, dtype=np.int64) - counts, axis=1)
