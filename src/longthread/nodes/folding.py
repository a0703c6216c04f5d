"""The steps that fold old messages into the summary: `summarize`, `verify` and `commit`."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, RemoveMessage

from longthread import prompts
from longthread.archive import threads
from longthread.archive.chapters import Chapter, Position, dump_message
from longthread.archive.indexes import index_of
from longthread.memory import triggers
from longthread.memory.prompt import SUMMARY_SHARE
from longthread.memory.summary import drafting
from longthread.memory.summary import items as summary
from longthread.memory.summary import verify as rules
from longthread.memory.summary.profile import SMALL, STANDARD, Profile
from longthread.memory.summary.sources import user_language
from longthread.memory.text.messages import Line, group, now, to_lines
from longthread.memory.text.tokens import count_json, count_message, count_messages
from longthread.models import chat
from longthread.runtime.calls import Call, Steps
from longthread.runtime.run import Run, Update
from longthread.state import ChatState, Draft

MAX_ATTEMPTS = 2
START = Position(messages=0, turns=0, tokens=0)


def _folded(state: ChatState, draft: Draft) -> list[BaseMessage]:
    ids = set(draft["folds"])
    return [message for message in state["messages"] if message.id in ids]


def _lines(messages: Sequence[BaseMessage], parent: Chapter | None) -> list[Line]:
    return drafting.masked(to_lines(messages, (parent["end"] if parent else START)["turns"]))


def _profile(run: Run) -> Profile:
    return SMALL if run.context.summary_model_is_small else STANDARD


def current_summary(state: ChatState, parent: Chapter | None) -> str:
    """The summary as it stands, with a person's changes marked as theirs."""
    return summary.mark_edits(state.get("summary") or "", parent["summary_after"] if parent else "")


def draft_of(state: ChatState) -> Draft:
    draft = state.get("draft")
    assert draft, "routing reaches this step only with a draft"
    return draft


def _ask(request: drafting.Request, draft: Draft, run: Run) -> Steps[list[summary.Change]]:
    model = chat.load(run.context.summary_model)
    result = yield Call(
        model.with_structured_output(request.schema, include_raw=True),
        request.messages,
        {"run_name": "summary", "tags": ["nostream", "longthread:summary"]},
        run.context.summary_timeout,
    )
    raw = result["raw"]
    usage = raw.usage_metadata or {}
    draft["input_tokens"] += usage.get("input_tokens") or count_messages(request.messages)
    draft["output_tokens"] += usage.get("output_tokens") or count_json(result["parsed"])
    # Parsers complete JSON that stops half way, so the reason for stopping has to be read.
    stopped = [raw.response_metadata.get(k) for k in ("finish_reason", "stop_reason", "status")]
    if any(str(reason).lower() in ("length", "max_tokens", "incomplete") for reason in stopped):
        raise drafting.Unreadable
    changes, repairs = drafting.read(result["parsed"], request)
    draft["repairs"] += repairs
    return changes


def propose(state: ChatState, run: Run, messages: Sequence[BaseMessage]) -> Steps[Update]:
    """Draft the changes that `messages` make. After a failure, only the batches before it fold."""
    context, earlier = run.context, state.get("draft")
    parent = run.archive.head(state.get("chapter"))
    lines = _lines(messages, parent)
    language = user_language(lines)
    hints = [prompts.WRITE_IN.format(language=language)] if language not in ("", "English") else []
    draft = Draft(
        folds=[line.id for line in lines],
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
    if earlier and earlier["problems"]:
        problems = "; ".join(earlier["problems"])
        hints.append(prompts.TRY_AGAIN.format(problems=problems))
        draft["repairs"] = [*earlier["repairs"], f"Sent back: {problems}"]
        draft["attempt"] = earlier["attempt"] + 1
        draft["input_tokens"] = earlier["input_tokens"]
        draft["output_tokens"] = earlier["output_tokens"]

    budget = context.max_prompt_tokens
    drafter = drafting.Drafter(context.summary_prompt, budget, " ".join(hints), _profile(run))
    so_far = current_summary(state, parent)
    for answered, batch in enumerate(drafter.batches(lines)):
        try:
            changes = yield from _ask(drafter.request(so_far, batch), draft, run)
        except Exception as error:
            why = chat.explain(error, context.summary_model, quote=True)
            done = messages[: draft["folds"].index(batch[0].id) + 1]
            draft["folds"] = [m.id or "" for unit in group(done)[:-1] for m in unit]
            if not answered or not draft["folds"]:
                return {"draft": None, "summary_error": why, "summarize_now": False}
            return {"draft": draft, "summary_error": why}
        draft["changes"] += changes
        so_far = summary.merge(so_far, changes, budget // SUMMARY_SHARE, ())
    return {"draft": draft, "summary_error": ""}


def summarize(state: ChatState, run: Run) -> Steps[Update]:
    """Ask the summary model what the older messages add, replace or close."""
    keep, budget = run.context.keep_last_k, run.context.max_prompt_tokens
    if messages := triggers.to_fold(state["messages"], keep, budget, state.get("trigger", "")):
        return (yield from propose(state, run, messages))
    return {"draft": None, "summarize_now": False}


def check(
    changes: Sequence[summary.Change],
    state: ChatState,
    run: Run,
    parent: Chapter | None,
    messages: Sequence[BaseMessage],
) -> rules.Verdict:
    lines = _lines(messages, parent)
    return rules.verify(changes, current_summary(state, parent), lines, _profile(run))


def verify(state: ChatState, run: Run) -> Update:
    """Hold the draft against the messages. Repair it, or send it back."""
    draft, parent = draft_of(state), run.archive.head(state.get("chapter"))
    messages = _folded(state, draft)
    verdict = check(draft["changes"], state, run, parent, messages)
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


def proposal(state: ChatState, parent: Chapter | None, budget: int) -> str:
    """The draft, merged into the summary as it is now: an edit made meanwhile is kept."""
    draft = draft_of(state)
    given = {*draft["given"], *(parent["given"] if parent else [])}
    return summary.merge(
        current_summary(state, parent), draft["changes"], budget // SUMMARY_SHARE, given
    )


def commit(state: ChatState, run: Run) -> Update:
    """Write the chapter. Only then replace the summary and trim the messages."""
    draft, parent = draft_of(state), run.archive.head(state.get("chapter"))
    review, before = dict(draft.get("review", {})), state.get("summary") or ""
    rejected = review.get("decision") == "reject"
    messages = [] if rejected else _folded(state, draft)
    after = proposal(state, parent, run.context.max_prompt_tokens)
    if review.get("decision") == "edit":
        review["proposed"] = after
        after = summary.mark_edits(review.pop("summary"), after)
    elif rejected:
        review["proposed"], after = after, current_summary(state, parent)
    start = parent["end"] if parent else START
    given = dict.fromkeys([*(parent["given"] if parent else []), *draft["given"]])
    chapter = run.archive.append(
        parent,
        {
            "start": start,
            "end": Position(
                messages=start["messages"] + len(messages),
                turns=start["turns"] + sum(message.type == "human" for message in messages),
                tokens=start["tokens"] + count_messages(messages),
            ),
            "messages": [dump_message(message) for message in messages],
            "sizes": [count_message(message) for message in messages],
            "summary_before": before,
            "summary_after": after,
            "changes": [] if rejected else draft["changes"],
            "given": [value for value in given if value in after],
            "trigger": "summarize_now" if state.get("summarize_now") else state.get("trigger", ""),
            "model": draft["model"],
            "input_tokens": draft["input_tokens"],
            "output_tokens": draft["output_tokens"],
            "repairs": draft["repairs"],
            "review": review,
            "created_at": draft["created_at"],
        },
    )
    index_of(run.archive, chapter["id"])  # now, so that the next message does not wait for it
    threads.share_summary(run.archive, after)
    update = {"chapter": chapter["id"], "summary": after, "draft": None, "summarize_now": False}
    if rejected:
        wait = max(2, run.context.summarize_after_turns)
        return {**update, "quiet_until": state.get("turn_count", 0) + wait}
    removals = [RemoveMessage(id=message.id or "") for message in messages]
    return {**update, "messages": removals, "turn_count": 0, "quiet_until": 0}
