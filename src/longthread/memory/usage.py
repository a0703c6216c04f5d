"""The tokens that calls of the two models took, as their providers reported them."""

from collections.abc import Iterable, Sequence

from langchain_core.messages import BaseMessage
from typing_extensions import TypedDict

from longthread.memory.text.tokens import count_message


class Usage(TypedDict):
    calls: int
    input: int
    cached: int  # of the input
    output: int


class Spent(TypedDict):
    """A thread's totals."""

    replies: Usage
    summaries: Usage
    whole_history: int  # the input that its replies would have taken with no memory at all


def usage_of(answer: BaseMessage, sent: int) -> Usage:
    """`sent` is our own count of the request, for a provider that reports none."""
    reported = getattr(answer, "usage_metadata", None) or {}
    return Usage(
        calls=1,
        input=reported.get("input_tokens") or sent,
        cached=reported.get("input_token_details", {}).get("cache_read") or 0,
        output=reported.get("output_tokens") or count_message(answer),
    )


def total(usages: Iterable[Usage]) -> Usage:
    usages = list(usages)
    return Usage(
        calls=sum(usage["calls"] for usage in usages),
        input=sum(usage["input"] for usage in usages),
        cached=sum(usage["cached"] for usage in usages),
        output=sum(usage["output"] for usage in usages),
    )


def spent(
    before: Spent | None, history: int, messages: Sequence[BaseMessage], summaries: Sequence[Usage]
) -> Spent:
    """`before`, with the replies among `messages`, which follow `history` tokens of others."""
    before = before or Spent(replies=total([]), summaries=total([]), whole_history=0)
    replies, whole = [before["replies"]], before["whole_history"]
    for message in messages:
        if sent := message.response_metadata.get("prompt_tokens"):  # not an imported reply
            replies.append(usage_of(message, sent))
            whole += history + message.response_metadata.get("instruction_tokens", 0)
        history += count_message(message)
    return Spent(
        replies=total(replies),
        summaries=total([before["summaries"], *summaries]),
        whole_history=whole,
    )
