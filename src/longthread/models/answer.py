"""Reads any model's answer. Providers report most failures as an ordinary, successful message."""

from typing import Any

from langchain_core.exceptions import IncompleteStreamError, ModelRefusalError
from langchain_core.messages import BaseMessage

from longthread.memory.text.messages import blocks_of, text_of
from longthread.models.dialects import client_of, dialect_of
from longthread.models.failures import CutOffError, NoAnswerError

_REASONS = ("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason", "done_reason")
_REFUSED = {"refusal", "content_filter", "content_filtered", "guardrail_intervened", "safety"}
_REFUSED |= {"recitation", "blocklist", "prohibited_content", "spii"}
_CUT_OFF = {"length", "max_tokens", "model_length", "context_exceeded", "incomplete"}
_FAILED = {"error", "failed", "other", "malformed_function_call"}


def _reasons(answer: BaseMessage) -> set[str]:
    """Why it ended, in the provider's words and in LangChain's."""
    found = (answer.response_metadata.get(key) for key in (*_REASONS, "status"))
    return {str(reason).lower() for reason in found if reason} - {"in_progress"}


def _refusal(answer: BaseMessage) -> str:
    blocks = [block for block in blocks_of(answer) if block.get("type") == "refusal"]
    words = answer.additional_kwargs.get("refusal") or "".join(b.get("refusal", "") for b in blocks)
    blocked = (answer.response_metadata.get("prompt_feedback") or {}).get("block_reason")
    reason = min(_reasons(answer) & _REFUSED, default="refusal" if blocks else "")
    return str(words or blocked or reason)


def _broke_off(answer: BaseMessage, model: Any) -> bool:
    """Only a stream can, and only a client that always gives a reason shows it by giving none."""
    metadata = answer.response_metadata
    # An agent's other middleware may answer in the model's place.
    from_client = "model_provider" in metadata or str(answer.id).startswith("lc_run")
    waived = getattr(client_of(model), "require_finish_signal", None) is False
    streamed = from_client and "token_usage" not in metadata
    return streamed and not _reasons(answer) and not waived and dialect_of(model).known


def read(answer: BaseMessage, model: Any, *, whole: bool = False) -> BaseMessage:
    """The answer, or the error that it stands for.

    Text that reached the length limit is still a reply, unless it is of use only when `whole`.
    """
    reasons = _reasons(answer)
    if refusal := _refusal(answer):
        raise ModelRefusalError(refusal, raw_message=answer)
    if _broke_off(answer, model) or (reasons & {"error", "failed"} and answer.text):
        raise IncompleteStreamError(raw_message=answer)
    empty = not text_of(answer).strip()
    # Parsers complete arguments that stop half way, and the tool would be run with them.
    if reasons & _CUT_OFF and (whole or empty or getattr(answer, "tool_calls", None)):
        raise CutOffError
    if empty and reasons & _FAILED:
        raise NoAnswerError(", ".join(sorted(reasons)))
    return answer
