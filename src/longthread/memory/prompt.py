"""Builds the chat model's prompt within its budget: stable parts first, recalled lines last."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from longthread import prompts
from longthread.errors import InputError
from longthread.memory.quoting import data, escape, quote, recalled_block
from longthread.memory.recall.excerpts import focus
from longthread.memory.recall.packing import Room
from longthread.memory.summary.condensing import Relevance
from longthread.memory.summary.items import for_prompt
from longthread.memory.text.messages import Line, group, is_complete, text_of
from longthread.memory.text.tokens import count_message, count_messages, count_text

SUMMARY_SHARE = 4  # the summary gets a quarter of the budget
_SMALLEST = 30  # tokens left to a message that is cut down
_RECALL_TOKENS = 1400  # the most that recall may take while recent messages need the room
_RECENT_SHARE = 10  # of the room, which they keep whatever is recalled


def in_force(messages: Sequence[BaseMessage], budget: int) -> list[BaseMessage]:
    """The system messages that stay in every prompt: each text once, the newest that fit."""
    distinct: dict[str, BaseMessage] = {}
    for message in messages:
        if message.type == "system":
            distinct[message.text] = distinct.pop(message.text, message)
    kept: list[BaseMessage] = []
    for message in reversed(distinct.values()):
        if not kept or count_messages([message, *kept]) <= budget // 2:
            kept.insert(0, message)
    return kept


def _plain_name(message: BaseMessage) -> BaseMessage:
    """OpenAI refuses a name with spaces or some punctuation in it."""
    name = re.sub(r"[\s<|\\/>]+", "_", message.name)[:40] if message.name else message.name
    return message if name == message.name else message.model_copy(update={"name": name})


def _valid(unit: list[BaseMessage]) -> list[BaseMessage]:
    """Providers refuse a call without its result, a result without its call, and empty content."""
    if is_complete(unit):
        return [_plain_name(m) for m in unit if m.type == "tool" or text_of(m).strip()]
    said = [AIMessage(text_of(m)) for m in unit if m.type == "ai"]
    results = "\n".join(text_of(m) for m in unit if m.type == "tool")
    return [*said, *data("A tool's result:", "recalled", results)[:1]]


def _shrink(
    unit: list[BaseMessage], room: int, relevance: Relevance | None = None
) -> list[BaseMessage]:
    """Cut the longest contents until the unit fits. Reasoning blocks are signed, so they stay."""
    if count_messages(unit) <= room:
        return unit
    fixed = [m for m in unit if isinstance(m, AIMessage) and m.tool_calls]
    rest = sorted((m for m in unit if m not in fixed), key=count_message)
    left, cut = room - count_messages(fixed), {}
    for n, message in enumerate(rest):
        share, short = left // (len(rest) - n), message
        if count_message(message) > share:
            frame = count_message(message.model_copy(update={"content": ""}))
            text = focus(text_of(message), share - frame, relevance)
            short = message.model_copy(update={"content": text})
        cut[id(message)] = short
        left -= count_message(short)
    if left >= 0:
        return [cut.get(id(message), message) for message in unit]
    # The calls themselves are too long: tell the model of the step instead.
    told = "\n".join(map(text_of, unit))
    frame = count_messages(data("Your last step:", "recalled", " ")[:1])
    return data("Your last step:", "recalled", focus(escape(told), room - frame, relevance))[:1]


@dataclass
class Plan:
    """What is certain to be sent, and the room that recent and recalled messages share."""

    instructions: list[BaseMessage]
    notes: list[BaseMessage]
    past: list[list[BaseMessage]]  # the units before the newest user message
    question: list[BaseMessage]
    steps: list[list[BaseMessage]]  # the tool steps since, but for the last
    step: list[BaseMessage]
    left: int
    tools: int
    relevance: Relevance | None

    @property
    def room(self) -> Room:
        older = sum(map(count_messages, [*self.past, *self.steps]))
        free = max(self.left - older, 0)
        kept = min(older, self.left // _RECENT_SHARE)
        return Room(free, max(free, min(self.left - kept, _RECALL_TOKENS)))

    def _whole(self, room: int) -> list[list[BaseMessage]]:
        """The newest units that fit."""
        units: list[list[BaseMessage]] = []
        for unit in reversed([*self.past, *self.steps]):
            if (room := room - count_messages(_valid(unit))) < 0:
                break
            units.append(unit)
        return units[::-1]

    @property
    def shown(self) -> set[str]:
        """The ids of the messages that recall need not search, however much it takes."""
        units = [self.question, self.step, *self._whole(self.left - self.room.most)]
        return {message.id or "" for unit in units for message in unit}

    def build(self, recalled: Sequence[Line] = ()) -> tuple[list[BaseMessage], dict[str, int]]:
        """The prompt, and the size of each of its parts."""
        lines = list(recalled)
        while lines and count_messages(recalled_block(lines)) > self.left:
            lines.pop(0)
        whole = self._whole(self.left - count_messages(recalled_block(lines)))
        repeated = {message.id for unit in whole for message in unit}
        block = recalled_block([line for line in lines if line.id not in repeated])
        split = max(len(whole) - len(self.steps), 0)
        recent, steps = (
            [m for u in us for m in _valid(u)] for us in (whole[:split], whole[split:])
        )
        room = self.left - count_messages([*block, *steps])
        # The reply that the user has just read is worth an excerpt, with what it answered.
        last = [m for unit in self.past[-2:] for m in _valid(unit) if len(unit) == 1]
        if split < len(last) and len(whole) >= len(self.steps) and room >= 2 * _SMALLEST:
            recent = _shrink(last, room, self.relevance)
        opens_with_reply = recent and recent[0].type == "ai"
        parts = {
            "instructions": self.instructions,
            "summary": self.notes[:1] if opens_with_reply else self.notes,
            "recent": recent,
            "recalled": block,
            "question": [*self.question, *steps, *self.step],
        }
        prompt = [message for part in parts.values() for message in part]
        sizes = {name: count_messages(part) for name, part in parts.items()}
        return prompt, sizes | ({"tools": self.tools} if self.tools else {})


def plan(
    instructions: Sequence[BaseMessage],
    summary: str,
    messages: Sequence[BaseMessage],
    budget: int,
    tools: int = 0,
    relevance: Relevance | None = None,
) -> Plan:
    """Share out the budget: instructions, the newest user message, the summary, then the past."""
    allowed = max(
        budget * 9 // 10 - count_messages(instructions) - tools - 2 * _SMALLEST, _SMALLEST
    )
    system = [*instructions, *_shrink(in_force(messages, budget), allowed)]
    units = group([message for message in messages if message.type != "system"])
    asked = max((n for n, unit in enumerate(units) if unit[0].type == "human"), default=0)
    question, steps, past = units[asked : asked + 1], units[asked + 1 :], units[:asked]

    room = budget - count_messages(system) - tools
    if room < 2 * _SMALLEST:
        raise InputError(
            f"Instructions, system messages and tools leave {room} tokens for the conversation. "
            "Shorten them, or raise max_prompt_tokens."
        )
    step = _valid(steps.pop()) if steps else []
    reserved = min(count_messages(step), room // 2)
    current = _valid(question[0]) if question else []
    frame = count_messages(data(prompts.NOTES_LEAD, "notes", " "))
    share = budget // SUMMARY_SHARE
    if count_messages(current) > room - reserved:
        # It has to be cut anyway, so it leaves room for what must be in every prompt.
        spared = min(count_text(summary) + frame, share, (room - reserved) // 3) if summary else 0
        current = _shrink(current, room - reserved - spared)
    room -= count_messages(current)

    allowed = min(share, room - reserved - frame)
    text = for_prompt(escape(summary), allowed, relevance) if allowed >= _SMALLEST else ""
    notes = data(prompts.NOTES_LEAD, "notes", text.strip())
    room -= count_messages(notes)
    step = _shrink(step, room, relevance)
    return Plan(
        system, notes, past, current, steps, step, room - count_messages(step), tools, relevance
    )


def instructions_for(own: str | list[Any], user_profile: str, today: date) -> list[BaseMessage]:
    """`own` is the system prompt, as text or as blocks."""
    profile = f"About the user:\n{quote('profile', user_profile)}" if user_profile else ""
    ours = "\n".join(filter(None, [prompts.MEMORY_RULE, profile, prompts.TODAY.format(day=today)]))
    if isinstance(own, str):
        return [SystemMessage(f"{own}\n{ours}".strip())]
    return [SystemMessage([*own, {"type": "text", "text": ours}])]
