"""JSON of no one product: messages, or conversations that each hold a list of them."""

from collections.abc import Iterator

from longthread.cli.formats import records
from longthread.cli.formats.fields import bare, column
from longthread.cli.formats.nodes import Document, Node, objects
from longthread.cli.formats.rows import Conversation, Hints, Row

_LISTS = (
    *("messages", "conversation", "conversations", "comments", "chat", "turns", "dialog"),
    *("dialogue", "transcript", "history", "chathistory", "contents"),
)


def list_in(node: Node) -> str | None:
    """The field that holds a conversation's messages."""
    if "role" in node and "content" in node:
        return None
    lists = {bare(key[:100]): key for key, value in node.items() if isinstance(value, list)}
    return next((lists[name] for name in _LISTS if name in lists), None)


def about(node: Node) -> Conversation:
    """With the id, title and system prompt that stand beside a list of messages."""
    plain = (key for key, value in node.items() if isinstance(value, str | int))
    keys = {known[0]: key for key in plain if (known := column(key))}
    id_, title = keys.get("conversation") or keys.get("id"), keys.get("title") or keys.get("name")
    chat = Conversation(node.text(id_ or ""), node.text(title or ""), "either_way")
    if isinstance(prompt := node.get("system"), str) and prompt:
        chat.rows.append(Row(node.place, prompt, role="system"))
    return chat


def _records(nodes: list[Node]) -> list[records.Record]:
    return [records.record(node.place, node.items()) for node in nodes]


def read(document: Document, hints: Hints) -> Iterator[Conversation]:
    first = document.items[0]
    if all(isinstance(item, list) for item in document.items):
        for item in document.items:
            found = _records(objects(Document(document.source, item)))
            yield from records.conversations(found, hints)
    elif isinstance(first, Node) and list_in(first):
        for node in objects(document):
            if not (key := list_in(node)):
                raise node.place.problem("this conversation has no messages")
            found, chat = _records(node.children(key)), about(node)
            if len({str(each.fields.get("conversation")) for each in found}) > 1:
                yield from records.conversations(found, hints)
            else:
                yield records.one(found, chat)
    else:
        yield from records.conversations(_records(objects(document)), hints)
