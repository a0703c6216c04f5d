"""A thread in a few kilobytes, by which thousands are narrowed to the few worth reading."""

import threading
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from cachetools import TTLCache
from langgraph.store.base import BaseStore
from numpy.typing import NDArray

from longthread.archive import sharing, threads
from longthread.archive.chapters import Archive
from longthread.archive.indexes import folded_in, pack_vectors, unpack_vectors
from longthread.memory.recall.corrections import Correction, by_person
from longthread.memory.recall.index import Index, Vectors, keys_of
from longthread.memory.recall.pieces import pieces
from longthread.memory.recall.query import Query
from longthread.memory.summary.hiding import Subject, requests
from longthread.memory.summary.standing import Note, key_of
from longthread.memory.text.messages import Line
from longthread.memory.text.secrets import mask
from longthread.models.embeddings import embed_again, embedder

_RULES = 1  # raise when pieces or terms change
_MOST_VECTORS = 64
_CACHED_LINES = 100_000


@dataclass(frozen=True)
class Sketch:
    entry: Mapping[str, Any]  # in the list of threads
    roots: NDArray[np.uint32]  # of all its terms, sorted
    vectors: Vectors
    size: int  # in lines
    notes: list[Note]
    forgotten: list[Subject]
    retired: dict[str, str]

    @property
    def id(self) -> str:
        return str(self.entry["thread_id"])


@dataclass(frozen=True)
class Whole:
    """All of a thread's lines, folded or not, each marked as that thread's."""

    index: Index
    summary: str
    corrections: list[Correction]


def _whole(archive: Archive, latest: sharing.Latest, embed: Callable[..., Any]) -> Whole:
    folded = folded_in(replace(archive, scope=latest["scope"]), latest["chapter"])
    recent = Index.of(pieces(Line(*fields) for fields in latest["lines"]), embed)
    index, head = Index.join([folded.index, recent]), archive.head(latest["chapter"])
    name, summary = archive.thread_id, latest["summary"]
    lines = [replace(line, id=f"{name}/{line.id}", thread=name) for line in index.lines]
    edits = by_person(head["summary_after"], summary, head["end"]["turns"]) if head else []
    return Whole(replace(index, lines=lines), summary, [*folded.corrections, *edits])


def _pooled(index: Index) -> Vectors:
    """A vector for each line of the user's, and for each other message. In a long thread,
    neighbours share one."""
    if not index.lines or not all(block.shape[1] for block in index.blocks):
        return np.zeros((0, 0), np.float32)
    counts = index.features["vectors"].astype(np.int64)
    rows = np.concatenate(index.blocks)[np.cumsum(counts) - counts]
    starts = np.flatnonzero(index.features["opens"] | (index.features["side"] == 0))
    return np.add.reduceat(rows, starts[:: -(-len(starts) // _MOST_VECTORS)])


def _draw(archive: Archive, entry: Mapping[str, Any]) -> dict[str, Any]:
    latest, made = sharing.latest(archive), list[Vectors]()

    def embed(texts: Sequence[str]) -> Vectors | None:
        # A thread in use is drawn again and again, with few new lines.
        vectors = embed_again(texts) if len(texts) <= 50 else embedder()(texts)
        made.extend([] if vectors is None else [vectors])
        return vectors

    index, summary = _whole(archive, latest, embed).index, latest["summary"]
    vectors = _pooled(index)

    def dated(items: Sequence[Any]) -> list[list[str]]:
        said = [(mask(item.text), key_of(item.text)) for item in items]
        return [[text, key, latest["noted"].get(key, entry["updated_at"])] for text, key in said]

    saved = {
        "version": threads.version_of(entry),
        "rules": _RULES,
        "embeddings": embedder().name if len(vectors) or not index.lines else "",
        "size": len(index.lines),
        "roots": b64encode(np.unique(index.keys[1]).astype("<u4").tobytes()).decode(),
        "vectors": [pack_vectors(vectors), len(vectors)],
        "recent": [pack_vectors(made[0]), len(made[0])] if made else None,
        "notes": dated(sharing.standing_in(summary)),
        "forgotten": dated(requests(summary)),
        "retired": latest["retired"],
    }
    archive.write(sharing.KIND, "sketch", saved)
    # If text was erased meanwhile, this may hold it.
    if threads.versions(archive.store, [entry]) != [saved["version"]]:
        archive.store.delete(archive.namespace(sharing.KIND), "sketch")
    return saved


def _is_current(saved: Mapping[str, Any], entry: Mapping[str, Any]) -> bool:
    model = embedder()
    same = (saved["version"], saved["rules"]) == (threads.version_of(entry), _RULES)
    return same and (saved["embeddings"] == model.name or not model.available)


def sketch_of(store: BaseStore, entry: Mapping[str, Any]) -> Sketch:
    archive = Archive(store, entry["thread_id"])
    saved = archive.read(sharing.KIND, "sketch")
    saved = saved if saved and _is_current(saved, entry) else _draw(archive, entry)
    return Sketch(
        entry,
        np.frombuffer(b64decode(saved["roots"]), "<u4"),
        unpack_vectors(*saved["vectors"]),
        saved["size"],
        [Note(text, key, at) for text, key, at in saved["notes"]],
        [Subject.of(text, day=at[:10]) for text, _, at in saved["forgotten"]],
        saved["retired"],
    )


_lock = threading.Lock()
_cache: TTLCache[str, tuple[str, Whole]] = TTLCache(
    _CACHED_LINES, 3600, getsizeof=lambda kept: min(len(kept[1].index.lines) + 20, _CACHED_LINES)
)


def whole_of(store: BaseStore, sketch: Sketch) -> Whole:
    version = threads.version_of(sketch.entry)
    with _lock:
        cached = _cache.get(sketch.id)
    if cached and cached[0] == version:
        return cached[1]
    archive = Archive(store, sketch.id)
    latest, saved = sharing.latest(archive), archive.read(sharing.KIND, "sketch")
    recent = saved["recent"] if saved and _is_current(saved, sketch.entry) else None

    def embed(texts: Sequence[str]) -> Vectors | None:
        return unpack_vectors(*recent) if recent and recent[1] == len(texts) else embedder()(texts)

    whole = _whole(archive, latest, embed)
    with _lock:
        _cache[sketch.id] = version, whole
    return whole


def nearest(query: Query, most: int, lines: int, sketches: Sequence[Sketch]) -> list[Sketch]:
    """The best threads by words and by meaning, until there are `most`, or so many `lines`."""
    sketches = [sketch for sketch in sketches if sketch.size]
    wanted, vector = keys_of(list(query.weights))[1], query.vector
    holds, cosines = np.zeros((len(sketches), len(wanted)), bool), np.zeros(len(sketches))
    for n, sketch in enumerate(sketches):
        if len(sketch.roots):
            holds[n] = sketch.roots.take(sketch.roots.searchsorted(wanted), mode="clip") == wanted
        if vector is not None and sketch.vectors.shape[1] == len(vector):
            cosines[n] = (sketch.vectors @ vector).max()
    rarities = np.log((len(sketches) + 1) / (holds.sum(axis=0) + 0.5)) * [*query.weights.values()]
    scores = cosines + holds @ rarities / max(rarities.sum(), 1e-6) / 2
    chosen: list[Sketch] = []
    for n in np.argsort(-scores, kind="stable")[:most]:
        if lines > 0:
            chosen.append(sketches[n])
            lines -= sketches[n].size
    return chosen
