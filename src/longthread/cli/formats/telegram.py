"""Telegram Desktop's `result.json`, of one chat or of a whole account."""

from collections.abc import Iterator

from longthread.cli.formats.nodes import Document, Node, objects
from longthread.cli.formats.rows import NOTICES, Conversation, attached, quoted

_LISTS = ("chats", "left_chats")


def fits(node: Node) -> bool:
    first = node.first("messages")
    is_chat = "date" in first and not first.keys().isdisjoint(["from_id", "actor", "text_entities"])
    return is_chat or any(isinstance(node.get(k), Node) and "list" in node[k] for k in _LISTS)


def _text(message: Node) -> str:
    """Formatted text is a list of pieces."""
    if not isinstance(message.get("text"), list):
        return message.text("text")
    return "".join(
        piece.text("text") + f" ({piece.text('href')})" * ("href" in piece)
        if isinstance(piece, Node)
        else str(piece)
        for piece in message["text"]
    )


def _sent(message: Node) -> str:
    """What came with the text."""
    if poll := message.child("poll"):
        answers = " / ".join(answer.text("text") for answer in poll.children("answers"))
        return attached(f"{poll.text('question')} {answers}", "poll")
    for key, kind in ("contact_information", "contact"), ("location_information", "location"):
        if about := message.child(key):
            facts = [message.text("place_name"), message.text("address"), *map(about.text, about)]
            return attached(" ".join(filter(None, facts)), kind)
    if "file" in message or "media_type" in message:
        kind = message.text("media_type").replace("_", " ") or "file"
        return attached(message.text("sticker_emoji", "file_name"), kind)
    return attached(kind="image") * ("photo" in message)


def _conversation(node: Node, owner: str) -> Conversation:
    node.require("messages")
    chat = Conversation(node.text("id"), node.text("name"), open_cast=True)
    for message in node.children("messages"):
        if (kind := message.text("type")) in ("service", "unsupported"):
            chat.skip(NOTICES)
            continue
        if kind != "message":
            raise message.place.problem(f"{quoted(kind)} is not a type of message")
        message.require("from", "from_id")
        message.require("text")
        sender, origin = message.text("from_id"), message.text("forwarded_from")
        chat.say(
            message.place,
            attached(origin, "forwarded from") * bool(origin),
            _sent(message),
            _text(message),
            name=message.text("from") or f"Deleted account {sender}",
            role="user" * bool(owner and sender.removeprefix("user") == owner),
            at=message.needed("date_unixtime", "date"),  # `date` is in a zone that it does not name
        )
    return chat


def read(documents: list[Document]) -> Iterator[Conversation]:
    for node in (node for document in documents for node in objects(document)):
        owner = node.child("personal_information").text("user_id")
        chats = [chat for key in _LISTS for chat in node.child(key).children("list")]
        for chat in [node] if node.keys().isdisjoint(_LISTS) else chats:
            yield _conversation(chat, owner)
