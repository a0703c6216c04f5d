"""What the summary model is asked, in batches that fit, and how its answer is read."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from pydantic import BaseModel, ValidationError

from longthread import prompts
from longthread.errors import ModelFailure
from longthread.memory.quoting import escape, quote, spoken
from longthread.memory.summary.items import CLOSED, EARLIER, Change, parse
from longthread.memory.text import values
from longthread.memory.text.messages import Line
from longthread.memory.text.secrets import mask
from longthread.memory.text.tokens import (
    count_json,
    count_messages,
    count_text,
    excerpt,
    head,
    split,
)
from longthread.memory.text.words import terms

SCHEMA_TOKENS = count_json(prompts.changes_schema(10))
_EXAMPLE_FROM = 900  # a smaller budget has no room for the example
_FEW_NOTES = 2  # a small model copies out the notes that it is shown
_HINT_TOKENS = 40
_ITEM_TOKENS = 80


class _Note(BaseModel):
    text: str
    kind: str = "fact"
    replaces: int | None = None


class _Answer(BaseModel):
    changes: list[_Note]


def _ask(notes: Sequence[str], said: Sequence[str], hint: str = "") -> HumanMessage:
    numbered = "\n".join(f"{n}. {note}" for n, note in enumerate(notes, 1))
    blocks = [quote("notes", numbered), quote("messages", "\n".join(said)), hint]
    return HumanMessage("\n".join(filter(None, blocks)))


_EXAMPLE = [
    _ask(prompts.EXAMPLE_NOTES, prompts.EXAMPLE_MESSAGES, prompts.WHAT_IS_NEW),
    AIMessage(json.dumps({"changes": prompts.EXAMPLE_CHANGES})),
]
_EXAMPLE_TEXTS = {*prompts.EXAMPLE_NOTES, *(note["text"] for note in prompts.EXAMPLE_CHANGES)}


def masked(lines: Sequence[Line]) -> list[Line]:
    return [replace(line, text=mask(line.text)) for line in lines]


@dataclass
class Request:
    messages: list[BaseMessage]
    schema: dict[str, Any]
    notes: list[str]
    lines: list[Line]


class Drafter:
    """Cuts a run of messages into requests for the summary model, each within the budget."""

    def __init__(self, instructions: str, budget: int, hint: str = "", small: bool = False) -> None:
        coached = budget >= _EXAMPLE_FROM
        self._lead = [SystemMessage(instructions), *(_EXAMPLE if coached else [])]
        question, allowed = prompts.WHAT_IS_NEW * coached, min(_HINT_TOKENS, budget // 30)
        self._hint = f"{question} {head(hint, allowed)}".strip()
        frame = count_messages([*self._lead, _ask([], [], question)]) + allowed + 2
        self.room = budget - SCHEMA_TOKENS - frame
        self.is_usable = self.room >= 24
        self._small = small
        self._notes_room = min(40 if small else budget // 4, self.room // 3)

    def batches(self, lines: Sequence[Line]) -> list[list[Line]]:
        """What people said goes in whole. A tool's result may take half a batch."""
        room = self.room - self._notes_room
        batches: list[list[Line]] = []
        left = 0
        for line in lines:
            line = replace(line, speaker=head(line.speaker, room // 4))
            text = escape("\n ".join(line.text.strip().splitlines()))
            space = room - count_text(f"{line.speaker}: \n") - 2
            for part in [excerpt(text, room // 2)] if line.role == "tool" else split(text, space):
                piece = replace(line, text=part.replace("\n ", "\n"))
                cost = count_text(spoken(piece) + "\n")
                if cost > left:
                    batches.append([])
                    left = room
                batches[-1].append(piece)
                left -= cost
        return batches

    def request(self, summary: str, batch: list[Line]) -> Request:
        """Show the items that the batch is most likely to change, as many as fit."""
        said = [spoken(line) for line in batch]
        words = set(terms("\n".join(said)))
        items = [mask(row.text) for row in parse(summary) if row.text and not row.closed]
        items = [item for item in dict.fromkeys(items) if not item.startswith(EARLIER)]
        used = count_text("\n".join(said))
        left, shown = self.room - used, set()
        likely = sorted(items, key=lambda item: len(words.intersection(terms(item))))[::-1]
        for item in likely[: _FEW_NOTES if self._small else None]:
            if (cost := count_text(f"{len(items)}. {escape(item)}\n") + 1) <= left:
                left -= cost
                shown.add(item)
        notes = [item for item in items if item in shown]
        schema = prompts.changes_schema(max(6 if self._small else 12, used // 80))
        return Request([*self._lead, _ask(notes, said, self._hint)], schema, notes, batch)


def _cite(text: str, lines: Sequence[Line]) -> list[int]:
    """The turn that best matches the item, and those that hold its other values and names."""
    words = set(terms(text))
    best = max(lines, key=lambda line: len(words.intersection(terms(line.text))))
    turns = {best.turn}
    names = re.findall(r"(?<=[a-z] )[A-Z][a-z]+", text)
    for detail in [*(value.text for value in values.find(text)), *names]:
        holding = [line.turn for line in lines if detail in line.text]
        if turns.isdisjoint(holding):
            turns.update(holding[:1])
    return sorted(turns)[:3]


class Unreadable(ModelFailure):
    def __init__(self) -> None:
        super().__init__(
            "The summary model's answer was empty, cut off or not the JSON that was asked for."
        )


def read(answer: object, request: Request) -> list[Change]:
    """The model's answer as changes."""
    try:
        notes = _Answer.model_validate(answer).changes
    except ValidationError:
        raise Unreadable from None
    changes = []
    for note in notes:
        text = mask(" ".join(note.text.split())).removeprefix("- ").removeprefix(CLOSED)
        if count_text(text) > _ITEM_TOKENS:
            text = head(text, _ITEM_TOKENS).rpartition(" ")[0] or head(text, _ITEM_TOKENS)
            text += "…"
        number = note.replaces or 0
        old = request.notes[number - 1] if 0 < number <= len(request.notes) else ""
        if terms(text) and text not in _EXAMPLE_TEXTS and not text.endswith(":"):
            changes.append(
                Change(
                    section=prompts.KINDS.get(note.kind, "Facts"),
                    text=text,
                    turns=_cite(text, request.lines),
                    replaces=old,
                    closed=note.kind == "task_done",
                )
            )
    return changes
