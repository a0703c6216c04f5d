"""Agent Chat UI's Resolve button sends `goto: END`, after which a paused node only asks again."""

from typing import Any

from langgraph.graph import END
from langgraph.types import Command, StateSnapshot

_REJECTION = {"decisions": [{"type": "reject", "message": "Resolved without a decision."}]}


def resolves(given: Any) -> bool:
    return isinstance(given, Command) and given.resume is None and given.goto in (END, [END])


def resolved(given: Command[Any], paused: StateSnapshot) -> Command[Any]:
    """A review that is dismissed is rejected: nothing is folded, and the audit says why."""
    in_review = paused.next == ("review",) and paused.interrupts
    return Command(update=given.update, resume=_REJECTION) if in_review else given
