"""Builds the chat model's prompt within its budget: stable parts first, recalled lines last."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from longthread import prompts
from longthread.errors import InputError
from longthread.memory.summary.items import for_prompt
from longthread.memory.text.dates import MONTHS
from longthread.memory.text.messages import Line, group, is_complete, text_of
from longthread.memory.text.tokens import count_message, count_messages, count_text, excerpt

SUMMARY_SHARE = 4  # the summary gets a quarter of the budget
_OUR_TAGS = re.compile(r"<(?=\s{0,9}/?\s{0,9}(?:notes|recalled|messages|profile)\b)", re.IGNORECASE)
_ACK = AIMessage(prompts.ACKNOWLEDGEMENT)
_SMALLEST = 30  # tokens left to a message that is cut down


def escape(text: str) -> str:
    """Keep `text` from opening or closing one of our blocks."""
    return _OUR_TAGS.sub("‹", text)


def quote(tag: str, text: str) -> str:
    return f"<{tag}>\n{escape(text)}\n</{tag}>"


def spoken(line: Line) -> str:
    """`speaker: text`, indented so that no part of it can pass for another speaker's line."""
    return f"{line.speaker}: " + "\n ".join(line.text.strip().splitlines())


def _data(lead: str, tag: str, text: str, close: str = "") -> list[BaseMessage]:
    return [HumanMessage(f"{lead}\n{quote(tag, text)}\n{close}".strip()), _ACK] if text else []


def _heading(day: str, previous: str) -> str:
    """`8 May 2023`, with the year only where it changes: every digit costs a token."""
    if not day:
        return "undated"
    year = "" if day[:4] == previous[:4] else f" {day[:4]}"
    return f"{int(day[8:])} {MONTHS[int(day[5:7]) - 1][:3].title()}{year}"


def _recalled(lines: Sequence[Line]) -> list[BaseMessage]:
    rows, day = [], ""
    for line in lines:
        if line.day != day:
            rows.append(_heading(line.day, day))
            day = line.day
        rows.append(spoken(line))
    return _data(prompts.RECALLED_LEAD, "recalled", "\n".join(rows), prompts.RECALLED_CLOSE)


RECALL_FRAME = count_messages(_data(prompts.RECALLED_LEAD, "recalled", " ", prompts.RECALLED_CLOSE))
DAY_FRAME, YEAR_FRAME = count_text("31 Dec\n"), count_text(" 2000")


def standing(messages: Sequence[BaseMessage], budget: int) -> list[BaseMessage]:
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
    return [*said, *_data("A tool's result:", "recalled", results)[:1]]


def _shrink(unit: list[BaseMessage], room: int) -> list[BaseMessage]:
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
            short = message.model_copy(update={"content": excerpt(text_of(message), share - frame)})
        cut[id(message)] = short
        left -= count_message(short)
    if left >= 0:
        return [cut.get(id(message), message) for message in unit]
    # The calls themselves are too long: tell the model of the step instead.
    told = "\n".join(map(text_of, unit))
    frame = count_messages(_data("Your last step:", "recalled", " ")[:1])
    return _data("Your last step:", "recalled", excerpt(escape(told), room - frame))[:1]


@dataclass
class Plan:
    """What fits, before anything is recalled."""

    instructions: list[BaseMessage]
    notes: list[BaseMessage]
    recent: list[BaseMessage]
    current: list[BaseMessage]  # the newest user message, and any tool steps since
    shown: set[str]  # ids of the messages that recall need not search
    room: int

    def build(self, recalled: Sequence[Line] = ()) -> tuple[list[BaseMessage], dict[str, int]]:
        """The prompt, and the size of each of its parts."""
        lines = list(recalled)
        while lines and count_messages(_recalled(lines)) > self.room:
            lines.pop(0)
        opens_with_reply = self.recent and self.recent[0].type == "ai"
        parts = {
            "instructions": self.instructions,
            "summary": self.notes[:1] if opens_with_reply else self.notes,
            "recent": self.recent,
            "recalled": _recalled(lines),
            "question": self.current,
        }
        prompt = [message for part in parts.values() for message in part]
        return prompt, {name: count_messages(part) for name, part in parts.items()}


def plan(
    instructions: Sequence[BaseMessage],
    summary: str,
    messages: Sequence[BaseMessage],
    budget: int,
    tools: int = 0,
) -> Plan:
    """Share out the budget: instructions, the newest user message, the summary, then the past."""
    allowed = max(
        budget * 9 // 10 - count_messages(instructions) - tools - 2 * _SMALLEST, _SMALLEST
    )
    system = [*instructions, *_shrink(standing(messages, budget), allowed)]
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
    current = _shrink(_valid(question[0]) if question else [], room - reserved)
    room -= count_messages(current)

    frame = count_messages(_data(prompts.NOTES_LEAD, "notes", " "))
    allowed = min(budget // SUMMARY_SHARE, room - reserved - frame)
    text = for_prompt(escape(summary), allowed) if allowed >= _SMALLEST else ""
    notes = _data(prompts.NOTES_LEAD, "notes", text.strip())
    room -= count_messages(notes)
    step = _shrink(step, room)
    room -= count_messages(step)

    shown = {message.id or "" for message in [*system, *current, *step]}
    older = [*past, *steps]
    # Where something must be left out, keep room to recall from it.
    spare = 0 if sum(map(count_messages, older)) <= room - budget // 8 else room // 3
    recent: list[BaseMessage] = []
    for n, unit in reversed(list(enumerate(older))):
        valid = _valid(unit)
        if count_messages(valid) > room - spare:
            break
        room -= count_messages(valid)
        shown.update(message.id or "" for message in unit)
        if n < len(past):
            recent[:0] = valid
        else:
            step[:0] = valid
    return Plan(system, notes, recent, [*current, *step], shown, room)


def instructions_for(system_prompt: str, user_profile: str) -> list[BaseMessage]:
    profile = f"About the user:\n{quote('profile', user_profile)}" if user_profile else ""
    return [SystemMessage("\n".join(filter(None, [system_prompt, prompts.MEMORY_RULE, profile])))]
