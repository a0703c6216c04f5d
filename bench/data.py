"""The public conversations that the benchmarks read."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages

Conversation = dict[str, Any]


def load(folder: Path, name: str) -> list[Conversation]:
    """One file's conversations, with LangChain messages that each have an id."""
    lines = (folder / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    conversations = [json.loads(line) for line in lines]
    for conversation in conversations:
        conversation["messages"] = convert_to_messages(
            {"id": f"m{n}", **message} for n, message in enumerate(conversation["messages"])
        )
    return conversations


def join(conversations: list[Conversation]) -> list[BaseMessage]:
    """Several conversations as one, with ids kept apart."""
    return [
        message.model_copy(update={"id": f"{conversation['id']}/{message.id}"})
        for conversation in conversations
        for message in conversation["messages"]
    ]


def exchanges(messages: list[BaseMessage]) -> list[tuple[BaseMessage, BaseMessage]]:
    """Each user message that is followed by an assistant message, with that reply."""
    pairs = pairwise(messages)
    return [(one, two) for one, two in pairs if (one.type, two.type) == ("human", "ai")]
