"""ChatGPT's `conversations.json`: a tree of messages, of which one branch was kept."""

import re
from collections.abc import Iterator

from longthread.cli.formats.nodes import Document, Node, branch, objects
from longthread.cli.formats.rows import (
    BRANCHES,
    NOTICES,
    REASONING,
    TOOL_STEPS,
    Conversation,
    attached,
)

_UNSAID = {
    "thoughts": REASONING,
    "reasoning_recap": REASONING,
    "user_editable_context": "custom instructions",
    "model_editable_context": "custom instructions",
    "system_error": NOTICES,
}
# The app draws these as citations and widgets. Only an entity's name is part of the sentence.
_ENTITY = re.compile(r'\ue200\w{0,20}entity\ue202\["[^"]{0,99}",\s?"([^"]{1,300})"')
_MARKUP = re.compile(r"\ue200[^\ue200\ue201]*+\ue201|【[\d:]+†[^【】]*+】|[\ue203-\ue206]")


def fits(node: Node) -> bool:
    return isinstance(node.get("mapping"), Node)


def _part(part: object) -> str:
    if isinstance(part, Node):
        kind = part.text("content_type")
        return part.text("text") or attached(kind="image") * ("image" in kind)
    text = "" if part is None else str(part)
    return _MARKUP.sub(lambda mark: m[1] if (m := _ENTITY.match(mark[0])) else "", text)


def _why_unsaid(message: Node, role: str, kind: str) -> str:
    about = message.child("metadata")
    if kind in _UNSAID:
        return _UNSAID[kind]
    if message.get("channel") == "analysis" or about.get("is_thinking_preamble_message"):
        return REASONING
    if role == "tool" or message.text("recipient") not in ("", "all"):
        return TOOL_STEPS
    if role == "system" or about.get("is_visually_hidden_from_conversation"):
        return NOTICES
    return "" if kind in ("text", "multimodal_text", "code") else f"content of type {kind[:40]}"


def _add(chat: Conversation, message: Node) -> None:
    role, content = message.child("author").needed("role"), message.child("content")
    if why := _why_unsaid(message, role, content.text("content_type") or "text"):
        return chat.skip(why)
    content.require("parts", "text")
    files = [
        attached(file.text("name"))
        for file in message.child("metadata").children("attachments")
        if not file.text("mime_type", "mimeType").startswith("image/")
    ]
    parts = [*map(_part, content.list_of("parts")), content.text("text"), *files]
    chat.say(message.place, *parts, role=role, at=message.get("create_time"))


def _conversation(node: Node) -> Conversation:
    node.require("mapping")
    tree = node.child("mapping")
    parents = {key: tree.child(key).text("parent") for key in tree}
    if not (leaf := node.text("current_node")):
        leaves = parents.keys() - parents.values()
        if len(leaves) > 1:
            raise node.place.problem(
                "current_node is missing, so the branch that was kept is unknown"
            )
        leaf = next(iter(leaves), "")
    elif leaf not in parents:
        raise node.place.problem("current_node is not in the mapping")
    chat = Conversation(node.text("conversation_id", "id"), node.text("title"))
    path = branch(parents, leaf, node.place)
    if path and parents[path[0]] and tree.child(path[0]).child("message") and len(path) < len(tree):
        raise tree.child(path[0]).place.problem("this message's parent is not in the mapping")
    kept = [message for key in path if (message := tree.child(key).child("message"))]
    chat.skip(BRANCHES, sum(bool(tree.child(key).get("message")) for key in tree) - len(kept))
    for message in kept:
        _add(chat, message)
    if chat.rows and not chat.rows[0].at:
        chat.rows[0].at = node.get("create_time")
    return chat


def read(documents: list[Document]) -> Iterator[Conversation]:
    return (_conversation(node) for document in documents for node in objects(document))
