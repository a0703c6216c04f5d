"""Each thread's search index: saved beside its chapters, and cached in the process."""

import threading
from base64 import b64decode, b64encode
from typing import Any

import numpy as np
from cachetools import TTLCache

from longthread.archive.chapters import Archive, messages_of
from longthread.memory.recall.index import FEATURES, Index, Vectors, pieces
from longthread.memory.text.messages import Line, to_lines
from longthread.models.embeddings import embedder

CACHED_LINES = 150_000  # over all threads; about 2 KB each
_RULES = 1  # raise when pieces, terms or features change: saved indexes are then built again
_NEAR = 8  # chapters that are read one by one, before all are read at once

_lock = threading.Lock()
_cache: TTLCache[str, tuple[str, Index]] = TTLCache(
    CACHED_LINES, ttl=3600, getsizeof=lambda entry: min(len(entry[1].lines) + 20, CACHED_LINES)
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


def embed_lines(lines: list[Line], *, remember: bool = False) -> Vectors | None:
    return embedder()([f"{line.speaker}: {line.text}" for line in lines], remember=remember)


def _build(archive: Archive, chapter_id: str) -> dict[str, Any]:
    chapter = archive.get(chapter_id)
    lines = pieces(to_lines(messages_of(chapter), chapter["start"]["turns"]))
    vectors = embed_lines(lines)
    index = Index.of(lines, vectors)
    saved = {
        "parent": chapter["parent"],
        "rules": _RULES,
        "embeddings": embedder().name if vectors is not None or not lines else "",
        "lines": [[x.id, x.turn, x.role, x.speaker, x.day, x.text] for x in lines],
        "features": b64encode(index.features.tobytes()).decode(),
        "keys": b64encode(index.keys.astype("<u4").tobytes()).decode(),
        "vectors": pack_vectors(index.blocks[0]),
    }
    archive.write("index", chapter_id, saved)
    return saved


def _is_current(saved: dict[str, Any]) -> bool:
    model = embedder()
    return saved["rules"] == _RULES and (saved["embeddings"] == model.name or not model.available)


def _restore(saved: dict[str, Any]) -> Index:
    lines = [Line(*fields) for fields in saved["lines"]]
    return Index(
        lines,
        np.frombuffer(b64decode(saved["features"]), FEATURES),
        np.frombuffer(b64decode(saved["keys"]), "<u4"),
        [unpack_vectors(saved["vectors"], len(lines))],
        frozenset(line.speaker for line in lines),
    )


def index_of(archive: Archive, head: str) -> Index:
    """The index of chapter `head` and its ancestors."""
    with _lock:
        cached_head, cached = _cache.get(archive.thread_id, ("", None))
    if cached and cached_head == head:
        return cached
    parts: list[Index] = []
    loaded: dict[str, dict[str, Any]] = {}
    at = head
    while at and at != cached_head:
        if len(parts) == _NEAR:
            loaded = archive.read_all("index")
        saved = loaded.pop(at, None) or archive.read("index", at)
        saved = saved if saved and _is_current(saved) else _build(archive, at)
        parts.append(_restore(saved))
        at = saved["parent"]
    index = Index.join([*([cached] if at and cached else []), *reversed(parts)])
    if head:
        with _lock:
            _cache[archive.thread_id] = (head, index)
    return index


def forget(thread_id: str) -> None:
    with _lock:
        _cache.pop(thread_id, None)
