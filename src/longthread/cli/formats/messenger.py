"""Messenger and Instagram: `message_1.json` and its parts, and the files of encrypted chats."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from longthread.cli.formats.nodes import Document, Node, objects
from longthread.cli.formats.rows import DELETED, NOTICES, Conversation, attached

_MEDIA = {"photos": "image", "gifs": "image", "videos": "video", "audio_files": "audio"}
_MEDIA |= {"files": "file", "media": "file"}
# Newer exports set these apart by nothing but their words.
_NOTICE = re.compile(
    r"(?:You are now connected on Messenger|Liked a message|Reacted \S{1,12} to your message)\.? ?$"
    r"|(?P<who>\S+)(?: \S+){0,2}? (?:named the group |changed the (?:group photo|(?:chat )?theme)"
    r"|(?:set|cleared) (?:the|your|his|her|their)(?: own)? nickname"
    r"|reacted \S{1,12} to your message"
    r"|(?:left|created) the group\.$|(?:added|removed) .{1,80} (?:to|from) the group\.$"
    r"|pinned a message\.$|(?:joined|started) (?:a|the) (?:video |audio )?(?:call|chat)\.$)"
)


def fits(node: Node) -> bool:
    first = node.first("messages")
    has_sender = "sender_name" in first or "senderName" in first
    return has_sender and ("timestamp_ms" in first or "participants" in node)


def _mended(text: str) -> str:
    """Meta writes each byte of UTF-8 as a character. Sound text fails this, and stays as it is."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text


def _add(chat: Conversation, message: Node) -> None:
    message.require("sender_name", "senderName")
    name = _mended(message.text("sender_name", "senderName")) or "Deleted account"
    text, share = _mended(message.text("content", "text")), message.child("share")
    if message.get("is_unsent") or message.get("isUnsent"):
        return chat.skip(DELETED)
    is_event = message.text("type") in ("Call", "Subscribe", "Unsubscribe")
    notice = _NOTICE.match(text)
    is_notice = notice and notice["who"] in (None, "You", *name.split()[:1])
    if is_event or "call_duration" in message or is_notice:
        return chat.skip(NOTICES)
    sent = [
        attached(_mended(PurePosixPath(file.text("uri")).name) * (kind == "file"), kind)
        for key, kind in _MEDIA.items()
        for file in message.children(key)
    ]
    sent += [attached(kind="sticker")] * ("sticker" in message)
    link = _mended(share.text("link", "share_text"))
    at = message.needed("timestamp_ms", "timestamp")
    chat.say(message.place, text, link * (link not in text), *sent, name=name, at=at)


def _part(document: Document) -> int:
    match = re.search(r"(?:^|/)message_(\d{1,9})\.json$", document.source.path)
    return int(match[1]) if match else 0


def read(documents: list[Document]) -> Iterator[Conversation]:
    found: dict[object, Conversation] = {}
    # The first part, like its first message, is the newest.
    for document in sorted(documents, key=_part, reverse=True):
        for node in objects(document):
            node.require("messages")
            folder = _part(document) and PurePosixPath(document.source.path).parent
            id_, title = node.text("thread_path"), _mended(node.text("title", "threadName"))
            new = Conversation(id_, title, "by_date", open_cast=True)
            chat, messages = (
                found.setdefault(id_ or folder or id(node), new),
                node.children("messages"),
            )
            for message in messages[:: 1 if "senderName" in node.first("messages") else -1]:
                _add(chat, message)
    return iter(found.values())
