"""`summarize`: collect the summary model's draft, which has usually run beside the reply."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langgraph.runtime import Runtime

from longthread.archive.chapters import digest
from longthread.context import Context
from longthread.memory import triggers
from longthread.memory.repeats import prints_of
from longthread.models import chat
from longthread.runtime import drafts, history
from longthread.runtime.drafting import Drafting
from longthread.runtime.pool import step
from longthread.runtime.run import Run, Update
from longthread.state import ChatState

_LONGEST_PAUSE = 32  # turns between tries, while the summary model keeps failing


def _foldable(state: ChatState, run: Run) -> list[BaseMessage]:
    keep, budget = run.context.keep_last_k, run.context.max_prompt_tokens
    with run.counting():
        return triggers.to_fold(history.unfolded(state), keep, budget, state.get("trigger", ""))


def _inputs(state: ChatState, run: Run, messages: Sequence[BaseMessage]) -> str:
    context, earlier = run.context, state.get("draft")
    return digest(
        [
            [
                state.get("chapter") or "",
                state.get("summary") or "",
                earlier and earlier["problems"],
            ],
            [chat.name_of(context.summary_model), context.summary_prompt, context.model_profile],
            [context.max_prompt_tokens, context.timezone, (state.get("failed") or {}).get("count")],
            prints_of(messages)[["id", "text"]].tolist(),
        ]
    )


def _key(state: ChatState, run: Run, messages: Sequence[BaseMessage]) -> str:
    earlier = state.get("draft")
    attempt = earlier["attempt"] + 1 if earlier and earlier["problems"] else 1
    return drafts.key_of(run.archive, messages[0].id or "", attempt)


def _job(state: ChatState, run: Run, messages: Sequence[BaseMessage]) -> drafts.Job:
    """A draft of the first of the messages will do. Otherwise, with messages that come faster
    than summaries, none would ever be committed."""
    key = _key(state, run, messages)
    found = drafts.find(run.archive, key)
    if found and found.inputs != _inputs(state, run, messages[: found.count]):
        found = None
    if found and (found.count == len(messages) or not state.get("summarize_now")):
        return found
    job = drafts.Job(len(messages), _inputs(state, run, messages))

    def work() -> Update:
        begun = found.result.result()["draft"] if found else None
        return Drafting(state, run, messages).finish(begun, lambda: job.abandoned)

    return drafts.start(run.archive, key, job, work)


def draft_ahead(expected: ChatState, run: Run) -> None:
    """Start on what will be folded in the state that the reply is `expected` to leave."""
    if messages := _foldable(expected, run):
        _job(expected, run, messages)


def summarize(state: ChatState, runtime: Runtime[Context]) -> Update | Runnable[Any, Update]:
    run = Run.of(state, runtime, resumes=True)
    if not (messages := _foldable(state, run)):
        return {"draft": None, "summarize_now": False}

    def finish(update: Update) -> Update:
        if update["draft"]:
            return update
        drafts.discard(run.archive, _key(state, run, messages))
        pause = min(2 ** (update["failed"]["count"] - 1), _LONGEST_PAUSE)
        return {**update, "quiet_until": state.get("turn_count", 0) + pause}

    return _job(state, run, messages).collect() | step(finish)
