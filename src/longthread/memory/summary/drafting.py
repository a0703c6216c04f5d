"""What the summary model is asked, in batches that fit, and how its answer is read."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from pydantic import ValidationError

from longthread import prompts
from longthread.errors import ModelFailure
from longthread.memory.quoting import escape, quote, spoken
from longthread.memory.recall.excerpts import focus, relevance_to
from longthread.memory.summary import notes, statements
from longthread.memory.summary.answers import Answer
from longthread.memory.summary.hiding import visible
from longthread.memory.summary.items import Change, labelled
from longthread.memory.summary.markdown import FACTS, OPEN_SECTIONS, STANDING, Item, parse
from longthread.memory.summary.profile import SMALL, STANDARD, Profile
from longthread.memory.summary.sources import cite, speaker_of
from longthread.memory.text import values
from longthread.memory.text.messages import Line
from longthread.memory.text.secrets import mask
from longthread.memory.text.tokens import count_messages, count_text, head, split
from longthread.memory.text.vocabulary import WEEKDAYS
from longthread.memory.text.words import terms

_RULES_FROM = 500  # a smaller budget has no room for the rules
_EXAMPLE_FROM = 900
_HINT_TOKENS = 40
_REPLY_TOKENS, _TOOL_TOKENS = 220, 800
_NOTES_TOKENS = 350  # shown besides Standing, or half of what the messages take
_ITEM_CHARACTERS = 400  # not tokens, of which some scripts take several times as many


def _ask(shown: Sequence[str], said: Sequence[str], day: str = "", hint: str = "") -> HumanMessage:
    numbered = "\n".join(f"{n}. {note}" for n, note in enumerate(shown, 1))
    blocks = [quote("notes", numbered), day, quote("messages", "\n".join(said)), hint]
    return HumanMessage("\n".join(filter(None, blocks)))


def _said_on(day: str) -> str:
    weekday = WEEKDAYS[date.fromisoformat(day).weekday()].title() if day else ""
    return prompts.SAID_ON.format(day=f"{weekday} {day}") if day else ""


_EXAMPLE = [
    _ask(prompts.EXAMPLE_NOTES, prompts.EXAMPLE_MESSAGES, hint=SMALL.question),
    AIMessage(json.dumps({"changes": prompts.EXAMPLE_CHANGES})),
]


def masked(lines: Sequence[Line]) -> list[Line]:
    return [replace(line, text=mask(line.text)) for line in lines]


@dataclass
class Request:
    messages: list[BaseMessage]
    schema: dict[str, Any]
    notes: list[str]  # the text of each item that was shown
    lines: list[Line]
    summary: str = ""
    most_quoted: int = 0  # if the notes are to be quotations


class Drafter:
    """Cuts a run of messages into requests for the summary model, each within the budget."""

    def __init__(
        self, instructions: str, budget: int, hint: str = "", profile: Profile = STANDARD
    ) -> None:
        roomy = budget >= _RULES_FROM
        coached = profile.shows_example and budget >= _EXAMPLE_FROM
        self._profile, self._rated = profile, roomy and profile.rates_importance
        rules = [instructions, prompts.KINDS_RULE * roomy, prompts.IMPORTANCE_RULE * self._rated]
        rules.append(prompts.FORGET_RULE * roomy)
        self._lead = [SystemMessage(" ".join(filter(None, rules))), *_EXAMPLE * coached]
        question, allowed = profile.question * roomy, min(_HINT_TOKENS, budget // 30)
        self._hint = f"{question} {head(hint, allowed)}".strip()
        self._day_tokens = count_text(_said_on("2000-12-27") + "\n") + 1
        frame = count_messages([*self._lead, _ask([], [], hint=question)]) + allowed + 2
        self.room = budget - notes.schema_tokens(rated=self._rated) - frame - self._day_tokens
        self.is_usable = self.room >= 24
        self._notes_room = min(profile.notes_tokens or budget // 4, self.room // 3)

    def batches(self, lines: Sequence[Line]) -> list[list[Line]]:
        """What the user said goes in whole. Of a long reply or result, only the parts that bear
        on what the user said before and after it."""
        room = self.room - self._notes_room
        batches: list[list[Line]] = []
        left, day = 0, ""
        asked = {line.turn: line.text[:1000] for line in lines if line.role == "user"}
        for line in lines if self._profile.writes_notes else statements.worth_noting(lines):
            line = replace(line, speaker=head(line.speaker, room // 4))
            line = replace(line, speaker=speaker_of(line))
            text = escape("\n ".join(line.text.strip().splitlines()))
            opening = self._question_of(line, room // 2)
            opening_cost = sum(count_text(spoken(question) + "\n") for question in opening)
            space = max(room - opening_cost - count_text(f"{line.speaker}: \n") - 2, 1)
            most = min(_TOOL_TOKENS, room // 2) if line.role == "tool" else _REPLY_TOKENS
            if line.role == "tool" or (line.role == "assistant" and count_text(text) > 1.5 * most):
                request = f"{asked.get(line.turn, '')}\n{asked.get(line.turn + 1, '')}"
                text = focus(text, most, relevance_to(request, None))
            for part in split(text, space):
                piece = replace(line, text=part.replace("\n ", "\n"))
                cost = count_text(spoken(piece) + "\n")
                left, day = left - self._day_tokens * (line.day != day), line.day
                if cost > left:
                    batches.append(opening)
                    left = room - opening_cost
                batches[-1].append(piece)
                left, opening, opening_cost = left - cost, [], 0
        return batches

    def _question_of(self, line: Line, most: int) -> list[Line]:
        """What goes first in a batch that opens with `line`, and counts as a part of it."""
        if not (isinstance(line, Answer) and self._profile.writes_notes):
            return []
        speaker, text = speaker_of(line.question), escape(line.question.text)
        question = replace(line.question, id=line.id, day=line.day, speaker=speaker, text=text)
        return [question] if count_text(spoken(question)) <= most else []

    def _shown(self, summary: str, said: str) -> dict[str, str]:
        """Standing, then the items that the batch is most likely to change, as many as fit."""
        words, left = set(terms(said)), self.room - count_text(said)
        items = [
            item
            for item in parse(visible(summary))
            if item.text and not (item.closed or item.earlier)
        ]
        latest = max((turn for item in items for turn in item.turns), default=0)

        def likelihood(item: Item) -> float:
            """A correction may share no word with its note, but then follows it closely."""
            age, own = latest - max(item.turns, default=latest), set(terms(item.text))
            shared = len(words & own) / (len(own) + 1)
            return 4 * shared + 8 / (age + 8) + (item.section in OPEN_SECTIONS) + item.important

        likely = sorted(items, key=likelihood)[::-1]
        standing = [item for item in likely if item.section == STANDING]
        others = [item for item in likely if item.section != STANDING][: self._profile.most_notes]
        shown = {}
        # Some room is held back, or a long Standing would leave nothing else to be corrected.
        for group in standing, others, standing[:]:
            unwanted = max(left - max(_NOTES_TOKENS, count_text(said) // 2), 0)
            spare = left // 4 if group is standing else unwanted if group is others else 0
            for item in (item for item in group if item not in shown):
                line = mask(item.text if item.generated else labelled(item, item.text))
                if (cost := count_text(f"{len(items)}. {escape(line)}\n") + 1) <= left - spare:
                    left -= cost
                    shown[item] = line
        return {item.text: shown[item] for item in items if item in shown}

    def request(self, summary: str, batch: list[Line]) -> Request:
        said, day = [], batch[0].day
        for line in batch:
            said += [f"[{_said_on(line.day)[:-1]}]"] * (line.day not in (day, "")) + [spoken(line)]
            day = line.day
        shown = self._shown(summary, "\n".join(said))
        most = max(self._profile.most_changes, count_text("\n".join(said)) // 80)
        asked = _ask(list(shown.values()), said, _said_on(batch[0].day), self._hint)
        schema = notes.schema(most, rated=self._rated)
        quoted = 0 if self._profile.writes_notes else most
        return Request([*self._lead, asked], schema, list(shown), batch, summary, quoted)


class Unreadable(ModelFailure):
    def __init__(self, raw_message: BaseMessage | None = None) -> None:
        self.raw_message = raw_message
        super().__init__(
            "The summary model's answer was empty, cut off or not the JSON that was asked for."
        )


def _shortened(text: str) -> str:
    """The start of a long note, and the references from the rest."""
    start = re.sub(r"[!-~]{1,80}$", "", text[:_ITEM_CHARACTERS]).rstrip()
    lost = [name for name in values.references(text) if name not in start and len(name) < 100]
    return f"{start}… {', '.join(lost[:5])}".rstrip()


def read(answer: object, request: Request) -> tuple[list[Change], list[str]]:
    """The model's answer as changes, and what had to be left out of it."""
    try:
        written = notes.Answer.model_validate(answer).changes
    except ValidationError:
        raise Unreadable from None
    changes, repairs = [], []
    turns_of = cite(request.lines)
    cited: dict[str, list[int]] = {}
    if request.most_quoted:
        quotes = statements.chosen(written, request.lines, request.summary, request.most_quoted)
        cited = {note.text: [line.turn] for note, line in quotes}
        written = [note for note, _ in quotes] + [n for n in written if n.kind == "forget"]
    for note in written:
        # Read as a line of the summary, so that it cannot bring a status or a citation of its own.
        text = mask(" ".join(note.text.split())).removeprefix("- ")
        text = parse(f"- {text}")[0].text
        if len(text) > _ITEM_CHARACTERS:
            text = _shortened(text)
            repairs.append(f"Shortened a long item: {text}")
        if not any(map(str.isalnum, text)) or text.endswith(":"):
            repairs.append(f"Dropped an item that says nothing: {text}".rstrip(": "))
        else:
            number = note.replaces or 0
            change = Change(
                section=notes.KINDS.get(note.kind, FACTS),
                text=text,
                turns=cited.get(note.text) or turns_of(text),
                replaces=request.notes[number - 1] if 0 < number <= len(request.notes) else "",
                closed=note.kind == "task_done",
            )
            changes.append({**change, "important": True} if note.important else change)
    return changes, repairs
