"""The ticket that a support agent picks up."""

import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from pydantic import BaseModel

from longthread.archive.chapters import EVERYTHING, messages_of
from longthread.memory.summary import items as summary
from longthread.memory.summary.condensing import given_in
from longthread.memory.text.messages import Line, text_of, to_lines
from longthread.memory.text.secrets import mask
from longthread.memory.text.tokens import head
from longthread.memory.text.words import terms
from longthread.nodes.verify import check
from longthread.runtime.drafting import Drafting, current_summary
from longthread.runtime.run import Run
from longthread.state import ChatState

_MOST_TRIED = 15
_TITLES = {
    "pinned": "Pinned",
    "standing": "Standing",
    "customer": "Customer details",
    "open_actions": "Open actions",
    "deadlines": "Deadlines",
    "decisions": "Decisions",
    "tried": "What was tried",
    "facts": "Other facts",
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


class Item(BaseModel):
    text: str
    turns: list[int]

    def markdown(self) -> str:
        text = re.sub(r"([<\[\]`\\])", r"\\\1", self.text)  # no link, image or HTML
        return text + (f" [{', '.join(f't{turn}' for turn in self.turns)}]" if self.turns else "")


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
    latest: list[Item] = []
    warning: str = ""

    def markdown(self) -> str:
        parts = [f"# Ticket, up to turn {self.through_turn}"]
        if self.warning:
            parts.append(f"**Warning:** {Item(text=self.warning, turns=[]).markdown()}")
        if self.issue:
            parts.append(f"## Issue\n\n{self.issue.markdown()}")
        listed = [(title, getattr(self, field)) for field, title in _TITLES.items()]
        listed[1:1] = [(Item(text=s.title, turns=[]).markdown(), s.items) for s in self.sections]
        for title, items in listed:
            bullets = "\n".join(f"- {item.markdown()}" for item in items)
            if items or title == _TITLES["open_actions"]:
                parts.append(f"## {title}\n\n{bullets or 'None noted.'}")
        return "\n\n".join(parts) + "\n"


def _item(text: str, turns: Sequence[int], tokens: int = 400) -> Item:
    text = " ".join(mask(text[:20_000]).split())
    short = head(text, tokens)
    cut = f"{short.rpartition(' ')[0] or short}…"
    return Item(text=text if short == text else cut, turns=list(turns))


def _quoted(line: Line) -> Item:
    return _item(f'{line.speaker}: "{mask(line.text[:20_000])}"', [line.turn], 100)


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
    rows = summary.parse(summary.merge(current, verdict.changes, EVERYTHING, ()))

    messages = [*(m for chapter in chapters for m in messages_of(chapter)), *unfolded]
    lines = to_lines(messages, 0)
    ticket = Ticket(thread_id=run.archive.thread_id, through_turn=lines[-1].turn if lines else 0)
    if why := update["summary_error"]:
        ticket.warning = f"The latest messages are not summarized: read them. {why}"
    asked = [line for line in lines[:20] if line.role == "user"]
    if asked:
        ticket.issue = _quoted(next((x for x in asked if len(terms(x.text)) > 2), asked[0]))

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
    changes = [*(change for chapter in chapters for change in chapter["changes"]), *verdict.changes]
    done = [c for c in changes if c["closed"] and c["section"] == "Action items"][-_MOST_TRIED:]
    tried = [*_tool_steps(messages), *(_item(c["text"], c["turns"]) for c in done)]
    ticket.tried = sorted(tried, key=lambda item: item.turns)
    said = [x for m, x in zip(messages, lines, strict=True) if m.type in ("human", "ai") and m.text]
    ticket.latest = [_quoted(line) for line in said[-2:]]
    return ticket
