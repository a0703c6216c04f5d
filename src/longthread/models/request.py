"""Turns a planned prompt into a request that the model at hand accepts, and is no larger."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from longthread.errors import InputError
from longthread.memory import wellformed
from longthread.memory.prompt import Parts
from longthread.memory.text import attachments
from longthread.memory.text.messages import blocks_of
from longthread.memory.text.tokens import count_message
from longthread.models.chat import name_of
from longthread.models.dialects import Dialect, client_of, dialect_of

SEAL = "prompt_digest"  # in the metadata of a tool step: the request that it answered
_BREAKPOINTS = 4  # the most that Anthropic and Bedrock take


@dataclass(frozen=True)
class Request:
    model: Any
    messages: list[BaseMessage]  # the first is the only system message
    seal: str = ""


def _with(message: BaseMessage, content: Any) -> BaseMessage:
    return message.model_copy(update={"content": content})


def _readable(message: BaseMessage, dialect: Dialect, model: Any, *, asks: bool) -> BaseMessage:
    """Without the attachments that this model cannot read. If it `asks` about one, say so."""
    unreadable = dialect.unreadable & set(map(attachments.kind_of, blocks_of(message)))
    if not unreadable:
        return message
    plain = wellformed.without_attachments(message, count_message(message), unreadable)
    if asks and wellformed.lacks_attachments(plain):
        raise InputError(
            f"{name_of(client_of(model))} cannot read this attachment ({min(unreadable)}). "
            "Send it as text, or choose another model."
        )
    return plain


def _links_for_the_provider(message: BaseMessage) -> BaseMessage:
    """Or a user could make the server fetch any address in its own network."""
    links = [(block, *attachments.link_in(block)) for block in blocks_of(message)]
    blocks = [
        {"type": "file", "file_id": url, "mime_type": mime} if url else block
        for block, url, mime in links
    ]
    return message if blocks == blocks_of(message) else _with(message, blocks)


def _named_documents(messages: Sequence[BaseMessage]) -> Iterator[BaseMessage]:
    number = 0
    for message in messages:
        blocks = []
        for block in blocks_of(message):
            if block.get("type") == "file":
                number += 1
                words = re.findall(r"[A-Za-z0-9]+", attachments.name_of(block))
                block = {**block, "name": f"{' '.join(words)[:100].strip() or 'file'} ({number})"}
            blocks.append(block)
        yield message if blocks == blocks_of(message) else _with(message, blocks)


def _sealed(messages: Sequence[BaseMessage], tools: Sequence[Any]) -> tuple[list[BaseMessage], str]:
    """A step keeps its reasoning only if all before it is what the model saw when it reasoned.
    Between steps, a summary, recall or the budget may have changed that."""
    schemas = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in tools]
    digest, kept = hashlib.sha256(json.dumps(schemas, sort_keys=True, default=str).encode()), []
    for message in messages:
        if message.type == "ai" and message.response_metadata.get(SEAL) != digest.hexdigest()[:16]:
            message = wellformed.without_reasoning(message)
        said = [message.type, message.content, getattr(message, "tool_calls", None)]
        digest.update(json.dumps(said, sort_keys=True, default=str).encode())
        kept.append(message)
    return kept, digest.hexdigest()[:16]


def _cached(request: Request, stable: int, dialect: Dialect, thread: str) -> Request:
    """With the provider's hint that the first `stable` messages will come again."""
    model, messages = request.model, list(request.messages)
    if dialect.cache == "key" and model is client_of(model):
        key = {"prompt_cache_key": hashlib.sha256(thread.encode()).hexdigest()[:32]}
        keyed = model.model_copy(update={"model_kwargs": key | model.model_kwargs})
        return replace(request, model=keyed)
    marks = sum("cache_control" in b or "cachePoint" in b for m in messages for b in blocks_of(m))
    *blocks, last = blocks_of(messages[stable - 1])
    if dialect.cache not in ("control", "point") or marks >= _BREAKPOINTS or "text" not in last:
        return request
    if dialect.cache == "control":
        blocks += [{"cache_control": {"type": "ephemeral"}, **last}]
    else:
        blocks += [last, {"cachePoint": {"type": "default"}}]
    messages[stable - 1] = _with(messages[stable - 1], blocks)
    return replace(request, messages=messages)


def prepare(model: Any, parts: Parts, tools: Sequence[Any] = (), thread: str = "") -> Request:
    """With no `thread`, it carries no cache hint."""
    dialect, seal = dialect_of(model), ""
    asked = next(iter(parts.question), None)
    messages = [
        _readable(message, dialect, model, asks=message is asked) for message in parts.messages
    ]
    if dialect.fetches_links:
        messages = list(map(_links_for_the_provider, messages))
    if dialect.names_documents:
        messages = list(_named_documents(messages))
    if dialect.binds_reasoning:
        messages, seal = _sealed(messages, tools)
    request, stable = Request(model, messages, seal), 1 + len(parts.summary) + len(parts.recent)
    return _cached(request, stable, dialect, thread) if thread else request
