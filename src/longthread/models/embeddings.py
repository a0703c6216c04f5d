"""Embeddings for recall: a small local ONNX model, or any LangChain embeddings by name."""

import json
import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from longthread.errors import SetupError
from longthread.memory.recall.index import Vectors
from longthread.models.calling import within
from longthread.models.clients import with_timeout
from longthread.runtime.pool import in_storage_thread

log = logging.getLogger(__name__)

LOCAL = "Xenova/all-MiniLM-L6-v2"
LOCAL_DIMENSIONS = 384
_FILE = "onnx/model_quantized.onnx"
_BATCH = 4
_TIMEOUT = 15  # seconds, for each hundred texts
_SLOW, _REST = 1, 60  # seconds: a failure that took so long is not risked again for so long
_loading = threading.Lock()


class Embedder:
    """Turns texts into unit vectors. A failure gives None, and keyword search carries on."""

    def __init__(self, name: str, encode: Callable[[list[str]], Any] | None) -> None:
        self.name, self._encode, self._warned = name, encode, False
        self.dimensions, self._resting_until = 0, 0.0

    @property
    def available(self) -> bool:
        return self._encode is not None

    def _vectors(self, texts: Sequence[str]) -> Vectors:
        assert self._encode
        # Neighbours of equal length waste nothing on padding.
        order = np.argsort([len(text) for text in texts])
        vectors = np.array(self._encode([texts[n] for n in order]), np.float32)[np.argsort(order)]
        unit: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
        self.dimensions = unit.shape[1]
        return unit

    def __call__(self, texts: Sequence[str], *, remember: bool = False) -> Vectors | None:
        """`remember` is for the few texts that come up turn after turn."""
        started = time.monotonic()
        if not texts or not self.available or started < self._resting_until:
            return None
        try:
            if remember:
                return np.array([_remembered(self, text) for text in texts])
            return self._vectors(texts)
        except Exception as error:
            if time.monotonic() - started > _SLOW:
                self._resting_until = time.monotonic() + _REST
            if not self._warned:
                self._warned = True
                log.warning("%s failed (%s): using keywords.", self.name, type(error).__name__)
            return None


@lru_cache(maxsize=2048)
def _remembered(model: Embedder, text: str) -> Vectors:
    vector: Vectors = model._vectors([text])[0]
    return vector


forget_texts = _remembered.cache_clear


def _load_local() -> Callable[[list[str]], Any]:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub import snapshot_download

    files = ["*.json", _FILE]
    try:
        folder = snapshot_download(LOCAL, allow_patterns=files, local_files_only=True)
        os.stat(os.path.join(folder, _FILE))
    except OSError:
        folder = snapshot_download(LOCAL, allow_patterns=files)
    source = ModelSource(hf=LOCAL)
    with suppress(ValueError):  # a server that loads this file by path runs it twice
        TextEmbedding.add_custom_model(
            LOCAL, PoolingType.MEAN, True, source, LOCAL_DIMENSIONS, _FILE
        )
    # ONNX Runtime's own pool spins between calls, and takes the cores from other runs.
    model = TextEmbedding(LOCAL, specific_model_path=str(folder), threads=1)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))

    def encode(texts: list[str]) -> list[Any]:
        batches = [texts[n : n + _BATCH] for n in range(0, len(texts), _BATCH)]
        each = pool.map if len(batches) > 1 else map
        return [row for rows in each(lambda batch: [*model.embed(batch)], batches) for row in rows]

    return encode


def _hosted(client: Any, texts: list[str]) -> Any:
    """Not every embeddings client has a timeout of its own."""
    return within(_TIMEOUT * (1 + len(texts) // 100), lambda: client.embed_documents(texts))


@cache
def _load(name: str) -> Embedder:
    if name == "none":
        return Embedder(name, None)
    if name != LOCAL:
        from langchain.embeddings import init_embeddings

        # OpenAI's client sends token ids unless told not to, and other servers refuse those.
        compatible = name.startswith("openai:") and os.getenv("OPENAI_BASE_URL")
        options: dict[str, Any] = {"check_embedding_ctx_length": False} if compatible else {}
        try:
            client = with_timeout(partial(init_embeddings, name, **options), _TIMEOUT)
            return Embedder(name, partial(_hosted, client))
        except Exception as error:
            raise SetupError(f"LONGTHREAD_EMBEDDINGS={name} cannot be used: {error}") from error
    try:
        return Embedder(name, _load_local())
    except Exception as error:
        log.warning("Could not load %s (%s): recall uses keywords.", name, type(error).__name__)
        return Embedder(name, None)


def embedder() -> Embedder:
    """The model that `LONGTHREAD_EMBEDDINGS` names, loaded once in a process."""
    with _loading:
        return _load(os.environ.get("LONGTHREAD_EMBEDDINGS") or LOCAL)


def embed_again(texts: Sequence[str]) -> Vectors | None:
    """For the few texts that come up turn after turn."""
    return embedder()(texts, remember=True)


def _index_dimensions() -> int:
    """A LangGraph server has the `store` of its configuration in the environment."""
    index = json.loads(os.getenv("LANGGRAPH_STORE") or "{}").get("index") or {}
    return int(index.get("dims") or embedder().dimensions or LOCAL_DIMENSIONS)


def _for_an_index(texts: Sequence[str]) -> list[list[float]]:
    if (vectors := embedder()(texts)) is not None:
        return list(vectors.tolist())
    # A store writes nothing without a vector, and zeros have no cosine. This one is near no text.
    size = _index_dimensions()
    return [[size**-0.5] * size for _ in texts]


async def embed_texts(texts: Sequence[str]) -> list[list[float]]:
    """For a store's vector index, which has to go on working when embeddings do not."""
    return await in_storage_thread(lambda: _for_an_index(texts))
