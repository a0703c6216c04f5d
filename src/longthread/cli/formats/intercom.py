"""Intercom's conversations, as its API and its JSON export give them."""

from collections.abc import Iterator

from longthread.cli.formats import markup
from longthread.cli.formats.fields import role_for
from longthread.cli.formats.nodes import Document, Node, objects
from longthread.cli.formats.rows import DELETED, NOTES, NOTICES, Conversation, attached

_OPENINGS = ("source", "conversation_message")  # since version 2.0 of the API, and before it
# A reply that also assigns, opens or closes the conversation has the type of that action.
_SAID = {"comment", "message", "quick_reply", "open", "close", "assignment", "assign_and_reopen"}
_SAID |= {"assign_and_unsnooze", "away_mode_assignment"}


def fits(node: Node) -> bool:
    is_opened = any(isinstance(node.get(key), Node) and "author" in node[key] for key in _OPENINGS)
    return "conversation_parts" in node or is_opened


def _add(chat: Conversation, part: Node, kind: str, at: str) -> None:
    files = [attached(file.text("name")) for file in part.children("attachments")]
    if part.get("redacted"):
        return chat.skip(DELETED)
    if "note" in kind:
        return chat.skip(NOTES)
    if not files and not part.text("body"):
        return chat.skip(NOTICES)
    author = part.child("author")
    role = "assistant" if author.get("type") == "team" else author.needed("type")
    if kind not in _SAID and role_for(role) != "user":
        return chat.skip(f"parts of type {kind[:40]}")
    text = markup.text_of(part.text("body"))
    chat.say(part.place, text, *files, name=author.text("name"), role=role, at=at)


def read(documents: list[Document]) -> Iterator[Conversation]:
    for node in (node for document in documents for node in objects(document)):
        node.require("conversation_parts", *_OPENINGS)
        opening = node.child("source") or node.child("conversation_message")
        title = node.text("title") or markup.text_of(opening.text("subject"))
        chat = Conversation(node.text("id"), title, "by_date")
        if opening:
            _add(chat, opening, "comment", node.text("created_at"))
        is_flat = isinstance(node.get("conversation_parts"), list)
        holder = node if is_flat else node.child("conversation_parts")
        parts, total = holder.children("conversation_parts"), holder.get("total_count")
        chat.skip("replies, which a list of conversations lacks", "conversation_parts" not in node)
        chat.skip("parts that the file lacks", total - len(parts) if isinstance(total, int) else 0)
        for part in parts:
            _add(chat, part, part.needed("part_type"), part.text("created_at"))
        yield chat
