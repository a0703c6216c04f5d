"""`respond`: build the prompt, stream the reply, count the turn, and note which trigger fires."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable
from langgraph.config import get_config
from langgraph.runtime import Runtime

from longthread.archive import recalled, sharing
from longthread.archive.indexes import folded_in
from longthread.context import Context
from longthread.memory import triggers
from longthread.memory.prompt import Parts
from longthread.memory.repeats import by_id
from longthread.memory.text.messages import MEDIA, Line, blocks_of, now
from longthread.memory.text.tokens import corrected
from longthread.models import chat, failures, replying
from longthread.models.embeddings import embed_again
from longthread.nodes.recall import Request, wants_reply
from longthread.nodes.summarize import draft_ahead
from longthread.runtime import history
from longthread.runtime.pool import step
from longthread.runtime.run import PAUSES, Run, Update, to_remember
from longthread.state import ChatState


@dataclass(frozen=True)
class Prompt:
    parts: Parts
    sizes: dict[str, int]  # by part
    recalled: Sequence[Line]

    @property
    def fixed(self) -> int:
        """The tokens that it would take without any conversation."""
        return self.sizes["instructions"] + self.sizes.get("tools", 0)

    @classmethod
    def of(cls, request: Request, lines: Sequence[Line] | None = None) -> "Prompt":
        lines = request.search() if lines is None else lines
        return cls(*request.plan.build(lines), lines)


def _scale(reply: BaseMessage, prompt: Prompt, run: Run) -> float:
    """The token estimate's correction, now that the provider has counted the prompt."""
    reported = (getattr(reply, "usage_metadata", None) or {}).get("input_tokens")
    blocks = (block for message in prompt.parts.messages for block in blocks_of(message))
    if not reported or run.exact_counter() or any(str(b.get("type")) in MEDIA for b in blocks):
        return run.scale
    # Past this, no prompt could be built, and so no later reply could bring the scale down.
    fixed = prompt.fixed / run.scale
    most = run.context.max_prompt_tokens / max(1.5 * fixed, 500)
    return min(corrected(run.scale, sum(prompt.sizes.values()), reported), max(round(most, 3), 1))


def note_reply(state: ChatState, run: Run, prompt: Prompt, reply: BaseMessage) -> Update:
    """Date the reply, and keep what shows how it came about, short enough for every checkpoint."""
    reply.additional_kwargs.setdefault("created_at", now())
    reply.response_metadata["prompt_tokens"] = sum(prompt.sizes.values())
    reply.response_metadata["instruction_tokens"] = prompt.fixed
    archived = folded_in(run.archive, state.get("chapter") or "").prints
    if by_id([reply], archived)[0] or any(message.id == reply.id for message in state["messages"]):
        reply.id = None  # or it would pass for the earlier reply
    reply.id = reply.id or str(uuid4())
    scale = _scale(reply, prompt, run)
    return {
        "heard": reply.id,
        "recalled": recalled.keep(run.archive, prompt.recalled),
        "prompt_tokens": {**prompt.sizes, "budget": run.context.max_prompt_tokens},
        **({"token_scale": scale} if scale != run.scale else {}),
    }


def find_trigger(state: ChatState, run: Run) -> str:
    context, turn_count = run.context, state.get("turn_count", 0)
    if state.get("summarize_now"):
        return "summarize_now"
    if turn_count < state.get("quiet_until", 0):
        return ""
    with run.counting():
        return triggers.fired(
            history.unfolded(state),
            turn_count,
            enabled=context.triggers,
            after_turns=context.summarize_after_turns,
            keep=context.keep_last_k,
            budget=context.max_prompt_tokens,
            embed=embed_again,
        )


def look_ahead(state: ChatState, run: Run) -> str:
    """The trigger that a reply like the last one would fire. Its draft starts now."""
    context = run.context
    # With keep_last_k=0 the reply is folded too. On the embedded model it would have to wait.
    if (
        not context.keep_last_k
        or context.summarizes_locally
        or get_config()["configurable"].get(PAUSES)
    ):
        return ""
    last = next((m.text for m in reversed(state["messages"]) if m.type == "ai" and m.text), "")
    update = {"messages": [AIMessage(last)], "turn_count": state.get("turn_count", 0) + 1}
    expected = history.after(state, {**update, "draft": None})
    expected["trigger"] = find_trigger(expected, run)
    if expected["trigger"]:
        draft_ahead(expected, run)
    return expected["trigger"]


def _conclude(state: ChatState, run: Run, update: Update, foreseen: str = "") -> Update:
    update = {"turn_count": state.get("turn_count", 0), **update}
    if "summary" not in state:
        update["summary"] = ""
    if state.get("draft"):
        update["draft"] = None  # a new message overtook it
    replying = any(getattr(reply, "tool_calls", None) for reply in update.get("messages", []))
    if (settings := to_remember(run.context, replying=replying)) != state.get("settings", {}):
        update["settings"] = settings
    after = history.after(state, update)
    sharing.share(run.archive, after, run.context.zone)
    return {**update, "trigger": find_trigger(after, run) or foreseen}


def respond(
    state: ChatState, runtime: Runtime[Context], tools: Sequence[Any] = ()
) -> Update | Runnable[Any, Update]:
    """LangGraph runs the chain that a node returns: sync or async, streamed, and cancellable."""
    first_step = not state["messages"] or state["messages"][-1].type != "tool"
    run = Run.of(state, runtime, resumes=not first_step)
    if not wants_reply(state):
        return _conclude(state, run, {})
    model = chat.load(run.context.model)
    # Between tool steps, more may have been folded than `recall` searched.
    lines = [Line(**line) for line in state.get("recalled", [])] if first_step else None
    with run.counting():
        prompt = Prompt.of(Request(state, run, tools), lines)

    foreseen = look_ahead(state, run)

    def finish(reply: BaseMessage | Exception) -> Update:
        if isinstance(reply, Exception):
            cause = None if run.remote else reply  # a provider may quote the prompt into a log
            raise failures.failure(reply, run.context.model, quote=not run.remote) from cause
        answered = not (tools and getattr(reply, "tool_calls", None))
        update = {"messages": [reply], "turn_count": state.get("turn_count", 0) + answered}
        return _conclude(
            state, run, update | note_reply(state, run, prompt, reply), foreseen * answered
        )

    return replying.reply(model, prompt.parts, tools, run.archive.thread_id) | step(finish)
