"""`recall`: pick the earlier lines that the new message needs."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage
from langgraph.runtime import Runtime

from longthread.archive.chapters import messages_of
from longthread.archive.search import Searchable
from longthread.context import Context
from longthread.hosting import following
from longthread.memory import prompt
from longthread.memory.recall.excerpts import relevance_to
from longthread.memory.recall.packing import pack
from longthread.memory.recall.query import to_query
from longthread.memory.recall.ranking import rank
from longthread.memory.summary.hiding import Hidden
from longthread.memory.text.messages import Line, day_of, text_of, to_lines
from longthread.memory.text.tokens import count_tools
from longthread.models.embeddings import embed_again
from longthread.runtime import history
from longthread.runtime.run import Run, Update, archive_of
from longthread.state import ChatState


def wants_reply(state: ChatState) -> bool:
    said = [message for message in history.unfolded(state) if message.type != "system"]
    return bool(said) and said[-1].type in ("human", "tool") and not state.get("import_only")


def today(question: BaseMessage | None, run: Run) -> date:
    day = day_of(question, run.context.zone) if question else ""
    return date.fromisoformat(day) if day else datetime.now(run.context.zone).date()


def _folded_request(run: Run) -> list[BaseMessage]:
    """In a long tool loop the request is folded with the steps, but must stay in the prompt."""
    if not run.head or not run.turns:
        return []
    chapter = run.archive.earliest(run.head, lambda older: older["end"]["turns"] >= run.turns)
    return [message for message in messages_of(chapter) if message.type == "human"][-1:]


class Request:
    """The user's newest message, and the prompt that is planned around it."""

    def __init__(
        self,
        state: ChatState,
        run: Run,
        tools: Sequence[Any] = (),
        system: SystemMessage | None = None,
    ) -> None:
        """An agent brings its own `system` message."""
        self.run, self.messages, context = run, history.unfolded(state), run.context
        asked = [message for message in self.messages if message.type == "human"]
        folded = [] if asked else _folded_request(run)
        self.question = next(reversed(asked or folded), None)
        self.text = text_of(self.question) if self.question else ""
        self.summary, self.today = state.get("summary") or "", today(self.question, run)
        # The exchange under way stays whole, even if it is the request to forget.
        past = self.messages.index(asked[-1]) if asked else 0
        hidden = Hidden.of(self.summary, run.others.forgotten)
        self.messages[:past] = hidden.messages(self.messages[:past], run.turns)
        own = system.content if system else context.system_prompt
        self.plan = prompt.plan(
            prompt.instructions_for(own, context.user_profile, self.today),
            run.others.summary(self.summary, dated=True),
            [*folded, *self.messages],
            context.max_prompt_tokens,
            count_tools(tools),
            relevance_to(self.text, embed_again),
            added=context.added_tokens,
        )

    def search(self) -> list[Line]:
        """In the archive, and in messages that may not fit the prompt."""
        run, shown, others = self.run, self.plan.shown, self.run.others
        lines = to_lines(self.messages, run.turns, run.context.zone)
        left_out = [line for line in lines if line.id not in shown and line.role != "system"]
        if not self.question or not (run.head or left_out or others.choose):
            return []
        recent = [text_of(unit[0]) for unit in self.plan.past[-2:]]
        if not (query := to_query(self.text, recent, embed_again, self.today)):
            return []
        last = {unit[0].id for unit in self.plan.past[-2:]}
        excerpted = sum(line.id in last for line in left_out[-2:])
        found = Searchable.of(
            run.archive,
            run.head,
            self.summary,
            left_out,
            run.context.zone,
            excerpted,
            others.forgotten,
        ).after(*others.near(query, self.summary))
        if not found.index.lines:
            return []
        ranking = rank(found.index, query, run.context.chat_profile.most_replies)
        packed = pack(found.index, ranking, self.plan.room, found.mark)
        return [line for line in packed if line.id not in shown]


def register(state: Mapping[str, Any], run: Run) -> None:
    """List the thread, under its first words."""
    opening = next((text_of(m) for m in state["messages"] if m.type == "human"), "")
    following.touch(run.archive, run.user, opening, run.graph, bool(run.head))
    run.assign()


def recall(state: ChatState, runtime: Runtime[Context], tools: Sequence[Any] = ()) -> Update:
    update = history.rejoin(state, archive_of(runtime))
    run = Run.of({**state, **update}, runtime)
    register(state, run)
    update |= history.take_in({**state, **update}, run)
    state = history.after(state, update)
    if not wants_reply(state):
        return update  # `recalled` goes on showing the last prompt's lines
    with run.counting():
        lines = Request(state, run, tools).search()
    return {**update, "recalled": [line.shown() for line in lines]}
