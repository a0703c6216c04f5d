"""The steps that answer a message: `recall` and `respond`."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import date, datetime
from uuid import uuid4

from langchain_core.messages import BaseMessage

from longthread.archive import threads
from longthread.archive.indexes import index_of
from longthread.errors import ModelFailure
from longthread.memory import prompt, triggers
from longthread.memory.recall.corrections import by_person, marker
from longthread.memory.recall.excerpts import relevance_to
from longthread.memory.recall.index import Index, Vectors
from longthread.memory.recall.packing import pack
from longthread.memory.recall.pieces import pieces
from longthread.memory.recall.query import to_query
from longthread.memory.recall.ranking import chances
from longthread.memory.text.messages import Line, day_of, now, text_of, to_lines
from longthread.models import chat
from longthread.models.embeddings import embedder
from longthread.runtime.calls import Call, Steps
from longthread.runtime.run import Run, Update, to_remember
from longthread.state import ChatState

# Until they are folded, longer and older messages go by keyword: embedding would hold up the reply.
_EMBEDDED_PIECES, _EMBEDDED_MESSAGES = 4, 16
_PREVIEW = 80


def _wants_reply(state: ChatState) -> bool:
    said = [message for message in state["messages"] if message.type != "system"]
    return bool(said) and said[-1].type == "human" and not state.get("import_only")


def _embed(texts: Sequence[str]) -> Vectors | None:
    return embedder()(texts, remember=True)


def today(question: BaseMessage | None, run: Run) -> date:
    day = day_of(question, run.context.zone) if question else ""
    return date.fromisoformat(day) if day else datetime.now(run.context.zone).date()


def _plan(state: ChatState, run: Run) -> prompt.Plan:
    context = run.context
    question = next(m for m in reversed(state["messages"]) if m.type == "human")
    instructions = prompt.instructions_for(
        context.system_prompt, context.user_profile, today(question, run)
    )
    summary, budget = state.get("summary") or "", context.max_prompt_tokens
    relevance = relevance_to(text_of(question), _embed)
    return prompt.plan(instructions, summary, state["messages"], budget, 0, relevance)


def register(state: ChatState, run: Run) -> None:
    opening = next((text_of(m) for m in state["messages"] if m.type == "human"), "")
    threads.touch(run.archive, run.user, opening)


def search(state: ChatState, run: Run, plan: prompt.Plan, question: BaseMessage) -> list[Line]:
    """Lines for the question, from the archive and from messages that may not fit the prompt."""
    context, head, shown = run.context, run.archive.head(state.get("chapter")), plan.shown
    left_out = any(m.id not in shown and m.type != "system" for m in state["messages"])
    if not (head or left_out or context.recall_across_threads):
        return []
    recent = [text_of(unit[0]) for unit in plan.past[-2:]]
    query = to_query(text_of(question), recent, _embed, today(question, run))
    if query is None:
        return []
    parts = [index_of(run.archive, head["id"] if head else "", context.zone)]
    if context.recall_across_threads:
        shared = threads.from_other_threads(run.archive, run.user, query.text, query.vector)
        parts.insert(0, Index.of(shared, _embed))
    turns, summary = head["end"]["turns"] if head else 0, state.get("summary") or ""
    unfolded = [x for x in to_lines(state["messages"], turns, context.zone) if x.id not in shown]
    for n, line in enumerate(unfolded):
        own = pieces([line])
        quick = len(own) <= _EMBEDDED_PIECES and len(unfolded) - n <= _EMBEDDED_MESSAGES
        parts.append(Index.of(own, _embed if quick else None))
    index = Index.join(parts)
    if not index.lines:
        return []
    edits = by_person(head["summary_after"] if head else "", summary, turns)
    mark = marker([*index.corrections, *edits], summary)
    return pack(index, chances(index, query), plan.room, mark)


def note_reply(
    reply: BaseMessage, sizes: dict[str, int], lines: Sequence[Line], run: Run
) -> Update:
    """Date the reply, and keep what shows how it came about, short enough for every checkpoint."""
    reply.additional_kwargs.setdefault("created_at", now())
    reply.response_metadata["prompt_tokens"] = sum(sizes.values())
    return {
        "recalled": [{**asdict(line), "text": line.text[:_PREVIEW]} for line in lines],
        "prompt_tokens": {**sizes, "budget": run.context.max_prompt_tokens},
    }


def find_trigger(state: ChatState, run: Run) -> str:
    context, turn_count = run.context, state.get("turn_count", 0)
    if state.get("summarize_now"):
        return "summarize_now"
    if turn_count < state.get("quiet_until", 0):
        return ""
    return triggers.fired(
        state["messages"],
        turn_count,
        enabled=context.triggers,
        after_turns=context.summarize_after_turns,
        keep=context.keep_last_k,
        budget=context.max_prompt_tokens,
        embed=_embed,
    )


def recall(state: ChatState, run: Run) -> Update:
    """Pick the earlier lines that the new message needs."""
    register(state, run)
    if not _wants_reply(state):
        return {"recalled": []}
    question = next(m for m in reversed(state["messages"]) if m.type == "human")
    return {"recalled": [asdict(line) for line in search(state, run, _plan(state, run), question)]}


def respond(state: ChatState, run: Run) -> Steps[Update]:
    """Stream the reply, count the turn, and note which trigger fires."""
    context, count = run.context, state.get("turn_count", 0)
    update: Update = {}
    if _wants_reply(state):
        lines = [Line(**line) for line in state.get("recalled", [])]
        messages, sizes = _plan(state, run).build(lines)
        model = chat.load(context.model)
        try:
            reply = yield Call(model, messages, {"run_name": "reply", "tags": ["longthread:reply"]})
        except Exception as error:
            raise ModelFailure(chat.explain(error, context.model, quote=not run.remote)) from None
        if any(message.id == reply.id for message in state["messages"]):
            reply.id = str(uuid4())  # or it would replace the earlier reply
        update = {"messages": [reply], **note_reply(reply, sizes, lines, run)}
        count += 1
    after: ChatState = {
        **state,
        "messages": [*state["messages"], *update.get("messages", [])],
        "turn_count": count,
    }
    if "summary" not in state:
        update["summary"] = ""
    if state.get("draft"):
        update["draft"] = None  # a new message overtook it
    if (settings := to_remember(context)) != state.get("settings", {}):
        update["settings"] = settings
    return {**update, "turn_count": count, "trigger": find_trigger(after, run)}
