"""`summarize`: ask the summary model what the older messages add, replace or close."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableLambda,
    RunnablePassthrough,
    RunnableSequence,
)
from langgraph.runtime import Runtime

from longthread import prompts
from longthread.context import Context
from longthread.memory import triggers
from longthread.memory.prompt import SUMMARY_SHARE
from longthread.memory.summary import drafting
from longthread.memory.summary.items import mark_edits, merge
from longthread.memory.summary.sources import user_language
from longthread.memory.text.messages import Line, group, now, to_lines
from longthread.memory.text.tokens import count_json, count_messages
from longthread.models import chat, failures
from longthread.models.calling import attempt
from longthread.models.structured import structured
from longthread.runtime import history
from longthread.runtime.run import Run, Update
from longthread.state import ChatState, Draft

_CALL: RunnableConfig = {"run_name": "summary", "tags": ["nostream", "longthread:summary"]}


def lines_of(messages: Sequence[BaseMessage], run: Run) -> list[Line]:
    return drafting.masked(to_lines(messages, run.turns, run.context.zone))


def current_summary(state: ChatState, run: Run) -> str:
    """The summary as it stands, with a person's changes marked as theirs."""
    return mark_edits(state.get("summary") or "", run.head["summary_after"] if run.head else "")


class Drafting:
    """Drafts what some messages change, batch by batch. After a failure, only the batches
    before it fold."""

    def __init__(self, state: ChatState, run: Run, messages: Sequence[BaseMessage]) -> None:
        self.run, self.messages, context = run, messages, run.context
        self.lines, self.summary = lines_of(messages, run), current_summary(state, run)
        self.error, self.answered = "", 0
        self.draft = Draft(
            folds=[line.id for line in self.lines],
            changes=[],
            attempt=1,
            problems=[],
            repairs=[],
            given=[],
            model=chat.name_of(context.summary_model),
            input_tokens=0,
            output_tokens=0,
            created_at=now(),
        )
        language = user_language(self.lines)
        hints = [prompts.WRITE_IN.format(language=language)] * (language not in ("", "English"))
        if (earlier := state.get("draft")) and (problems := "; ".join(earlier["problems"])):
            hints.append(prompts.TRY_AGAIN.format(problems=problems))
            self.draft["repairs"] = [*earlier["repairs"], f"Sent back: {problems}"]
            self.draft["attempt"] = earlier["attempt"] + 1
            self.draft["input_tokens"] = earlier["input_tokens"]
            self.draft["output_tokens"] = earlier["output_tokens"]
        with run.counting(summary=True):
            self.drafter = drafting.Drafter(
                context.summary_prompt, context.max_prompt_tokens, " ".join(hints), context.profile
            )
            self.batches = self.drafter.batches(self.lines) if self.drafter.is_usable else []
        if not self.drafter.is_usable:
            self.error = "summary_prompt leaves no room for messages. Raise max_prompt_tokens."

    def chain(self) -> Runnable[Any, Update]:
        steps = [RunnableLambda(partial(self._ask, batch), name="batch") for batch in self.batches]
        return RunnableSequence(RunnablePassthrough(), *steps, self._result)

    def _ask(self, batch: list[Line], _: Any) -> Runnable[Any, None] | None:
        if self.error:
            return None
        context = self.run.context
        with self.run.counting(summary=True):
            request = self.drafter.request(self.summary, batch)
        try:
            asking = structured(chat.load(context.summary_model), request.schema)
        except Exception as error:
            self._read(request, error)
            return None
        call = attempt(asking, request.messages, _CALL, context.summary_timeout)
        return call | partial(self._read, request)

    def _read(self, request: drafting.Request, result: Any) -> None:
        draft, context = self.draft, self.run.context
        try:
            if isinstance(result, Exception):
                raise result
            usage = result.raw.usage_metadata or {}
            draft["input_tokens"] += usage.get("input_tokens") or count_messages(request.messages)
            draft["output_tokens"] += usage.get("output_tokens") or count_json(result.parsed)
            changes, repairs = drafting.read(result.parsed, request)
        except Exception as error:
            self.error = failures.explain(error, context.summary_model, quote=True)
            reached = self.messages[: draft["folds"].index(request.lines[0].id) + 1]
            draft["folds"] = [m.id or "" for unit in group(reached)[:-1] for m in unit]
            return
        draft["changes"] += changes
        draft["repairs"] += repairs
        self.answered += 1
        if self.answered < len(self.batches):
            budget = context.max_prompt_tokens // SUMMARY_SHARE
            self.summary = merge(self.summary, changes, budget, ())

    def _result(self, _: Any) -> Update:
        if self.error and not (self.answered and self.draft["folds"]):
            return {"draft": None, "summary_error": self.error, "summarize_now": False}
        return {"draft": self.draft, "summary_error": self.error}


def summarize(state: ChatState, runtime: Runtime[Context]) -> Update | Runnable[Any, Update]:
    run = Run.of(state, runtime, resumes=True)
    keep, budget = run.context.keep_last_k, run.context.max_prompt_tokens
    with run.counting():
        messages = triggers.to_fold(history.unfolded(state), keep, budget, state.get("trigger", ""))
    if not messages:
        return {"draft": None, "summarize_now": False}
    return Drafting(state, run, messages).chain()
