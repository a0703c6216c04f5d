"""`commit`: write the chapter. Only then replace the summary and trim the messages."""

from langchain_core.messages import RemoveMessage
from langgraph.runtime import Runtime

from longthread.archive import sharing
from longthread.archive.chapters import START, Position, calls_of, dump_message
from longthread.archive.indexes import folded_in
from longthread.context import Context
from longthread.memory.prompt import SUMMARY_SHARE
from longthread.memory.summary.items import mark_edits, merge
from longthread.memory.text.tokens import count_message
from longthread.memory.usage import spent
from longthread.nodes.verify import MAX_ATTEMPTS, draft_of, to_be_folded
from longthread.runtime import drafts, history
from longthread.runtime.drafting import current_summary
from longthread.runtime.run import Run, Update
from longthread.state import ChatState


def _given(state: ChatState, run: Run) -> list[str]:
    return list(
        dict.fromkeys([*(run.head["given"] if run.head else []), *draft_of(state)["given"]])
    )


def proposal(state: ChatState, run: Run) -> str:
    """The draft, merged into the summary as it is now: an edit made meanwhile is kept."""
    budget, given = run.context.max_prompt_tokens // SUMMARY_SHARE, set(_given(state, run))
    with run.counting():
        return merge(current_summary(state, run), draft_of(state)["changes"], budget, given)


def commit(state: ChatState, runtime: Runtime[Context]) -> Update:
    run, draft = Run.of(state, runtime, resumes=True), draft_of(state)
    review, after = dict(draft.get("review", {})), proposal(state, run)
    rejected = review.get("decision") == "reject"
    messages = [] if rejected else to_be_folded(state)
    if review.get("decision") == "edit":
        review["proposed"] = after
        after = mark_edits(review.pop("summary"), after)
    elif rejected:
        review["proposed"], after = after, current_summary(state, run)
    start, sizes = run.head["end"] if run.head else START, [*map(count_message, messages)]
    calls = calls_of(draft)
    chapter = run.archive.append(
        run.head,
        {
            "start": start,
            "end": Position(
                messages=start["messages"] + len(messages),
                turns=start["turns"] + sum(message.type == "human" for message in messages),
                tokens=start["tokens"] + sum(sizes),
            ),
            "messages": [dump_message(message) for message in messages],
            "sizes": sizes,
            "summary_before": state.get("summary") or "",
            "summary_after": after,
            "changes": [] if rejected else draft["changes"],
            "given": [value for value in _given(state, run) if value in after],
            "trigger": "summarize_now" if state.get("summarize_now") else state.get("trigger", ""),
            "model": draft["model"],
            "input_tokens": draft["input_tokens"],
            "output_tokens": draft["output_tokens"],
            "calls": calls,
            "spent": spent(run.archive.spent(run.head), start["tokens"], messages, calls),
            "repairs": draft["repairs"],
            "review": review,
            "created_at": draft["created_at"],
        },
    )
    # Now, so that the next message does not wait for the index.
    folded_in(run.archive, chapter["id"], run.context.zone)
    for attempt in range(MAX_ATTEMPTS if draft["folds"] else 0):
        drafts.discard(run.archive, drafts.key_of(run.archive, draft["folds"][0], attempt + 1))
    update: Update = {"chapter": chapter["id"], "summary": after, "draft": None}
    update |= {"summarize_now": False, "turn_count": 0, "quiet_until": 0}
    update |= {"failed": None} if state.get("failed") else {}
    ids = [message.id or "" for message in messages]
    if rejected:
        count, wait = state.get("turn_count", 0), max(2, run.context.summarize_after_turns)
        update |= {"turn_count": count, "quiet_until": count + wait}
    elif run.context.keep_transcript:
        update["folded"] = [*state.get("folded", []), *ids]
    else:
        update["messages"] = [RemoveMessage(id=id_) for id_ in ids]
    left = history.after(state, update)
    history.leave_mark(run, chapter["id"], left["messages"], update)
    sharing.share(run.archive, left, run.context.zone)
    return update
