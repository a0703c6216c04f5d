"""Reads a thread: its memory, transcript, audit trail and ticket. Nothing here changes it."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice, takewhile
from typing import Any, Self, cast

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from longthread.archive import recalled
from longthread.archive.chapters import START, Archive, Chapter, Position, calls_of, messages_of
from longthread.context import Context
from longthread.errors import InputError, NotFoundError
from longthread.memory.summary import items as summary
from longthread.memory.text.messages import created_at, role_of, text_of
from longthread.memory.text.tokens import count_message
from longthread.memory.usage import Spent, spent, usage_of
from longthread.reports.agents import agent_context
from longthread.reports.audit import trail
from longthread.reports.handoff import Ticket, write_ticket
from longthread.runtime import history, limits
from longthread.runtime.run import Run, check_caller, resolve
from longthread.state import ChatState, memory_in

Entry = dict[str, Any]

# What an export holds: OpenAI's form of a message, with its id and date.
PORTABLE = ("id", "role", "name", "created_at", "content", "tool_calls", "tool_call_id")


def _entry(message: BaseMessage, turn: int, history: int, folded: bool) -> Entry:
    entry: Entry = {
        "id": message.id,
        "role": role_of(message),
        "name": message.name,
        "created_at": created_at(message) or None,
        "content": message.content,
        "text": text_of(message),
        "turn": turn,
        "folded": folded,
        "prompt_tokens": message.response_metadata.get("prompt_tokens"),
        "history_tokens": history,
    }
    if entry["prompt_tokens"]:
        entry["usage"] = usage_of(message, entry["prompt_tokens"])
    if isinstance(message, ToolMessage):
        entry["tool_call_id"] = message.tool_call_id
    if isinstance(message, AIMessage) and message.tool_calls:
        entry["tool_calls"] = [
            {
                "id": call["id"],
                "type": "function",
                "function": {"name": call["name"], "arguments": json.dumps(call["args"])},
            }
            for call in message.tool_calls
        ]
    return {key: value for key, value in entry.items() if value is not None}


def _entries(messages: list[BaseMessage], turn: int, history: int, folded: bool) -> list[Entry]:
    entries = []
    for message in messages:
        turn += message.type == "human"
        entries.append(_entry(message, turn, history, folded))
        history += count_message(message)
    return entries


def _check_page(limit: int) -> None:
    if not 1 <= limit <= limits.PAGE_SIZE:
        raise InputError(f"limit must be from 1 to {limits.PAGE_SIZE}.")


class Record:
    """One thread, as of one checkpoint. Its methods block: from async code, use a thread."""

    def __init__(
        self, values: Mapping[str, Any], store: BaseStore, thread_id: str, graph: Any = None
    ) -> None:
        values = {**memory_in(values), "messages": convert_to_messages(values.get("messages", []))}
        if "turn_count" not in values:  # a parent's state: the memory is in a graph inside it
            values = history.within(values, Archive(store, thread_id))
        messages = history.unfolded(values)
        self._state, self._graph = cast(ChatState, {**values, "messages": messages}), graph
        self._archive = Archive(store, thread_id)
        self._head = self._archive.head(values.get("chapter"))
        self._end: Position = self._head["end"] if self._head else START
        # System messages stay in the state while what followed them is folded.
        self._opening = list(takewhile(lambda message: message.type == "system", messages))
        self._recent = messages[len(self._opening) :]

    @classmethod
    def of(cls, graph: Pregel[Any, Any, Any, Any], thread_id: str) -> Self:
        """From a compiled graph, or from an agent with `LongthreadMiddleware`."""
        values = graph.get_state({"configurable": {"thread_id": thread_id}}).values
        if not values or graph.store is None:
            raise NotFoundError(f"There is no thread {thread_id}.")
        return cls(values, graph.store, str(thread_id), graph)

    def memory(self) -> Entry:
        """The summary, item by item, and what went into the last prompt."""
        text = self._state.get("summary") or ""
        items = [
            {"section": row.section, "text": row.text, "turns": row.turns, "closed": row.closed}
            for row in summary.parse(text)
            if row.text
        ]
        shown = ("turn_count", "trigger", "summary_error", "prompt_tokens")
        found = {"summary": text, "items": items, "usage": self.usage()}
        found["recalled"] = recalled.whole(self._archive, self._state.get("recalled") or [])
        return {**found, **{key: self._state.get(key) for key in shown}}

    def usage(self) -> Spent:
        """The tokens that both models took, beside what sending the whole history would have."""
        draft, failed = self._state.get("draft"), self._state.get("failed")
        calls = calls_of(draft) if draft else failed["calls"] if failed else []
        return spent(self._archive.spent(self._head), self._end["tokens"], self._recent, calls)

    def _back_from(self, chapter: Chapter | None) -> Iterator[Chapter]:
        while chapter:
            yield chapter
            chapter = self._archive.head(chapter["parent"])

    def _reaching(self, total: str, count: int) -> Chapter | None:
        """The first chapter at whose end there were `count` messages or turns."""

        def reaches(chapter: Chapter) -> bool:
            return cast(dict[str, int], chapter["end"])[total] >= count

        if self._head and reaches(self._head):
            return self._archive.earliest(self._head, reaches)
        return None

    def _folded(self, start: int, stop: int) -> list[Entry]:
        entries: list[Entry] = []
        stop = min(stop, self._end["messages"])
        for chapter in self._back_from(self._reaching("messages", stop) if start < stop else None):
            before = chapter["start"]
            skip = max(start - before["messages"], 0)
            turn = before["turns"] + sum(m["type"] == "human" for m in chapter["messages"][:skip])
            messages = messages_of(chapter, slice(skip, stop - before["messages"]))
            history = before["tokens"] + sum(chapter["sizes"][:skip])
            entries[:0] = _entries(messages, turn, history, True)
            if before["messages"] <= start:
                break
        return entries

    def _position_of(self, turn: int) -> int:
        chapter = self._reaching("turns", turn)
        before = chapter["start"] if chapter else self._end
        types = [m["type"] for m in chapter["messages"]] if chapter else None
        types = types or [message.type for message in self._recent]
        opens = [n for n, kind in enumerate(types) if kind == "human"]
        if not 0 <= turn <= before["turns"] + len(opens):
            raise NotFoundError(f"The thread has no turn {turn}.")
        offset = before["messages"] + opens[turn - before["turns"] - 1] if turn else 0
        return len(self._opening) + offset

    def transcript(
        self, start: int | None = None, limit: int = 100, turn: int | None = None
    ) -> Entry:
        """`limit` messages from position `start`, or from `turn`. By default, the latest."""
        _check_page(limit)
        end, opening = self._end, len(self._opening)
        folded = opening + end["messages"]
        total = folded + len(self._recent)
        if turn is not None:
            start = self._position_of(turn)
        start = max(total - limit if start is None else start, 0)
        stop = start + limit
        recent = _entries(self._recent[: max(stop - folded, 0)], end["turns"], end["tokens"], False)
        entries = [
            *_entries(self._opening, 0, 0, False)[start:stop],
            *self._folded(max(start - opening, 0), stop - opening),
            *recent[max(start - folded, 0) :],
        ]
        folded = folded if end["messages"] else 0
        return {"start": start, "total": total, "folded": folded, "messages": entries}

    def cited(self, item: str) -> list[Entry]:
        """The messages behind a bullet, given whole, by a part of its text, or as `[t3]`."""
        rows = summary.parse(self._state.get("summary") or "")
        matches = [row for row in rows if row.text and item in row.raw]
        turns = summary.parse(f"- {item}")[0].turns or (matches[0].turns if matches else None)
        if turns is None:
            raise NotFoundError("No item of the summary has that text.")
        pages = {turn: self.transcript(turn=turn)["messages"] for turn in turns[:10]}
        return [entry for turn, page in pages.items() for entry in page if entry["turn"] == turn]

    def audit(self, before: int | None = None, limit: int = 50) -> list[Entry]:
        """The latest summaries numbered below `before`, oldest first, with people's edits."""
        _check_page(limit)
        newest = self._head
        if newest and before is not None:
            found = self._archive.earliest(newest, lambda chapter: chapter["number"] >= before - 1)
            newest = found if before > 1 else None
        chapters = list(islice(self._back_from(newest), limit + 1))[::-1]
        earlier = chapters.pop(0) if len(chapters) > limit else None
        current = (self._state.get("summary") or "") if before is None else None
        return trail(self._archive, earlier, chapters, current)

    def handoff(self, context: Context | None = None, *, remote: bool = False) -> Ticket:
        """The ticket up to the latest message. The summary model reads what is not yet folded."""
        settings = None if context else agent_context(self._graph)
        if not settings:
            settings = resolve(context, self._state.get("settings"))
            if remote:
                check_caller(settings)
        return write_ticket(self._state, Run(settings, self._archive, self._head, remote=remote))

    def report(self, kind: str, *, remote: bool = False, **options: Any) -> Any:
        """Any of the above by name, as JSON. The routes and the command line call this."""
        if kind == "ticket":
            ticket = self.handoff(remote=remote)
            return {**ticket.model_dump(), "markdown": ticket.markdown()}
        readers: dict[str, Any] = {
            "memory": self.memory,
            "transcript": self.transcript,
            "audit": self.audit,
            "cited": self.cited,
        }
        return readers[kind](**options)
