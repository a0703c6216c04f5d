"""Conversations with questions, and the words that must be in the prompt to answer each."""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from bench import data


@dataclass(frozen=True)
class Probe:
    group: str  # the data set
    kind: str
    question: str
    quotes: list[tuple[str, str]]  # each with the id of its message
    at: int | None = None  # how many messages came before it, if not all

    def is_met(self, prompt: str) -> bool:
        prompt = flat(prompt)
        return all(flat(quote) in prompt for _, quote in self.quotes)


@dataclass(frozen=True)
class Case:
    chat: str  # cases of one chat are held out together
    messages: list[BaseMessage]
    probes: list[Probe]


def flat(text: str) -> str:
    return " ".join(text.split())


def _own(name: str) -> list[dict[str, Any]]:
    lines = Path(__file__).with_name(f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def _published(group: str, chat: data.Conversation) -> Iterator[Probe]:
    said = {message.id: message.text for message in chat["messages"]}
    for probe in chat["probes"]:
        ids = probe["evidence"]
        quotes = probe.get("quotes") or [said[id] for id in ids]
        kind = probe.get("kind") or ("1 message", "2 messages", "3 or more")[min(len(ids), 3) - 1]
        yield Probe(group, kind, probe["question"], list(zip(ids, quotes, strict=True)))
    for own in _own("replies"):
        if own["chat"] == chat["id"]:
            quote = said[own["message"]][slice(*own["span"])]
            yield Probe("Replies", "all", own["question"], [(own["message"], quote)])


def _with_preferences(chat: data.Conversation, pairs: list[dict[str, Any]]) -> Case:
    """Each preference is said once, somewhere in the chat."""
    dice, messages, probes = random.Random(chat["id"]), list(chat["messages"]), []
    for n, pair in enumerate(pairs):
        at = 2 * dice.randrange(1, len(messages) // 2 - 5)
        messages[at:at] = [HumanMessage(pair["said"], id=f"p{n}"), AIMessage("Noted.", id=f"r{n}")]
        kind = "English" if pair["language"] == "en" else "other languages"
        probes.append(Probe("Preferences", kind, pair["request"], [(f"p{n}", pair["said"])]))
    return Case(chat["id"], messages, probes)


def cases(folder: Path) -> Iterator[Case]:
    for name, group in (("locomo", "LoCoMo"), ("beam", "BEAM"), ("beam-1m", "BEAM-1M")):
        chats = data.load(folder, name)
        for n, chat in enumerate(chats):
            yield Case(chat["id"], chat["messages"], list(_published(group, chat)))
            if group == "BEAM":
                yield _with_preferences(chat, _own("preferences")[n :: len(chats)])
