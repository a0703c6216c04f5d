"""Claude's `conversations.json`."""

from collections.abc import Iterator

from longthread.cli.formats.nodes import Document, Node, branch, objects
from longthread.cli.formats.rows import (
    BRANCHES,
    REASONING,
    TOOL_STEPS,
    Conversation,
    attached,
    quoted,
)
from longthread.runtime import limits

_UNSAID = {"thinking": REASONING, "tool_use": TOOL_STEPS, "tool_result": TOOL_STEPS}


def fits(node: Node) -> bool:
    return "chat_messages" in node


def _kept(node: Node, messages: list[Node]) -> list[Node]:
    """An edit or a retry starts a branch. Where none is marked as kept, the newest is."""
    if not any(message.text("parent_message_uuid") for message in messages):
        return messages
    by_id = {message.needed("uuid"): message for message in messages}
    parents = {id_: message.text("parent_message_uuid") for id_, message in by_id.items()}
    if (leaf := node.text("current_leaf_message_uuid")) not in by_id:
        inner = set(parents.values())
        leaves = [id_ for id_ in reversed(by_id) if id_ not in inner] or [*by_id]
        leaf = max(leaves, key=lambda id_: by_id[id_].text("created_at"))
    return [by_id[id_] for id_ in branch(parents, leaf, node.place)]


def _add(chat: Conversation, message: Node) -> None:
    message.require("text", "content")
    # `text` runs the reasoning into the answer, so it serves only where there are no blocks.
    blocks = message.children("content")
    parts = [] if blocks else [message.text("text")]
    for block in blocks:
        if (kind := block.text("type")) in ("text", "voice_note"):
            parts.append(block.text("text"))
        elif kind not in _UNSAID and block.get("text"):
            raise block.place.problem(f"it is unclear whether text of type {quoted(kind)} was said")
        else:
            chat.skip(_UNSAID.get(kind, f"content of type {kind[:40]}"))
    names, room = set(), limits.MESSAGE_CHARACTERS // 2
    for file in message.children("attachments") + message.children("files"):
        # A long paste becomes an attachment, though it is what the user said.
        name, text = file.text("file_name"), file.text("extracted_content")
        if text or name not in names:
            fits_in = (room := room - len(text)) >= 0
            chat.skip("attachments that are too long", bool(text) and not fits_in)
            parts += [attached(name), text * fits_in]
        names.add(name)
    chat.say(message.place, *parts, role=message.needed("sender"), at=message.text("created_at"))


def read(documents: list[Document]) -> Iterator[Conversation]:
    for node in (node for document in documents for node in objects(document)):
        node.require("chat_messages")
        chat, messages = (
            Conversation(node.text("uuid"), node.text("name")),
            node.children("chat_messages"),
        )
        kept = _kept(node, messages)
        chat.skip(BRANCHES, len(messages) - len(kept))
        for message in kept:
            _add(chat, message)
        yield chat
