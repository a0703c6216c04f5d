"""Builds the chat model's prompt within its budget: stable parts first, recalled lines last."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from longthread import prompts
from longthread.errors import InputError
from longthread.memory import wellformed
from longthread.memory.quoting import data, escape, quote, recalled_block
from longthread.memory.recall.excerpts import focus
from longthread.memory.recall.packing import Room
from longthread.memory.summary.condensing import Relevance
from longthread.memory.summary.items import for_prompt
from longthread.memory.text.messages import MEDIA, Line, blocks_of, group, text_of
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


def _cut(message: BaseMessage, room: int, relevance: Relevance | None) -> BaseMessage:
    """Text is cut before an attachment is given up, as no excerpt can be made of one."""

    def attached(message: BaseMessage) -> BaseMessage:
        blocks = [block for block in blocks_of(message) if str(block.get("type")) in MEDIA]
        return message.model_copy(update={"content": blocks})

    # A PDF's text is much smaller than its pages.
    for kinds in ({"pdf"}, None):
        if count_message(attached(message)) > room - _SMALLEST:
            message = wellformed.without_attachments(message, room, kinds)
    if count_message(message) <= room:
        return message
    kept = attached(message)
    rest = [block for block in blocks_of(message) if block not in kept.content]
    said = text_of(message.model_copy(update={"content": rest}))
    text = focus(said, room - count_message(kept), relevance)
    content = [{"type": "text", "text": text}, *kept.content] if kept.content else text
    return message.model_copy(update={"content": content})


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
        share = left // (len(rest) - n)
        short = _cut(message, share, relevance) if count_message(message) > share else message
        cut[id(message)] = short
        left -= count_message(short)
    if left >= 0:
        return [cut.get(id(message), message) for message in unit]
    # The calls themselves are too long: tell the model of the step instead.
    told, lead = escape("\n".join(map(text_of, unit))), AIMessage(prompts.ACKNOWLEDGEMENT)
    frame = count_messages([lead, *wellformed.told("Your last step:", " ")])
    step = wellformed.told("Your last step:", focus(told, room - frame, relevance))
    return [lead, *step] if step else []


def _fit_question(
    question: list[BaseMessage], room: int, *, first_step: bool
) -> tuple[list[BaseMessage], str]:
    """The user's message within `room`, and what to tell them if an attachment cannot be sent."""
    files = [block for m in question for block in blocks_of(m) if str(block.get("type")) in MEDIA]
    size = count_messages(m.model_copy(update={"content": files}) for m in question)
    if not files or not first_step or size <= room - _SMALLEST:
        return _shrink(question, room), ""
    lighter = wellformed.without_attachments(question[0], room, {"pdf"})
    if count_message(lighter) <= room and not wellformed.lacks_attachments(lighter):
        return [lighter], ""
    return _shrink([wellformed.as_text(question[0])], room), (
        f"The attachments take about {size:,} tokens, and the prompt has room for "
        f"{max(room - _SMALLEST, 0):,}. Send fewer or shorter ones, or raise max_prompt_tokens."
    )


@dataclass(frozen=True)
class Parts:
    """A prompt. The first three parts change little from turn to turn."""

    instructions: list[BaseMessage]
    summary: list[BaseMessage]
    recent: list[BaseMessage]
    recalled: list[BaseMessage]
    question: list[BaseMessage]  # with the tool steps since

    @property
    def messages(self) -> list[BaseMessage]:
        return [message for part in vars(self).values() for message in part]

    def keeping(self, recent: list[BaseMessage]) -> "Parts":
        """With only these of the recent messages, and no recalled lines."""
        summary = self.summary
        if len(summary) == 1 and not (recent and recent[0].type == "ai"):
            summary = [*summary, AIMessage(prompts.ACKNOWLEDGEMENT)]
        recent = wellformed.alternating(summary, recent, self.question)
        return replace(self, summary=summary, recent=recent, recalled=[])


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
    problem: str = ""  # why no prompt can be built

    @property
    def room(self) -> Room:
        older = sum(map(count_messages, [*self.past, *self.steps]))
        free = max(self.left - older, 0)
        kept = min(older, self.left // _RECENT_SHARE)
        return Room(free, max(free, min(self.left - kept, _RECALL_TOKENS)))

    def _whole(self, room: int) -> list[list[BaseMessage]]:
        """The newest units that fit."""
        units: list[list[BaseMessage]] = []
        for older, after in (self.steps, self.step), (self.past, self.question):
            for unit in reversed(older):
                link = wellformed.between(unit[-1], after[0]) if after else []
                if (room := room - count_messages([*unit, *link])) < 0:
                    return units[::-1]
                units.append(unit)
                after = unit
        return units[::-1]

    @property
    def shown(self) -> set[str]:
        """The ids of the messages that recall need not search, however much it takes."""
        units = [self.question, self.step, *self._whole(self.left - self.room.most)]
        return {message.id or "" for unit in units for message in unit}

    def build(self, recalled: Sequence[Line] = ()) -> tuple[Parts, dict[str, int]]:
        """The prompt, and the size of each of its parts."""
        if self.problem:
            raise InputError(self.problem)
        lines = list(recalled)
        while lines and count_messages(recalled_block(lines)) > self.left:
            lines.pop(0)
        whole = self._whole(self.left - count_messages(recalled_block(lines)))
        repeated = {message.id for unit in whole for message in unit}
        block = recalled_block([line for line in lines if line.id not in repeated])
        split = max(len(whole) - len(self.steps), 0)
        recent, steps = ([m for u in us for m in u] for us in (whole[:split], whole[split:]))
        steps = wellformed.alternating(self.question, steps, self.step)
        room = self.left - count_messages([*block, *steps])
        # The reply that the user has just read is worth an excerpt, with what it answered.
        last = [unit[0] for unit in self.past[-2:] if len(unit) == 1]
        room -= count_messages(wellformed.alternating([], last, self.question))
        room += count_messages(last)
        if split < len(last) and len(whole) >= len(self.steps) and room >= 2 * _SMALLEST:
            recent = _shrink(last, room, self.relevance)
        notes = self.notes[:1] if recent and recent[0].type == "ai" else self.notes
        recent = wellformed.alternating(notes, recent, self.question)
        parts = Parts(self.instructions, notes, recent, block, [*self.question, *steps, *self.step])
        sizes = {name: count_messages(part) for name, part in vars(parts).items()}
        return parts, sizes | ({"tools": self.tools} if self.tools else {})


def plan(
    instructions: Sequence[BaseMessage],
    summary: str,
    messages: Sequence[BaseMessage],
    budget: int,
    tools: int = 0,
    relevance: Relevance | None = None,
    added: int = 0,
) -> Plan:
    """Share out the budget: instructions, the newest user message, the summary, then the past."""
    allowed = max(
        budget * 9 // 10 - count_messages(instructions) - tools - added - 2 * _SMALLEST, _SMALLEST
    )
    given = _shrink(in_force(messages, budget), allowed)
    system = wellformed.with_one_system_message([*instructions, *given])
    units = group([message for message in messages if message.type != "system"])
    asked = max((n for n, unit in enumerate(units) if unit[0].type == "human"), default=0)
    units = [wellformed.valid(unit, active=n >= asked) for n, unit in enumerate(units)]
    question, steps, past = (
        [unit for unit in some if unit]
        for some in (units[asked : asked + 1], units[asked + 1 :], units[:asked])
    )
    if not question or question[0][0].type != "human":  # the request has been removed
        question, steps = [[wellformed.NO_MESSAGE]], [*question, *steps]

    room = budget - count_messages(system) - tools - added
    if room < 2 * _SMALLEST:
        raise InputError(
            f"Instructions, system messages and tools leave {room} tokens for the conversation. "
            "Shorten them, or raise max_prompt_tokens."
        )
    step = steps.pop() if steps else []
    reserved = min(count_messages(step), room // 2)
    current, problem = question[0], ""
    frame = count_messages(data(prompts.NOTES_LEAD, "notes", " "))
    share = budget // SUMMARY_SHARE
    if count_messages(current) > room - reserved:
        # It has to be cut anyway, so it leaves room for what must be in every prompt.
        spared = min(count_text(summary) + frame, share, (room - reserved) // 3) if summary else 0
        current, problem = _fit_question(current, room - reserved - spared, first_step=not step)
    room -= count_messages(current)

    allowed = min(share, room - reserved - frame)
    text = for_prompt(escape(summary), allowed, relevance) if allowed >= _SMALLEST else ""
    notes = data(prompts.NOTES_LEAD, "notes", text.strip())
    room -= count_messages(notes)
    step = _shrink(step, room, relevance)
    room -= count_messages(step)
    if not notes and any(unit[0].type == "ai" for unit in past):
        room -= count_message(wellformed.NO_MESSAGE)  # in case a reply comes first
    return Plan(system, notes, past, current, steps, step, room, tools, relevance, problem)


def instructions_for(own: str | list[Any], user_profile: str, today: date) -> list[BaseMessage]:
    """`own` is the system prompt, as text or as blocks."""
    profile = f"About the user:\n{quote('profile', user_profile)}" if user_profile else ""
    ours = "\n".join(filter(None, [prompts.MEMORY_RULE, profile, prompts.TODAY.format(day=today)]))
    if isinstance(own, str):
        return [SystemMessage(f"{own}\n{ours}".strip())]
    return [SystemMessage([*own, {"type": "text", "text": ours}])]
