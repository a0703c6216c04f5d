"""The steps that answer a message: `recall` and `respond`."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from uuid import uuid4

from langchain_core.messages import BaseMessage

from longthread.archive import threads
from longthread.archive.indexes import embed_lines, index_of
from longthread.errors import ModelFailure
from longthread.memory import prompt, triggers
from longthread.memory.recall import ranking
from longthread.memory.recall.index import Index, pieces
from longthread.memory.text.messages import Line, created_at, now, text_of, to_lines
from longthread.models import chat
from longthread.models.embeddings import embedder
from longthread.runtime.calls import Call, Steps
from longthread.runtime.run import Run, Update, to_remember
from longthread.state import ChatState

_EMBEDDED_OVERFLOW = 64  # pieces; embedding more would hold up the reply, so they go by keyword
_PREVIEW = 80


def _wants_reply(state: ChatState) -> bool:
    said = [message for message in state["messages"] if message.type != "system"]
    return bool(said) and said[-1].type == "human" and not state.get("import_only")


def _plan(state: ChatState, run: Run) -> prompt.Plan:
    context = run.context
    instructions = prompt.instructions_for(context.system_prompt, context.user_profile)
    summary = state.get("summary") or ""
    return prompt.plan(instructions, summary, state["messages"], context.max_prompt_tokens)


def register(state: ChatState, run: Run) -> None:
    opening = next((text_of(m) for m in state["messages"] if m.type == "human"), "")
    threads.touch(run.archive, run.user, opening)


def search(state: ChatState, run: Run, plan: prompt.Plan, question: BaseMessage) -> list[Line]:
    """Lines for the question, from the archive and from messages that did not fit the prompt."""
    query = ranking.to_query(text_of(question), [text_of(message) for message in plan.recent[-2:]])
    across, head = run.context.recall_across_threads, state.get("chapter") or ""
    left_out = any(message.id not in plan.shown for message in state["messages"])
    if query is None or not (head or left_out or across):
        return []
    vectors = embedder()([query.text[:500]], remember=True)
    vector = None if vectors is None else vectors[0]
    parts = [index_of(run.archive, head)]
    if across:
        shared = threads.from_other_threads(run.archive, run.user, query.text, vector)
        parts.insert(0, Index.of(shared, embedder()([x.text for x in shared], remember=True)))
    if left_out:
        turns = run.archive.get(head)["end"]["turns"] if head else 0
        lines = pieces(x for x in to_lines(state["messages"], turns) if x.id not in plan.shown)
        older, newer = lines[:-_EMBEDDED_OVERFLOW], lines[-_EMBEDDED_OVERFLOW:]
        parts += [Index.of(older, None), Index.of(newer, embed_lines(newer, remember=True))]
    today = date.fromisoformat((created_at(question) or now())[:10])
    return ranking.recall(Index.join(parts), query, vector, plan.room, today)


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
        embed=lambda texts: embedder()(texts, remember=True),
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
