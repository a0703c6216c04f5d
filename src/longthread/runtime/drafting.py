"""Asks the summary model what messages change: several batches at once, and around refusals."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ContextThreadPoolExecutor

from longthread import prompts
from longthread.archive.chapters import messages_of
from longthread.memory.prompt import SUMMARY_SHARE
from longthread.memory.summary import drafting
from longthread.memory.summary.answers import with_questions
from longthread.memory.summary.hiding import Hidden
from longthread.memory.summary.items import Change, mark_edits, merge
from longthread.memory.summary.sources import user_language
from longthread.memory.text.messages import Line, group, now, to_lines
from longthread.memory.text.tokens import count_messages
from longthread.memory.usage import total, usage_of
from longthread.models import chat, failures
from longthread.models.calling import attempt
from longthread.models.structured import structured
from longthread.runtime.run import Run, Update
from longthread.state import ChatState, Draft

BATCHES_AT_ONCE = 4
_CALL: RunnableConfig = {"run_name": "summary", "tags": ["nostream", "longthread:summary"]}
_HARMLESS = [Line("", 1, "user", "user", "", "Hello.")]

Notes = tuple[list[Change], list[str]]  # and what was repaired


def _last_folded(run: Run) -> list[BaseMessage]:
    if (chapter := run.head) and not chapter["messages"]:  # its summary was rejected
        end = chapter["end"]
        chapter = run.archive.earliest(chapter, lambda older: older["end"] == end)
    return messages_of(chapter, slice(-1, None)) if chapter else []


def lines_of(messages: Sequence[BaseMessage], state: ChatState, run: Run) -> list[Line]:
    """As the summary model may read them. The first may answer a reply that is already folded."""
    hidden = Hidden.of(state.get("summary") or "")

    def shown(some: Sequence[BaseMessage]) -> list[Line]:
        lines = to_lines(hidden.messages(some, run.turns), run.turns, run.context.zone)
        return drafting.masked(lines)

    return with_questions(shown(messages), *shown(_last_folded(run)))


def current_summary(state: ChatState, run: Run) -> str:
    """The summary as it stands, with a person's changes marked as theirs."""
    return mark_edits(state.get("summary") or "", run.head["summary_after"] if run.head else "")


class Drafting:
    def __init__(self, state: ChatState, run: Run, messages: Sequence[BaseMessage]) -> None:
        self.run, self.messages, context = run, messages, run.context
        self.lines = lines_of(messages, state, run)
        self.summary = run.others.summary(current_summary(state, run))
        self.failed = state.get("failed") or {"count": 0, "calls": []}
        self.draft = Draft(
            folds=[line.id for line in self.lines],
            changes=[],
            attempt=1,
            problems=[],
            repairs=[],
            given=[],
            model=chat.name_of(context.summary_model),
            calls=list(self.failed["calls"]),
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
            self.draft["calls"] = list(earlier.get("calls", []))
        with run.counting(summary=True):
            self.drafter = drafting.Drafter(
                context.summary_prompt, context.max_prompt_tokens, " ".join(hints), context.profile
            )

    def _ask(self, batch: list[Line]) -> Notes:
        context = self.run.context
        with self.run.counting(summary=True):
            request = self.drafter.request(self.summary, batch)
        asking = structured(chat.load(context.summary_model), request.schema)
        result = attempt(asking, request.messages, _CALL, context.summary_timeout).invoke(None)
        if raw := getattr(result, "raw_message", None):  # an answer of no use is paid for too
            self.draft["calls"].append(usage_of(raw, count_messages(request.messages)))
        if isinstance(result, Exception):
            raise result
        return drafting.read(result.parsed, request)

    @cached_property
    def _answers_at_all(self) -> bool:
        try:
            self._ask(_HARMLESS)
        except Exception:
            return False
        return True

    def _notes(self, batch: list[Line]) -> Notes:
        """Where the messages themselves are the trouble, halves them until it is one message."""
        try:
            return self._ask(batch)
        except Exception as error:
            persists = isinstance(error, ModelRefusalError) or self.failed["count"]
            if not persists or failures.may_pass(error) or not self._answers_at_all:
                raise
            why = failures.explain(error, self.run.context.summary_model, quote=False)
        ids = list(dict.fromkeys(line.id for line in batch))
        if len(ids) == 1:
            whose = f"The {batch[0].role}'s message in turn {batch[0].turn}"
            return [], [f"{whose} was archived without notes: {why}"]
        cut = next(n for n, line in enumerate(batch) if line.id == ids[len(ids) // 2])
        one, other = self._notes(batch[:cut]), self._notes(batch[cut:])
        return one[0] + other[0], one[1] + other[1]

    def _add(self, changes: list[Change], repairs: list[str]) -> None:
        self.draft["changes"] += changes
        self.draft["repairs"] += repairs
        budget = self.run.context.max_prompt_tokens // SUMMARY_SHARE
        self.summary = merge(self.summary, changes, budget, ())

    def finish(self, begun: Draft | None = None, stop: Callable[[], bool] = bool) -> Update:
        """Go on from a draft of the first messages, if one was `begun`. After a failure, or when
        told to `stop`, only the batches before it fold."""
        if not self.drafter.is_usable:
            return self._failure("summary_prompt leaves no room. Raise max_prompt_tokens.")
        if begun:
            self._add(begun["changes"], begun["repairs"])
            self.draft["calls"] = list(begun["calls"])
        with self.run.counting(summary=True):
            batches = self.drafter.batches(self.lines[len(begun["folds"]) if begun else 0 :])
        most = 1 if self.run.context.summarizes_locally else BATCHES_AT_ONCE
        done, why = 0, ""
        with ContextThreadPoolExecutor(most) as pool:
            # Batches of one round cannot correct each other's notes, so rounds start small.
            while done < len(batches) and not why and not (done and stop()):
                asked = [
                    pool.submit(self._notes, x) for x in batches[done:][: min(done or 1, most)]
                ]
                for answer, error in [(each, each.exception()) for each in asked]:
                    if isinstance(error, Exception):
                        why = failures.explain(error, self.run.context.summary_model, quote=True)
                        break
                    self._add(*answer.result())
                    done += 1
        if done < len(batches):
            reached = self.messages[: self.draft["folds"].index(batches[done][0].id) + 1]
            self.draft["folds"] = [m.id or "" for unit in group(reached)[:-1] for m in unit]
            if not self.draft["folds"] or not (done or begun):
                return self._failure(why)
        used = total(self.draft["calls"])
        self.draft["input_tokens"], self.draft["output_tokens"] = used["input"], used["output"]
        return {"draft": self.draft, "summary_error": why}

    def _failure(self, why: str) -> dict[str, Any]:
        failed = {"count": self.failed["count"] + 1, "calls": [total(self.draft["calls"])]}
        return {"draft": None, "summary_error": why, "summarize_now": False, "failed": failed}
