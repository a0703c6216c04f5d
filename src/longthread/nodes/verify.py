"""`verify`: hold the draft against the messages. Repair it, or send it back."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage
from langgraph.runtime import Runtime

from longthread.archive.search import Searchable
from longthread.context import Context
from longthread.memory.summary import verify as rules
from longthread.memory.summary.hiding import Subject
from longthread.memory.summary.items import Change
from longthread.memory.text.messages import Line
from longthread.memory.text.tokens import count_messages
from longthread.runtime.drafting import current_summary, lines_of
from longthread.runtime.run import Run, Update
from longthread.state import ChatState, Draft

MAX_ATTEMPTS = 2


def draft_of(state: ChatState) -> Draft:
    draft = state.get("draft")
    assert draft, "routing reaches this node only with a draft"
    return draft


def to_be_folded(state: ChatState) -> list[BaseMessage]:
    ids = set(draft_of(state)["folds"])
    return [message for message in state["messages"] if message.id in ids]


def check(
    changes: Sequence[Change], state: ChatState, run: Run, messages: Sequence[BaseMessage]
) -> rules.Verdict:
    summary, lines = current_summary(state, run), lines_of(messages, state, run)

    def find(subject: Subject, text: str, english: bool) -> list[Line]:
        found = Searchable.of(run.archive, run.head, summary, lines, run.context.zone)
        return found.about(subject, text, english=english)

    return rules.verify(changes, run.others.summary(summary), lines, run.context.profile, find)


def verify(state: ChatState, runtime: Runtime[Context]) -> Update:
    run, draft, messages = (
        Run.of(state, runtime, resumes=True),
        draft_of(state),
        to_be_folded(state),
    )
    verdict = check(draft["changes"], state, run, messages)
    # A long import is not read again for the sake of one item.
    short = count_messages(messages) <= run.context.max_prompt_tokens
    retry = short and draft["attempt"] < MAX_ATTEMPTS
    checked: Draft = {
        **draft,
        "changes": verdict.changes,
        "given": list(dict.fromkeys(verdict.given)),
        "repairs": [*draft["repairs"], *verdict.repairs],
        "problems": verdict.problems if retry else [],
    }
    if run.context.review_summaries:
        checked["review"] = {"decision": "pending"}
    return {"draft": checked}
