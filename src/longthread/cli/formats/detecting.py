"""Tells each file's format, and hands it to that format's reader."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import ModuleType

from longthread.cli.formats import (
    chatgpt,
    claude,
    dialogue,
    intercom,
    langchain,
    messages,
    messenger,
    nodes,
    sharegpt,
    slack,
    table,
    telegram,
    whatsapp,
    zendesk,
)
from longthread.cli.formats.fields import bare
from longthread.cli.formats.files import Member, advice
from longthread.cli.formats.nodes import Document, Node
from longthread.cli.formats.rows import Conversation, Hints, Source
from longthread.errors import InputError

# Each has `fits(object)` and `read(documents)`, and may name `LISTS` to be read beside them.
EXPORTS: dict[str, ModuleType] = {
    "ChatGPT": chatgpt,
    "Claude": claude,
    "Intercom": intercom,
    "Zendesk": zendesk,
    "Slack": slack,
    "Telegram": telegram,
    "Messenger": messenger,
    "ShareGPT": sharegpt,
    "LangChain": langchain,
}
_WRAPPERS = ("conversations", "threads", "chats", "tickets", "sessions", "data", "results", "items")
# Files that are sure to hold conversations. Beside them, any other may be an attachment.
_EXPECTED = re.compile(
    r"(?:conversations(?:-\d+)?|message_\d+|\d{4}-\d\d-\d\d|result)\.json|(?:_chat|.*WhatsApp.*)\.txt"
)
_JSON = re.compile(r'\s*(?:\{|\[\s*(?:[{\["\]]|$))')


@dataclass
class Found:
    formats: list[str] = field(default_factory=list)
    conversations: list[Conversation] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    def add(self, format_: str, conversations: Iterable[Conversation]) -> None:
        for chat in conversations:
            self.formats += [format_] * (bool(chat.rows) and format_ not in self.formats)
            self.conversations.append(chat)


def _unwrap(source: Source) -> None:
    """Blank out a Markdown fence around the file, or a comment above it. Line numbers stay."""
    body = source.text.lstrip()
    gap, (first, _, rest) = source.text[: -len(body) or None], body.partition("\n")
    if first.startswith("```") and rest.rstrip().endswith("\n```"):
        source.text = f"{gap}\n{rest.rstrip().removesuffix('```')}"
    elif first.startswith(("// ", "# ")) and not table.find_header(source.text):
        source.text = f"{gap}\n{rest}"


def _export_of(items: list[object]) -> str:
    """An empty conversation shows no format, so the first few are tried."""
    first = [item for item in items[:50] if isinstance(item, Node)]
    return next(
        (name for node in first for name, reader in EXPORTS.items() if reader.fits(node)), ""
    )


def _inside(item: object) -> list[object] | None:
    """What a list holds, or an object that is only wrapped around conversations or messages."""
    if not isinstance(item, Node):
        return item if isinstance(item, list) else None
    keys = {bare(key[:100]): key for key in item}
    key = next((keys[name] for name in _WRAPPERS if name in keys), None)
    if key is None or "role" in keys or _export_of([item]):
        return None
    if not messages.list_in(item):
        return [item[key]] if isinstance(item[key], Node | list) else None
    first = item.first(key)
    holds_many = isinstance(first, Node) and (messages.list_in(first) or _export_of(item[key]))
    return item[key] if holds_many else None


def _document(source: Source) -> tuple[str, Document]:
    items = nodes.values(source)
    while len(items) == 1 and (inside := _inside(items[0])) is not None:
        items = inside
    # A LangGraph snapshot is a named tuple, which JSON writes as a list that starts with the state.
    if len(items) > 2 and isinstance(items[1], list) and _export_of(items[:1]) == "LangChain":
        items = items[:1]
    return _export_of(items), Document(source, items)


def _open(member: Member) -> tuple[str, Document]:
    source = member.source()
    _unwrap(source)
    if _JSON.match(source.text):
        name, document = _document(source)
        return name or "JSON", document
    if re.match(r"\s*<(?:!doctype html|html|\?xml)", source.text, re.IGNORECASE):
        raise source.problem(1, "this is HTML or XML; export the conversations as JSON")
    plain = (
        "WhatsApp" if whatsapp.fits(source) else "CSV" if table.find_header(source.text) else "text"
    )
    return plain, Document(source, [])


def _read_plain(format_: str, document: Document, hints: Hints) -> Iterable[Conversation]:
    source = document.source
    if format_ == "JSON":
        return messages.read(document, hints) if document.items else []
    if format_ == "WhatsApp":
        return [whatsapp.read(source)]
    if header := table.find_header(source.text):
        return table.read(source, header, hints)
    return [dialogue.read(source, hints)]


def _open_all(members: list[Member]) -> list[tuple[Member, str, Document]]:
    """Those that hold conversations, or that an export's reader needs beside them."""
    opened, failures = [], []
    for member in members:
        is_about = member.packed and re.match(r"(?i)readme|licen[cs]e", member.name)
        if member.is_text and not is_about:
            try:
                opened.append((member, *_open(member)))
            except InputError as error:
                if _EXPECTED.fullmatch(member.name):
                    raise
                failures.append(error)
    exports = [(m, f) for m, f, _ in opened if f in EXPORTS or f == "WhatsApp"]
    formats = {f for m, f in exports if _EXPECTED.fullmatch(m.name)} or {f for _, f in exports}
    if not formats and failures:
        raise failures[0]
    lists = {name: f for f in formats for name in getattr(EXPORTS.get(f), "LISTS", ())}
    return [
        (m, lists.get(m.name, f), document)
        for m, f, document in opened
        if not formats or f in formats or m.name in lists or _EXPECTED.fullmatch(m.name)
    ]


def find(members: list[Member], hints: Hints) -> Found:
    found, opened = Found(), _open_all(members)
    for name, reader in EXPORTS.items():
        found.add(name, reader.read([document for _, f, document in opened if f == name]))
    for _, format_, document in opened:
        if format_ not in EXPORTS:
            found.add(format_, _read_plain(format_, document, hints))
    used = {member.path for member, _, _ in opened}
    found.skipped.update(
        f"other files ({m.kind[:10] or 'no type'})" for m in members if m.path not in used
    )
    if not used:
        raise InputError(f"No file in it is JSON, CSV or text. {advice(members)}".strip())
    return found
