"""Longthread's memory in any LangChain agent. The work is done by the graph's own steps."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NotRequired, cast

from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
)
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, BaseMessage, SystemMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.runtime import Runtime
from langgraph.types import Command

from longthread.context import Context
from longthread.errors import InputError
from longthread.memory import prompt
from longthread.memory.text.messages import Line
from longthread.memory.text.tokens import count_json
from longthread.nodes import answering, folding
from longthread.nodes.reviewing import review
from longthread.runtime import calls, intake
from longthread.runtime.run import Run, Update
from longthread.state import ChatState, MemoryState


class AgentMemory(AgentState[Any], MemoryState):
    # In a long tool loop the user's request is folded with the steps, but must stay in the prompt.
    request: NotRequired[Annotated[AnyMessage | None, PrivateStateAttr]]


def _schema_tokens(request: ModelRequest[Any]) -> int:
    tools = [t if isinstance(t, dict) else convert_to_openai_tool(t) for t in request.tools]
    strategy: Any = request.response_format
    if schema := getattr(strategy, "schema", None):
        specs = getattr(strategy, "schema_specs", None) or [getattr(strategy, "schema_spec", None)]
        tools += [spec.json_schema if spec else convert_to_openai_tool(schema) for spec in specs]
    return count_json(tools) if tools else 0


class LongthreadMiddleware(AgentMiddleware[AgentMemory, Any]):
    """Takes the memory fields of `Context`. Summaries use the agent's model by default."""

    state_schema = AgentMemory

    def __init__(self, **settings: Any) -> None:
        if own := {"model", "system_prompt"} & settings.keys():
            raise InputError(f"Give {' and '.join(sorted(own))} to create_agent.")
        # The agent's model is not known until it is called.
        self._settings = {"model": "agent:model", "system_prompt": "", **settings}
        self._context = Context(**self._settings)
        self._settings["max_prompt_tokens"] = self._context.max_prompt_tokens

    def _run(self, runtime: Runtime[Any], model: BaseChatModel | None = None) -> Run:
        context = Context(**{**self._settings, "model": model}) if model else self._context
        return Run.of(runtime, context, None, trusted=True)

    def _prepare(self, request: ModelRequest[Any]) -> tuple[Any, dict[str, int], list[Line]]:
        run = self._run(request.runtime, request.model)
        state = cast(ChatState, {**request.state, "messages": request.messages})
        messages: list[BaseMessage] = list(request.messages)
        asked = next((m for m in reversed(messages) if m.type == "human"), None)
        if asked is None and (asked := cast(AgentMemory, request.state).get("request")):
            messages.insert(0, asked)
        [rules] = prompt.instructions_for("", run.context.user_profile, answering.today(asked, run))
        own = request.system_message.content if request.system_message else ""
        system = f"{own}\n{rules.text}".strip() if isinstance(own, str) else [*own, rules.text]
        tools, budget = _schema_tokens(request), run.context.max_prompt_tokens
        summary = state.get("summary") or ""
        plan = prompt.plan([SystemMessage(system)], summary, messages, budget, tools)
        lines = answering.search(state, run, plan, asked) if asked else []
        (first, *rest), sizes = plan.build(lines)
        fitted = request.override(system_message=cast(Any, first), messages=cast(Any, rest))
        return fitted, {**sizes, "tools": tools}, lines

    def _conclude(
        self, request: ModelRequest[Any], response: ModelResponse[Any], sizes: Any, lines: Any
    ) -> calls.Steps[ExtendedModelResponse[Any]]:
        """Count the turn and, if a trigger fires, draft a summary. The next hook commits it."""
        run = self._run(request.runtime, request.model)
        reply, state = response.result[0], cast(Any, dict(request.state))
        update = answering.note_reply(reply, sizes, lines, run)
        answered = response.structured_response is not None or not getattr(
            reply, "tool_calls", None
        )
        update["turn_count"] = state.get("turn_count", 0) + answered
        state |= {**update, "messages": [*state["messages"], *response.result], "draft": None}
        # The agent's answer is its last message, so that one is always kept.
        run = run.keeping(max(run.context.keep_last_k, 1))
        update["trigger"] = state["trigger"] = answering.find_trigger(state, run)
        while update["trigger"] and (not state["draft"] or state["draft"]["problems"]):
            state |= yield from folding.summarize(state, run)
            if not state["draft"]:
                break
            state |= folding.verify(state, run)
        update |= {key: state[key] for key in ("draft", "summary_error") if key in state}
        return ExtendedModelResponse(response, Command(update=update))

    def _commit(self, state: Any, runtime: Runtime[Any]) -> Update | None:
        if not state.get("draft"):
            return None
        run = self._run(runtime)
        reviewed = review(state, run) if "review" in state["draft"] else {}
        return folding.commit(cast(ChatState, {**state, **reviewed}), run)

    def _begin(self, state: Any, runtime: Runtime[Any]) -> Update:
        answering.register(state, self._run(runtime))
        asked = [intake.dated(m) for m in state["messages"][-1:] if m.type == "human"]
        return {"messages": asked, "draft": None, **({"request": asked[0]} if asked else {})}

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        fitted, sizes, lines = self._prepare(request)
        response = handler(fitted)
        return calls.run(lambda: self._conclude(request, response, sizes, lines))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        fitted, sizes, lines = await calls.in_thread(self._prepare, request)
        response = await handler(fitted)
        return await calls.arun(lambda: self._conclude(request, response, sizes, lines))

    def before_agent(self, state: Any, runtime: Runtime[Any]) -> Update:
        return self._begin(state, runtime)

    async def abefore_agent(self, state: Any, runtime: Runtime[Any]) -> Update:
        return await calls.in_thread(self._begin, state, runtime)

    def before_model(self, state: Any, runtime: Runtime[Any]) -> Update | None:
        return self._commit(state, runtime)

    async def abefore_model(self, state: Any, runtime: Runtime[Any]) -> Update | None:
        return await calls.in_thread(self._commit, state, runtime)

    after_agent = before_model
    aafter_agent = abefore_model
