"""A model's own tokenizer, where its vocabulary is already on this machine."""

import hashlib
import logging
import os
import re
import tempfile
from collections.abc import Callable, Sized
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

import tiktoken
from langchain_core.language_models import BaseChatModel
from tokenizers import Tokenizer

from longthread.memory.text.tokens import Counter
from longthread.models.embedded import EmbeddedChat
from longthread.models.preparing import cache_folder

log = logging.getLogger(__name__)

# tiktoken names a cached vocabulary after its address, and downloads it again unless it has
# this SHA-256. It has no way to ask for the cached copy alone.
_ADDRESS = "https://openaipublic.blob.core.windows.net/encodings/{}.tiktoken"
_DIGESTS = {
    "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
}
# Merging can take time quadratic in the length of a word, so text goes in by parts. A cut before
# the space that leads a word changes no count.
_PART = re.compile(r"(?s).{1,2000}\Z|.{1,2000}(?<=\S)(?= \S)|.{2000}")


def tokenizer_of(model: str | BaseChatModel) -> Counter | None:
    """Never downloads. A vocabulary that arrives later is found by a later call."""
    if isinstance(model, str):
        provider, _, name = model.partition(":")
        if provider == "local":
            return _embedded(name)
        return _openai(name, None) if provider == "openai" else None
    if isinstance(model, EmbeddedChat):
        return _embedded(model.source)
    if getattr(model, "_llm_type", None) == "openai-chat":
        return _openai(getattr(model, "model_name", ""), getattr(model, "openai_api_base", None))
    return None


def _by_parts(encode: Callable[[str], Sized]) -> Counter:
    def count(text: str) -> int:
        text = text.encode(errors="replace").decode()  # half a surrogate pair would raise
        return sum(len(encode(part[0])) for part in _PART.finditer(text))

    return count


def from_file(path: str | Path) -> Counter:
    """A counter for a Hugging Face `tokenizer.json`."""
    tokenizer = Tokenizer.from_file(path)
    tokenizer.truncation = tokenizer.padding = None
    encode = tokenizer.compile().encode
    return _by_parts(
        lambda text: encode(text, add_special_tokens=False, encode_special_tokens=True)
    )


def _embedded(source: str) -> Counter | None:
    path = cache_folder(source) / "tokenizer.json"
    return _load_file(path) if os.path.isfile(path) else None


@lru_cache(maxsize=8)
def _load_file(path: Path) -> Counter | None:
    try:
        return from_file(path)
    except (OSError, ValueError) as error:
        log.warning("Could not read %s (%s): tokens are estimated.", path, type(error).__name__)
        return None


def _openai(name: str, base_url: str | None) -> Counter | None:
    base_url = base_url or os.getenv("OPENAI_BASE_URL") or os.getenv("OPENAI_API_BASE")
    # Another server may answer to one of OpenAI's names with any model.
    if base_url and urlsplit(base_url).hostname != "api.openai.com":
        return None
    try:
        encoding = tiktoken.encoding_name_for_model(name)
    except KeyError:
        return None
    default = os.path.join(tempfile.gettempdir(), "data-gym-cache")
    folder = os.getenv("TIKTOKEN_CACHE_DIR", os.getenv("DATA_GYM_CACHE_DIR", default))
    path = Path(folder, hashlib.sha1(_ADDRESS.format(encoding).encode()).hexdigest())
    is_cached = folder and encoding in _DIGESTS and os.path.isfile(path)
    return _load_encoding(encoding, path) if is_cached else None


@lru_cache(maxsize=8)
def _load_encoding(encoding: str, path: Path) -> Counter | None:
    try:
        if hashlib.sha256(path.read_bytes()).hexdigest() == _DIGESTS[encoding]:
            return _by_parts(tiktoken.get_encoding(encoding).encode_ordinary)
    except OSError:
        pass
    log.warning("Could not read %s: tokens are estimated.", path)
    return None
