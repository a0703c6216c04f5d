"""An answer to a review holds only for the proposal that its sender saw.

A client says which that was by the interrupt's id, or by the checkpoint that it resumes from.
LangGraph would ignore an old id without a word, and would fork the thread at an old checkpoint,
leaving behind all that has been said since.
"""

from collections.abc import Mapping
from typing import Any

from langgraph.graph import END
from langgraph.types import Command, StateSnapshot

from longthread.errors import InputError
from longthread.runtime.graphs import is_review

CHANGED = (
    "This has changed: that proposal is no longer waiting for review. Nothing was committed. "
    "Look at the thread again."
)
_REJECTION = {"decisions": [{"type": "reject", "message": "Resolved without a decision."}]}


def _is_answer(value: Any) -> bool:
    return isinstance(value, Mapping) and "decisions" in value


def _named(resume: Any) -> set[str]:
    by_id = resume if isinstance(resume, Mapping) and not _is_answer(resume) else {}
    return {key for key, value in by_id.items() if _is_answer(value)}


def answers(given: Any) -> bool:
    return isinstance(given, Command) and (_is_answer(given.resume) or bool(_named(given.resume)))


def check(given: Command[Any], start: StateSnapshot, latest: StateSnapshot) -> None:
    """`start` is the state that the answer asks to resume from."""
    seen = {pause.id for task in start.tasks for pause in task.interrupts if is_review(pause.value)}
    if (seen | _named(given.resume)) - {pause.id for pause in latest.interrupts}:
        raise InputError(CHANGED)


def resolves(given: Any) -> bool:
    """Agent Chat UI's Resolve sends `goto: END`, after which a paused node only asks again."""
    return isinstance(given, Command) and given.resume is None and given.goto in (END, [END])


def resolved(given: Command[Any], paused: StateSnapshot) -> Command[Any]:
    """A review that is dismissed is rejected: nothing is folded, and the audit says why."""
    in_review = paused.next == ("review",) and paused.interrupts
    return Command(update=given.update, resume=_REJECTION) if in_review else given
