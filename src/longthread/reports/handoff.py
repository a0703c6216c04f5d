"""The ticket that a support agent picks up."""

import re
from collections.abc import Sequence
from itertools import takewhile

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from pydantic import BaseModel

from longthread.archive.chapters import EVERYTHING, Chapter, messages_of
from longthread.memory.summary import items as summary
from longthread.memory.summary.condensing import given_in
from longthread.memory.summary.hiding import Hidden, visible
from longthread.memory.text.messages import Line, text_of, to_lines
from longthread.memory.text.secrets import mask
from longthread.memory.text.tokens import excerpt, head
from longthread.memory.text.words import terms
from longthread.nodes.verify import check
from longthread.reports.audit import is_rejected, last_turn
from longthread.runtime.drafting import Drafting, current_summary
from longthread.runtime.run import Run
from longthread.state import ChatState

_MOST_TRIED = 15
_MOST_QUOTED = 20
_READ = 20_000  # characters
_TITLES = {
    "pinned": "Pinned",
    "standing": "Standing",
    "customer": "Customer details",
    "open_actions": "Open actions",
    "deadlines": "Deadlines",
    "decisions": "Decisions",
    "tried": "What was tried",
    "facts": "Other facts",
    "unsummarized": "Not summarized",
    "latest": "Latest messages",
}
_FIELDS = {
    "": "pinned",
    "Pinned": "pinned",
    "Standing": "standing",
    "Facts": "facts",
    "Decisions": "decisions",
    "Action items": "open_actions",
    "Deadlines": "deadlines",
    "People and things": "customer",
}


def _escaped(text: str) -> str:
    """With no link, image or HTML."""
    return re.sub(r"([<\[\]`\\])", r"\\\1", text)


class Item(BaseModel):
    text: str
    turns: list[int]

    def markdown(self) -> str:
        cited = f" [{', '.join(f't{turn}' for turn in self.turns)}]" if self.turns else ""
        return _escaped(self.text) + cited


class Section(BaseModel):
    """What a person typed under a heading of their own."""

    title: str
    items: list[Item]


class Ticket(BaseModel):
    thread_id: str
    through_turn: int
    issue: Item | None = None
    pinned: list[Item] = []
    sections: list[Section] = []
    standing: list[Item] = []
    customer: list[Item] = []
    open_actions: list[Item] = []
    deadlines: list[Item] = []
    decisions: list[Item] = []
    tried: list[Item] = []
    facts: list[Item] = []
    unsummarized: list[Item] = []  # the customer's messages that no note covers
    latest: list[Item] = []
    warning: str = ""

    def markdown(self) -> str:
        parts = [f"# Ticket, up to turn {self.through_turn}", f"Thread {_escaped(self.thread_id)}"]
        if self.warning:
            parts.append(f"**Warning:** {_escaped(self.warning)}")
        if self.issue:
            parts.append(f"## Issue\n\n{self.issue.markdown()}")
        listed = [(title, getattr(self, field)) for field, title in _TITLES.items()]
        listed[1:1] = [(_escaped(s.title), s.items) for s in self.sections]
        for title, items in listed:
            rows = [f"- {item.markdown()}" for item in items]
            if title == _TITLES["open_actions"] and self.warning:
                rows.append(
                    "\n" * bool(rows) + "Not known for the messages that are not summarized."
                )
            if rows or title == _TITLES["open_actions"]:
                parts.append(f"## {title}\n\n" + ("\n".join(rows) or "None noted."))
        return "\n\n".join(parts) + "\n"


def _item(text: str, turns: Sequence[int], tokens: int = 400) -> Item:
    text = " ".join(mask(text[:_READ]).split())
    short = head(text, tokens)
    cut = f"{short.rpartition(' ')[0] or short}…"
    return Item(text=text if short == text else cut, turns=list(turns))


def _quoted(line: Line, tokens: int = 100) -> Item:
    """A long message keeps its start and its end, which is where people say what they want."""
    long = len(line.text) > 2 * _READ
    ends = [line.text[:_READ], line.text[-_READ:]] if long else [line.text]
    text = " ".join(excerpt(" ".join(" ".join(map(mask, ends)).split()), tokens).split())
    return Item(text=f'{" ".join(line.speaker.split())}: "{text}"', turns=[line.turn])


def _struck_out(chapters: Sequence[Chapter], current: str) -> set[str]:
    """The items that people took out of a summary, or out of a proposal for one."""
    later = [*(chapter["summary_before"] for chapter in chapters), current][1:]
    pairs = [(c["summary_after"], after) for c, after in zip(chapters, later, strict=True)]
    pairs += [
        (c["review"]["proposed"], c["summary_after"])
        for c in chapters
        if "proposed" in c["review"] and not is_rejected(c)
    ]
    return {
        text
        for before, after in pairs
        if before != after
        for text in _texts(before) - _texts(after)
    }


def _texts(text: str) -> set[str]:
    return {row.text for row in summary.parse(text)}


def _tool_steps(messages: Sequence[BaseMessage]) -> list[Item]:
    """Each call, with its result if that is short. A run of calls to one tool is one step."""
    results = {m.tool_call_id: m for m in messages if isinstance(m, ToolMessage)}
    steps: dict[tuple[int, str, str], list[str]] = {}
    turn = 0
    for message in messages:
        turn += message.type == "human"
        for call in message.tool_calls if isinstance(message, AIMessage) else []:
            result = results.get(call["id"] or "")
            outcome = text_of(result) if result else "no result yet"
            failed = outcome.lower().startswith("error") or bool(
                result and result.status == "error"
            )
            outcome = outcome[:200] if failed or len(outcome) < 60 else ""
            arguments = [v for v in call["args"].values() if len(str(v)) < 30 and v != []]
            shown = mask(", ".join(map(str, arguments[:3])))
            steps.setdefault((turn, call["name"], outcome), []).append(shown)
    return [
        _item(f"{name}({'; '.join(calls)})" + (f" → {outcome}" if outcome else ""), [turn], 100)
        for (turn, name, outcome), calls in list(steps.items())[-_MOST_TRIED:]
    ]


def write_ticket(state: ChatState, run: Run) -> Ticket:
    chapters = run.archive.chain(state.get("chapter"))
    unfolded = [message for message in state["messages"] if message.type != "system"]
    update = Drafting({**state, "draft": None}, run, unfolded).finish()
    current = current_summary(state, run)
    draft = update["draft"]
    verdict = check(draft["changes"] if draft else [], state, run, unfolded)
    # Asked again about turns whose notes were rejected, a model writes the same in other words.
    rejected = max((last_turn(c) for c in takewhile(is_rejected, reversed(chapters))), default=0)
    noted = [c for c in verdict.changes if not rejected or max(c["turns"], default=0) > rejected]
    merged = summary.merge(current, noted, EVERYTHING, ())
    rows, hidden = summary.parse(visible(merged)), Hidden.of(merged)

    messages = [*(m for chapter in chapters for m in messages_of(chapter)), *unfolded]
    messages = hidden.messages(messages, 0)
    lines = to_lines(messages, 0)
    ticket = Ticket(thread_id=run.archive.thread_id, through_turn=lines[-1].turn if lines else 0)
    read, recent = set(draft["folds"] if draft else []), lines[len(lines) - len(unfolded) :]
    unread = [x for x in recent if x.role == "user" and (x.id not in read or x.turn <= rejected)]
    ticket.unsummarized = [_quoted(line) for line in unread[-_MOST_QUOTED:]]
    warnings = []
    if rejected > run.turns:
        turns = (
            f"turns {run.turns + 1} to {rejected}"
            if rejected > run.turns + 1
            else f"turn {rejected}"
        )
        warnings.append(f"The summary of {turns} was rejected, and is left out.")
    if why := update["summary_error"]:
        warnings.append(f"The latest messages are not summarized: read them. {why}")
    ticket.warning = " ".join(warnings)
    asked = [line for line in lines[:20] if line.role == "user"]
    if asked:
        ticket.issue = _quoted(next((x for x in asked if len(terms(x.text)) > 2), asked[0]), 400)

    given = {*verdict.given, *(run.head["given"] if run.head else [])}
    typed: dict[str, list[Item]] = {}
    for row in (row for row in rows if row.text and not row.closed):
        field = _FIELDS.get(row.section)
        if field == "facts" and not row.source and given_in(row.text, given):
            field = "customer"
        items = getattr(ticket, field) if field else typed.setdefault(row.section, [])
        items.append(_item(row.text, row.turns))
    ticket.sections = [Section(title=mask(title), items=items) for title, items in typed.items()]
    # Finished work is the first thing that the summary drops, so it comes from the chapters.
    changes = [*(change for chapter in chapters for change in chapter["changes"]), *noted]
    struck = _struck_out(chapters, current) | hidden.among(changes)
    closed = [c for c in changes if c["closed"] and c["section"] == "Action items"]
    done = [change for change in closed if change["text"] not in struck][-_MOST_TRIED:]
    tried = [*_tool_steps(messages), *(_item(c["text"], c["turns"]) for c in done)]
    ticket.tried = sorted(tried, key=lambda item: item.turns)
    said = [x for m, x in zip(messages, lines, strict=True) if m.type in ("human", "ai") and m.text]
    ticket.latest = [_quoted(line) for line in said[-2:]]
    return ticket
