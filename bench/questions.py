"""The questions that a real model is asked, and how its answers are scored."""

import random
import re
from collections import Counter
from typing import Any

from langchain_core.messages import BaseMessage

from bench.data import Conversation

# For these kinds of BEAM's, the labelled answer describes a good reply, so no words need match.
_NOT_FACTS = ("contradiction_resolution", "instruction_following", "preference_following")


def sample(
    chat: Conversation, length: int | None, count: int
) -> tuple[list[BaseMessage], list[Any]]:
    """The chat's first `length` messages, and a seeded sample of the questions they answer."""
    messages = chat["messages"][:length]
    ids = {message.id for message in messages}
    probes = [
        probe
        for probe in chat["probes"]
        if ids >= set(probe["evidence"]) and probe.get("kind") not in _NOT_FACTS
    ]
    random.Random(0).shuffle(probes)  # so that a larger sample reuses a smaller one's answers
    return messages, probes[:count]


def phrase(probe: dict[str, Any]) -> str:
    return f"{probe['question']} Answer in a few words."


def f1(answer: str, truth: str) -> float:
    """Word overlap, without case, punctuation or articles."""
    ours, theirs = (
        Counter(w for w in re.findall(r"\w+", text.lower()) if w not in ("a", "an", "the"))
        for text in (answer, truth)
    )
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total() or 1)
