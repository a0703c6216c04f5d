"""What survives on support tickets and bookings, joined four at a time, with a real model."""

from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from bench import data
from bench.answers import system
from longthread.memory.text import values
from longthread.memory.text.messages import text_of

BUDGET = 1000


def _text(messages: list[BaseMessage]) -> str:
    return "\n".join(map(text_of, messages))


def _fours(conversations: list[Any], groups: int) -> list[list[Any]]:
    return [conversations[n : n + 4] for n in range(0, len(conversations), 4)][:groups]


def _question(slot: str) -> str:
    service, _, field = slot.partition(".")
    return f"What is the {field.replace('_', ' ')} for {service.partition('_')[0]}?"


def measure(
    folder: Path, model: BaseChatModel, names: list[str], tickets: int, bookings: int
) -> dict[str, Any]:
    changed = [chat for chat in data.load(folder, "bookings") if chat["changes"]]
    # Shortest first, so that a slow model can finish a group.
    with_ids = [ticket for ticket in data.load(folder, "airline") if ticket["values"]]
    with_ids.sort(key=lambda ticket: len(_text(ticket["messages"])))
    results = {}
    for name in names:
        counts = dict.fromkeys(["last values", "lost", "lost when asked"], 0)
        for four in _fours(changed, bookings):
            memory = system(name, model, BUDGET)
            memory.replay(data.join(four))
            for change in (change for chat in four for change in chat["changes"]):
                asked, last = memory.prompt(_question(change["slot"])), change["last"].lower()
                counts["last values"] += 1
                counts["lost"] += last not in _text(memory.memory()).lower()
                counts["lost when asked"] += last not in _text(asked).lower()
        counts |= dict.fromkeys(["ids", "ids kept", "ids invented"], 0)
        for four in _fours(with_ids, tickets):
            memory = system(name, model, BUDGET)
            memory.replay(messages := data.join(four))
            kept, said = _text(memory.memory()), _text(messages).lower()
            ids = {value for ticket in four for value in ticket["values"]}
            counts["ids"] += len(ids)
            counts["ids kept"] += sum(value in kept for value in ids)
            counts["ids invented"] += sum(v.lower() not in said for v in values.references(kept))
        results[name] = counts
    return results
