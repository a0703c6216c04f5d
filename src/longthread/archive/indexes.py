"""Each thread's search index: saved beside its chapters, and cached in the process."""

import threading
from base64 import b64decode, b64encode
from dataclasses import astuple, dataclass
from datetime import tzinfo
from typing import Any

import numpy as np
from cachetools import TTLCache

from longthread.archive.chapters import Archive, Chapter, messages_of
from longthread.memory.recall.corrections import Correction, by_model, by_person
from longthread.memory.recall.index import FEATURES, Index, Vectors
from longthread.memory.recall.pieces import pieces
from longthread.memory.repeats import PRINTS, Prints, prints_of
from longthread.memory.summary.items import Change
from longthread.memory.text.messages import Line, to_lines
from longthread.memory.text.words import terms
from longthread.models.embeddings import embedder

CACHED_LINES = 150_000  # over all threads; about 3 KB each
_RULES = 2  # raise when pieces, terms or features change: saved indexes are then built again
_NEAR = 8  # chapters that are read one by one, before all are read at once


@dataclass(frozen=True)
class Folded:
    """What is known of a chapter and its ancestors, without reading them."""

    index: Index
    corrections: list[Correction]
    prints: Prints  # one for each message


_lock = threading.Lock()
_cache: TTLCache[tuple[str, str], tuple[str, Folded, str]] = TTLCache(
    CACHED_LINES,
    ttl=3600,
    getsizeof=lambda entry: min(len(entry[1].index.lines) + 20, CACHED_LINES),
)


def pack_vectors(vectors: Vectors) -> str:
    """One byte a dimension. Rows are scaled to fill it, and are unit length again when read."""
    peaks = np.maximum(np.abs(vectors).max(axis=1, keepdims=True, initial=0), 1e-9)
    return b64encode(np.round(vectors * 127 / peaks).astype(np.int8).tobytes()).decode()


def unpack_vectors(text: str, rows: int) -> Vectors:
    data = np.frombuffer(b64decode(text), np.int8)
    vectors = data.reshape(rows, len(data) // max(rows, 1)).astype(np.float32)
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-9)[:, None]
    return vectors


def _noted(lines: list[Line], changes: list[Change]) -> dict[int, list[str]]:
    """Each note, under the line that it most resembles in each turn that it cites."""
    turns: dict[int, list[tuple[int, set[str]]]] = {}
    for n, line in enumerate(lines if changes else []):
        turns.setdefault(line.turn, []).append((n, set(terms(line.text))))
    noted: dict[int, list[str]] = {}
    for change in changes:
        words = set(terms(change["text"]))
        for turn in turns.keys() & change["turns"]:
            # A reply repeats what the user said, so the user's own line comes first.
            at, _ = max(
                turns[turn],
                key=lambda at: len(words & at[1]) * (2 if lines[at[0]].role == "user" else 1),
            )
            noted.setdefault(at, []).append(change["text"])
    return noted


def _corrections(chapter: Chapter, parent: Chapter | None) -> list[Correction]:
    before, after = chapter["summary_before"], chapter["summary_after"]
    reviewed = chapter["review"].get("decision") == "edit"
    return [
        *by_person(parent["summary_after"] if parent else "", before, chapter["start"]["turns"]),
        *by_model(before, chapter["changes"]),
        *by_person(
            chapter["review"]["proposed"] if reviewed else after, after, chapter["end"]["turns"]
        ),
    ]


def _build(archive: Archive, chapter_id: str, zone: tzinfo | None) -> dict[str, Any]:
    chapter = archive.get(chapter_id)
    messages = messages_of(chapter)
    lines = pieces(to_lines(messages, chapter["start"]["turns"], zone))
    index = Index.of(lines, embedder(), _noted(lines, chapter["changes"]))
    corrections = _corrections(chapter, archive.head(chapter["parent"]))
    saved = {
        "parent": chapter["parent"],
        "rules": _RULES,
        "embeddings": embedder().name if index.sums.size or not lines else "",
        "lines": [astuple(line) for line in lines],
        "corrections": [astuple(correction) for correction in corrections],
        "prints": b64encode(prints_of(messages).tobytes()).decode(),
        "features": b64encode(index.features.tobytes()).decode(),
        "keys": b64encode(index.keys.astype("<u4").tobytes()).decode(),
        "vectors": pack_vectors(index.blocks[0]),
    }
    archive.write("index", chapter_id, saved)
    # A reader holds no lock, so a text may have been erased from the chapter meanwhile.
    return saved if archive.get(chapter_id) == chapter else _build(archive, chapter_id, zone)


def _is_current(saved: dict[str, Any]) -> bool:
    model = embedder()
    return saved["rules"] == _RULES and (saved["embeddings"] == model.name or not model.available)


def _restore(saved: dict[str, Any]) -> Folded:
    features = np.frombuffer(b64decode(saved["features"]), FEATURES)
    index = Index.from_arrays(
        [Line(*fields) for fields in saved["lines"]],
        features,
        np.frombuffer(b64decode(saved["keys"]), "<u4").reshape(2, -1),
        unpack_vectors(saved["vectors"], int(features["vectors"].sum())),
    )
    corrections = [Correction(*fields) for fields in saved["corrections"]]
    return Folded(index, corrections, np.frombuffer(b64decode(saved["prints"]), PRINTS))


def _join(parts: list[Folded]) -> Folded:
    return Folded(
        Index.join([part.index for part in parts]),
        [correction for part in parts for correction in part.corrections],
        np.frombuffer(b"".join(part.prints.tobytes() for part in parts), PRINTS),
    )


def folded_in(archive: Archive, head: str, zone: tzinfo | None = None) -> Folded:
    """Chapter `head` and its ancestors. A missing index is built, with its days in `zone`."""
    revision = archive.revision() if head else ""
    with _lock:
        entry = _cache.get((archive.thread_id, archive.scope))
    cached_head, cached = entry[:2] if entry and entry[2] == revision else ("", None)
    if cached and cached_head == head:
        return cached
    parts: list[Folded] = []
    loaded: dict[str, dict[str, Any]] = {}
    at = head
    while at and at != cached_head:
        if len(parts) == _NEAR:
            loaded = archive.read_all("index")
        saved = loaded.pop(at, None) or archive.read("index", at)
        saved = saved if saved and _is_current(saved) else _build(archive, at, zone)
        parts.append(_restore(saved))
        at = saved["parent"]
    folded = _join([*([cached] if at and cached else []), *reversed(parts)])
    if head:
        with _lock:
            _cache[archive.thread_id, archive.scope] = (head, folded, revision)
    return folded


def forget(thread_id: str) -> None:
    with _lock:
        for key in [key for key in _cache if key[0] == thread_id]:
            del _cache[key]
