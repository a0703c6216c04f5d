"""Attachments, in the forms that clients send: what each is, how large, and what text it holds."""

import base64
import io
import mimetypes
import threading
from collections.abc import Mapping
from typing import Any

from cachetools import LRUCache, cached

from longthread.memory.text.messages import MEDIA

Block = Mapping[str, Any]

ATTACHMENT_TOKENS = 1100  # a 1024-pixel image is 765 tokens at OpenAI; this leaves room
PAGE_TOKENS = 2300  # providers read each page of a PDF twice, as text and as a picture
# For 128 kbit/s of sound and 2 Mbit/s of film, at Gemini's rates.
_BYTES_PER_TOKEN = {"audio": 500, "video": 800, "file": 4, "pdf": 4}
_PAGES_READ = 50


def _fields(block: Block) -> dict[str, Any]:
    """Its fields, wherever its form nests them."""
    nests = ("metadata", "extras", "source", str(block.get("type")))
    nested = [block[key] for key in nests if isinstance(block.get(key), Mapping)]
    return {key: value for part in [*nested, block] for key, value in part.items()}


def _first(block: Block, *keys: str) -> str:
    fields = _fields(block)
    return next((fields[key] for key in keys if isinstance(fields.get(key), str)), "")


def _inline(block: Block) -> tuple[str, str]:
    """Its MIME type, and its base64 if it carries any."""
    mime = _first(block, "mime_type", "mimeType", "media_type")
    data = _first(block, "base64", "data", "file_data")
    if (url := data or _first(block, "url", "image_url")).startswith("data:"):
        start, _, data = url.partition(",")
        mime = start.removeprefix("data:").partition(";")[0]
    return mime, data


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except ValueError:
        return b""


def name_of(block: Block) -> str:
    return _first(block, "filename", "name", "title")[:200]


def link_in(block: Block) -> tuple[str, str]:
    """The web address that it stands for, if any, and the likely MIME type of what is there."""
    url, kind = _first(block, "url", "image_url"), MEDIA.get(str(block.get("type")))
    if not kind or not url.lower().lstrip().startswith("http"):
        return "", ""
    usual = {"image": "image/jpeg", "audio": "audio/mpeg", "video": "video/mp4"}
    guess = mimetypes.guess_type(url.partition("?")[0].rpartition("/")[2])[0]
    return url, _inline(block)[0] or guess or usual.get(kind, "application/pdf")


def kind_of(block: Block) -> str:
    """`image`, `audio`, `video`, `pdf` or `file`. Empty if it is no attachment."""
    kind = MEDIA.get(str(block.get("type")), "")
    return "pdf" if kind == "file" and _inline(block)[0] == "application/pdf" else kind


def _pages(data: str) -> Any:
    from pypdf import PdfReader

    return PdfReader(io.BytesIO(_decoded(data))).pages


# By hash, so that no document outlives its thread.
@cached(LRUCache(256), key=lambda data: hash((len(data), data)), lock=threading.Lock())
def _page_count(data: str) -> int:
    try:
        return len(_pages(data))
    except Exception:  # damaged or locked
        return 0


def size_of(block: Block) -> int:
    """In tokens. What lies behind a URL or a file id cannot be known, and counts as an image."""
    kind, data = kind_of(block), _inline(block)[1] or _first(block, "text")
    if kind == "pdf" and data and (pages := _page_count(data)):
        return pages * PAGE_TOKENS
    rate = _BYTES_PER_TOKEN.get(kind)
    return max(ATTACHMENT_TOKENS, len(data) * 3 // 4 // rate if rate else 0)


def text_in(block: Block) -> str:
    """All the text of a PDF. Empty if it has none, or is too long to read while a user waits."""
    data = _inline(block)[1]
    if kind_of(block) != "pdf" or not 0 < _page_count(data) <= _PAGES_READ:
        return ""
    try:
        text = "\n".join(page.extract_text() for page in _pages(data))
    except Exception:
        return ""
    return text.encode(errors="ignore").decode().strip()


def standard(block: dict[str, Any]) -> dict[str, Any]:
    """An upload as a block that LangChain's clients convert. A text file becomes text, which
    every model takes. Other blocks are left as they are."""
    kind, own = MEDIA.get(str(block.get("type"))), block.get("type")
    if own in ("input_text", "output_text"):
        return {"type": "text", "text": str(block.get("text", ""))}
    if not kind or own in ("image_url", "document") or "source" in block:
        return block
    (mime, data), name = _inline(block), name_of(block)
    if kind == "file" and (block.get("text") or (data and mime.startswith("text/"))):
        text = block.get("text") or _decoded(data).decode(errors="replace")
        return {"type": "text", "text": f"[{name or 'file'}]\n{text}"}
    if own == "input_image" and (url := _first(block, "image_url")):
        return {"type": "image_url", "image_url": {"url": url}}
    if not (mime and data):
        return block
    named = {"filename": name or f"file.{mime.rpartition('/')[2]}"} if kind == "file" else {}
    kept = {k: v for k, v in block.items() if k in ("extras", "cache_control", "citations")}
    return {"type": kind, "base64": data, "mime_type": mime, **named, **kept}
