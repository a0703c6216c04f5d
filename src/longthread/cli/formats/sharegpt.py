"""ShareGPT: `conversations`, of turns with `from` and `value`."""

from collections.abc import Iterator

from longthread.cli.formats import markup, messages, records
from longthread.cli.formats.nodes import Document, Node, objects
from longthread.cli.formats.rows import TOOL_STEPS, Conversation

_LISTS = ("conversations", "items")  # in data sets, and on the site itself
_MODELS = {"bing", "bard", "claude"}
# Calls and their results come as free text, with no ids to pair them by.
_TOOLS = {"function_call", "observation", "function", "function_response", "tool", "tool_call"}


def fits(node: Node) -> bool:
    return any({"from", "value"} <= node.first(key).keys() for key in _LISTS)


def read(documents: list[Document]) -> Iterator[Conversation]:
    for node in (node for document in documents for node in objects(document)):
        node.require(*_LISTS)
        chat, turns = messages.about(node), []
        for turn in node.children(next(key for key in _LISTS if key in node)):
            speaker = turn.text("from").casefold()
            if speaker in _TOOLS:
                chat.skip(TOOL_STEPS)
            else:
                fields = {**turn, "from": "gpt"} if speaker in _MODELS else turn
                # The site kept each reply as it was drawn.
                if str(turn.get("value")).startswith('<div class="markdown'):
                    fields = {**fields, "value": markup.text_of(turn["value"])}
                turns.append(records.record(turn.place, fields.items()))
        yield records.one(turns, chat)
