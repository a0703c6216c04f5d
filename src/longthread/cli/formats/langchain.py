"""LangChain's messages, however they were dumped, and the state of a LangGraph thread."""

from collections.abc import Iterator

from longthread.cli.formats.fields import column
from longthread.cli.formats.nodes import Document, Node, objects
from longthread.cli.formats.rows import REASONING, TOOL_STEPS, Conversation, Row

_TYPES = {"human", "ai", "system", "tool", "function", "chat", "remove"}
_FIELDS = {"type", "content", "name", "id", "role", "created_at", "tool_calls", "tool_call_id"}
_STATES = ("values", "channel_values")


def _type(node: Node) -> str:
    """`dumpd` names the class. A chunk's type is its class's name too."""
    path = node.get("id") if "lc" in node else None
    name = path[-1] if isinstance(path, list) and path else node.get("type")
    return str(name).lower().removesuffix("chunk").removesuffix("message")


def _is_message(node: object) -> bool:
    if not isinstance(node, Node) or _type(node) not in _TYPES:
        return False
    return "content" in node or any(isinstance(node.get(k), Node) for k in ("data", "kwargs"))


def _state(node: Node) -> Node:
    return next((node[key] for key in _STATES if isinstance(node.get(key), Node)), node)


def fits(node: Node) -> bool:
    state = _state(node)
    # Another product's message may have a type of these names, beside a speaker, date or ticket.
    others = {key for key in node if column(key)} - _FIELDS
    is_ours = _is_message(node) and not others
    return (
        is_ours
        or _is_message(state.first("messages"))
        or (state is not node and "messages" in state)
    )


def _add(chat: Conversation, node: Node) -> None:
    kind = _type(node)
    body = node.child("kwargs") or node.child("data") or node
    more = body.child("additional_kwargs")
    if kind in ("function", "remove"):
        return chat.skip(TOOL_STEPS)
    body.require("content")
    chat.skip(REASONING, bool(more.get("reasoning_content")))
    extra = {
        "id": body.text("id"),
        "tool_calls": body.list_of("tool_calls") or more.list_of("tool_calls"),
        "tool_call_id": body.text("tool_call_id"),
    }
    role = kind if kind in _TYPES - {"chat"} else body.needed("role", "type")
    at = more.text("created_at", "timestamp") or body.text("created_at")
    chat.rows.append(Row(node.place, body["content"], body.text("name"), role, at, extra))


def _thread(node: Node) -> Conversation:
    state, config = _state(node), node.child("config").child("configurable")
    node.require("messages", *_STATES)
    holders = (node, node.child("checkpoint"), config, node.child("metadata"))
    id_ = next(filter(None, (holder.text("thread_id") for holder in holders)), "")
    chat = Conversation(id_, node.text("title") or node.child("metadata").text("title"))
    if state.get("chapter") and not state.get("folded"):
        cause = "this state lacks the thread's folded messages; use `longthread export`"
        raise state.place.problem(cause)
    for message in state.children("messages"):
        _add(chat, message)
    return chat


def read(documents: list[Document]) -> Iterator[Conversation]:
    for document in documents:
        nodes, chat, seen = objects(document), Conversation(), set()
        if _is_message(nodes[0]):
            for node in nodes:
                _add(chat, node)
            yield chat
            continue
        for node in nodes:
            # A thread's history is a list of its states, from the newest back.
            chat = _thread(node)
            if not chat.id or chat.id not in seen:
                yield chat
            seen.add(chat.id)
