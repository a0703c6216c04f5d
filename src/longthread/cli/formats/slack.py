"""Slack's export: a folder for each channel, with a file for each day, and lists of names."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from longthread.cli.formats.nodes import Document, Node, objects
from longthread.cli.formats.rows import DELETED, NOTICES, Conversation, attached

_PEOPLE = ("users.json", "org_users.json")
_CHANNELS = ("channels.json", "groups.json", "dms.json", "mpims.json")
LISTS = (*_PEOPLE, *_CHANNELS)

_SAID = {"", "bot_message", "me_message", "thread_broadcast", "reply_broadcast", "file_share"}
_SAID |= {"file_comment", "slackbot_response"}
_MARKUP = re.compile(r"<((?:[@#!]|\w{2,10}:)[^<>|]++)(?:\|([^<>]*+))?>|&(amp|lt|gt);")
_ESCAPES = {"amp": "&", "lt": "<", "gt": ">"}


def fits(node: Node) -> bool:
    first = node.first("messages") or node
    return (
        "role" not in first
        and bool(re.fullmatch(r"\d{10}\.\d{6}", str(first.get("ts"))))
        and ("type" in first or "user_profile" in first)
    )


def _person(profile: Node) -> str:
    return profile.text("real_name", "display_name")


def _plain(text: str, names: dict[str, str]) -> str:
    def shown(match: re.Match[str]) -> str:
        if match[3]:
            return _ESCAPES[match[3]]
        target, label = (_plain(part or "", {}) for part in match.group(1, 2))
        if target[0] in "@#":
            return target[0] + (names.get(target[1:]) or label or target[1:])
        if target[0] == "!":
            return label or f"@{target[1:]}"
        return f"{label} ({target})" if label not in target else label or target

    return _MARKUP.sub(shown, text)


def _latest(chat: Conversation, events: list[Node]) -> list[tuple[str, Node, Node]]:
    """Each message's stamp, its first record, and that of its last edit."""
    said: dict[str, tuple[Node, Node]] = {}
    for event in events:
        kind, stamp = event.text("subtype"), event.needed("ts")
        if kind in ("message_changed", "message_deleted"):
            new, old = event.child("message") or event, event.child("original")
            stamp = event.text("deleted_ts", "original_ts") or (old or new).text("ts")
            if kind == "message_deleted":
                said.pop(stamp, None)
            else:
                said[stamp] = (said[stamp][0] if stamp in said else new, new)
        elif kind in _SAID:
            said.setdefault(stamp, (event, event))
        if kind not in _SAID:
            why = {"message_changed": "earlier versions", "message_deleted": DELETED}
            chat.skip({**why, "tombstone": DELETED}.get(kind, NOTICES))
    return [(stamp, *records) for stamp, records in said.items()]


def _add(chat: Conversation, stamp: str, first: Node, last: Node, names: dict[str, str]) -> None:
    last.require("text", "files", "attachments", "blocks")
    user, is_bot = first.text("user") or first.child("comment").text("user"), "bot_id" in first
    name = names.get(user) or first.text("username") or first.child("bot_profile").text("name")
    cards = [card.text("text", "fallback", "title") for card in last.children("attachments")]
    # Beside a person's text, a card is only the preview of a link.
    texts = [last.text("text"), *cards * (is_bot or not last.text("text"))]
    files = [attached(file.text("name", "title")) for file in last.children("files")]
    chat.say(
        first.place,
        *(_plain(text, names) for text in texts),
        *files,
        name=name or user or first.needed("user", "bot_id"),
        role="assistant" * bool(first.get("bot_id")),
        at=stamp,
    )


def read(documents: list[Document]) -> Iterator[Conversation]:
    names: dict[str, str] = {}
    members: dict[str, list[object]] = {}
    channels: dict[str, list[Node]] = {}
    for document in documents:
        path, nodes = PurePosixPath(document.source.path), objects(document)
        if path.name in LISTS and document.source.packed:
            for node in nodes:
                name = _person(node.child("profile")) or node.text("real_name", "name")
                names[node.text("id")] = name
                members[node.text("id")] = node.list_of("members")
            continue
        events = [e for n in nodes for e in (n.children("messages") if "messages" in n else [n])]
        is_day = re.fullmatch(r"\d{4}-\d\d-\d\d", path.stem)
        key = str(path.parent if is_day else path.with_suffix("")) * document.source.packed
        for event in events:
            channels.setdefault(key or event.text("channel"), []).append(event)
            if name := _person(event.child("user_profile")):
                names.setdefault(event.text("user"), name)
    for key, events in channels.items():
        folder = PurePosixPath(key).name
        people = ", ".join(names.get(str(id_), str(id_)) for id_ in members.get(folder, []))
        title = people or (folder and f"#{names.get(folder) or folder}")
        chat = Conversation(folder, title, "by_date", open_cast=True)
        for message in _latest(chat, events):
            _add(chat, *message, names)
        yield chat
