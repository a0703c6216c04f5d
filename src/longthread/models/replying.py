"""Gets one reply, for the graph or for an agent.

What a provider refuses stays in the thread, and would be refused in every later prompt. So a
request that fails is made again with less of the past, and a bad message costs only its own turn.
"""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.exceptions import ModelAPIError, ModelInvalidRequestError, ModelRefusalError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.errors import GraphBubbleUp

from longthread.errors import LongthreadError
from longthread.memory import wellformed
from longthread.memory.prompt import Parts
from longthread.models import answer
from longthread.models.calling import attempt
from longthread.models.dialects import identity_of
from longthread.models.failures import NoAnswerError, failure, kind_of
from longthread.models.request import SEAL, Request, prepare

log = logging.getLogger(__name__)

_CALL: RunnableConfig = {"run_name": "reply", "tags": ["longthread:reply"]}
_HINTS = re.compile("cache_control|cachePoint|prompt.cach")
_REFUSED = (ModelInvalidRequestError, ModelRefusalError)
# An agent's other middleware may have used up the breakpoints, or a gateway may know of none.
_refuse_cache_hints: set[tuple[str, ...]] = set()


class _Asking:
    """`send` gives the chain that makes a request, and `reply_in` finds the reply in its result."""

    def __init__(
        self,
        model: Any,
        parts: Parts,
        tools: Sequence[Any],
        thread: str,
        send: Callable[[Request], Runnable[Any, Any]],
        reply_in: Callable[[Any], BaseMessage],
    ) -> None:
        self.model, self.parts, self.tools = model, parts, tools
        self.send, self.reply_in = send, reply_in
        self.thread, self.left_out = "" if identity_of(model) in _refuse_cache_hints else thread, ""
        self.plainer, self.hints_refused = self._plainer(), False

    def _plainer(self) -> Iterator[tuple[str, tuple[Any, ...], Parts]]:
        """What to leave out next, and after which kinds of failure. The summary always stays."""
        parts = replace(self.parts, recent=[*map(wellformed.as_text, self.parts.recent)])
        # A client raises anything for a block that it cannot convert, and Ollama answers 500.
        yield "earlier attachments", (*_REFUSED, ModelAPIError, None), parts
        parts = parts.keeping(wellformed.answered(parts.recent))
        yield "unanswered messages and recalled lines", _REFUSED, parts
        # Not after a refusal, which may be the right answer to what was said before.
        yield "earlier messages", (ModelInvalidRequestError,), parts.keeping([])

    def chain(self) -> Runnable[Any, Any]:
        self.request = prepare(self.model, self.parts, self.tools, self.thread)
        return self.send(self.request) | self._read

    def _read(self, result: Any) -> Any:
        if isinstance(result, Exception):
            return self._again(result)
        reply = self.reply_in(result)
        try:
            answer.read(reply, self.model)
        except Exception as error:
            return self._again(error)
        if self.request.seal and getattr(reply, "tool_calls", None):
            reply.response_metadata[SEAL] = self.request.seal
        if self.hints_refused and not self.left_out:
            _refuse_cache_hints.add(identity_of(self.model))
        if self.left_out:
            reply.response_metadata["left_out"] = self.left_out
            log.warning("The model took a request only without %s.", self.left_out)
        return result

    def _again(self, error: Exception) -> Any:
        if isinstance(error, LongthreadError | GraphBubbleUp):
            return error
        kind = kind_of(error)
        if kind is ModelInvalidRequestError and self.thread and _HINTS.search(str(error)):
            self.thread, self.hints_refused = "", True
            return self.chain()
        for left_out, after, parts in self.plainer:
            if kind in after and parts != self.parts:
                self.parts, self.left_out = parts, left_out
                return self.chain()
        return error


def reply(
    model: BaseChatModel, parts: Parts, tools: Sequence[Any], thread: str
) -> Runnable[Any, Any]:
    """Gives the model's reply, or its error, for the next step to deal with."""

    def send(request: Request) -> Runnable[Any, Any]:
        bound = request.model.bind_tools(tools) if tools else request.model
        return attempt(bound, request.messages, _CALL)

    def usable(result: Any) -> Any:
        broken = getattr(result, "invalid_tool_calls", None)
        if broken and not result.tool_calls and not result.text.strip():
            return NoAnswerError("its tool call was not valid JSON")
        return result

    return _Asking(model, parts, tools, thread, send, lambda result: result).chain() | usable


def agent_reply(
    asked: Any, handler: Callable[..., Any], parts: Parts, thread: str, *, quote: bool
) -> Runnable[Any, Any]:
    """Gives the `ModelResponse` to an agent's `ModelRequest`, or raises."""

    def send(request: Request) -> Runnable[Any, Any]:
        system, *rest = request.messages
        fitted = asked.override(model=request.model, system_message=system, messages=rest)
        return attempt(RunnableLambda(handler), fitted, {"run_name": "reply"})

    def reply_in(response: Any) -> BaseMessage:
        message: BaseMessage = response.result[0]
        return message

    def raising(result: Any) -> Any:
        if not isinstance(result, Exception):
            return result
        if not kind_of(result):  # it may come from the agent's other middleware
            raise result
        raise failure(result, asked.model, quote=quote) from (result if quote else None)

    return _Asking(asked.model, parts, asked.tools, thread, send, reply_in).chain() | raising
