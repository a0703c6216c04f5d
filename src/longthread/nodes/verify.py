"""`verify`: hold the draft against the messages. Repair it, or send it back."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage
from langgraph.runtime import Runtime

from longthread.context import Context
from longthread.memory.summary import verify as rules
from longthread.memory.summary.items import Change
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
    summary = current_summary(state, run)
    return rules.verify(changes, summary, lines_of(messages, run), run.context.profile)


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
