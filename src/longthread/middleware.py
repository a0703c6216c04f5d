"""Longthread's memory in any LangChain agent. The work is done by the graph's own nodes."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated, Any, NotRequired, cast, get_type_hints

from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
)
from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import RemoveMessage, SystemMessage
from langchain_core.runnables import Runnable, RunnableBinding, RunnableLambda
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES, add_messages
from langgraph.runtime import Runtime
from langgraph.types import Command
from typing_extensions import TypedDict

from longthread.archive import sharing
from longthread.context import Context, about_the_user, settings_in
from longthread.errors import InputError
from longthread.hosting import following
from longthread.models.replying import agent_reply
from longthread.nodes import routes
from longthread.nodes.commit import commit
from longthread.nodes.recall import Request, register
from longthread.nodes.respond import Prompt, find_trigger, look_ahead, note_reply
from longthread.nodes.review import review
from longthread.nodes.summarize import summarize
from longthread.nodes.verify import verify
from longthread.runtime import history
from longthread.runtime.pool import in_node_thread, step, threaded
from longthread.runtime.run import Run, Update, archive_of, check_caller, is_remote
from longthread.state import NESTED, ChatState, MemoryState, memory_in

_FLAGS = ("summarize_now", "import_only")
_DRAFTED = ("draft", "summary_error", "failed", "quiet_until")
_fields = {
    **get_type_hints(AgentState, include_extras=True),
    # An agent hands its state to a subagent, whose memory must be its own.
    **{n: NotRequired[Annotated[t, OmitFromInput]] for n, t in get_type_hints(MemoryState).items()},
    **dict.fromkeys(_FLAGS, NotRequired[bool]),
    **dict.fromkeys(
        (NESTED, "run_input"), NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    ),
}
AgentMemory: Any = TypedDict("AgentMemory", _fields)  # type: ignore[misc]

# The graph's summarizing, up to where a person may be asked. That part runs in the next hook,
# because a node that is resumed starts again, and this one has called the agent's model.
_drafting: StateGraph[Any, Any, Any, Any] = StateGraph(ChatState)
_drafting.add_node("summarize", threaded(summarize)).add_node("verify", threaded(verify))
_drafting.add_conditional_edges(START, routes.route_reply)
_drafting.add_conditional_edges("summarize", routes.route_draft)
_drafting.add_conditional_edges(
    "verify", routes.route_verdict, {"summarize": "summarize", "review": END, "commit": END}
)
# It would inherit durability="sync", and LangGraph fails on that where nothing is saved.
drafting: Runnable[Any, Update] = RunnableBinding(
    bound=_drafting.compile(checkpointer=False, name="summarize"),
    config_factories=[lambda _: {"configurable": {"__pregel_durability": "exit"}}],
)


def _schemas(request: ModelRequest[Any]) -> list[Any]:
    strategy: Any = request.response_format
    if not (schema := getattr(strategy, "schema", None)):
        return list(request.tools)
    specs = getattr(strategy, "schema_specs", None) or [getattr(strategy, "schema_spec", None)]
    return [*request.tools, *(spec.json_schema if spec else schema for spec in specs)]


def _stored(update: Update, state: Any, run: Run) -> Update:
    """Inside another graph, memory goes under one private key, and so never reaches the parent."""
    if not run.archive.scope:
        return update
    memory = {key: update.pop(key) for key in update.keys() & MemoryState.__annotations__}
    return {**update, NESTED: {**state.get(NESTED, {}), **memory}}


class LongthreadMiddleware(AgentMiddleware[Any, Any]):
    """Takes the memory fields of `Context`. Summaries use the agent's model by default."""

    state_schema = AgentMemory

    def __init__(self, **settings: Any) -> None:
        if own := {"model", "system_prompt"} & settings.keys():
            raise InputError(f"Give {' and '.join(sorted(own))} to create_agent.")
        following.start()
        self._settings = settings
        self._settings["max_prompt_tokens"] = self.context().max_prompt_tokens

    def context(self, model: BaseChatModel | None = None, /, **changed: Any) -> Context:
        # The agent's model is not known until it is called.
        own = {"model": model or "agent:model", "system_prompt": ""}
        return Context(**{**self._settings, **changed, **own})

    def _run(self, state: Any, runtime: Runtime[Any], model: BaseChatModel | None = None) -> Run:
        asked = settings_in(runtime.context, Context)
        if not isinstance(runtime.context, Context):
            asked = about_the_user(asked)  # the agent's own fields may share our names by chance
        elif is_remote(runtime):
            check_caller(runtime.context)
        return Run.using(self.context(model, **asked), state, runtime).leaving_the_reply()

    def before_agent(self, state: Any, runtime: Runtime[Any]) -> Update:
        memory, archive = memory_in(state), archive_of(runtime)
        # Some agents' reducers give a message no id, and it could then never be dated or trimmed.
        if unnamed := any(message.id is None for message in state["messages"]):
            memory["messages"] = add_messages([], [m.model_copy() for m in state["messages"]])
        update = history.rejoin(memory, archive)
        memory, run = {**memory, **update}, self._run({**memory, **update}, runtime)
        # An agent has no step before its state is changed, so this is the first chance to refuse.
        try:
            run.assign()
        except InputError as refusal:
            return {"messages": history.withdrawn(memory), "run_input": {"refused": str(refusal)}}
        edited = history.edits_folded(history.unfolded(memory)[:-1], archive, memory.get("chapter"))
        flags = {flag: True for flag in _FLAGS if state.get(flag)}
        update |= history.take_in(memory, run) | dict.fromkeys(flags, False)
        if unnamed:
            everything = RemoveMessage(id=REMOVE_ALL_MESSAGES)
            update["messages"] = [everything, *memory["messages"], *update.get("messages", [])]
        undone = f"An edit of this thread was undone. {history.EDIT_REFUSED}"
        given = {**flags, "refused": undone if edited and not archive.scope else ""}
        return _stored({**update, "draft": None, "run_input": given}, state, run)

    def before_model(self, state: Any, runtime: Runtime[Any]) -> Update | None:
        memory = cast(ChatState, memory_in(state))
        if refusal := state.get("run_input", {}).get("refused"):
            raise InputError(refusal)
        if not memory.get("draft"):
            return None
        run = self._run(memory, runtime)
        own = replace(runtime, context=run)
        if routes.route_verdict(memory) == "review":
            memory = history.after(memory, review(memory, own))
        return _stored(commit(memory, own), state, run)

    def after_agent(self, state: Any, runtime: Runtime[Any]) -> Update | None:
        if update := self.before_model(state, runtime):
            return update  # a commit, which has shared the thread
        # Only now, when other middleware has redacted the reply.
        run = self._run(memory := memory_in(state), runtime)
        sharing.share(run.archive, memory, run.context.zone)
        return None

    def _prepare(self, request: ModelRequest[Any], handler: Any) -> Runnable[Any, Any]:
        """The request within the budget, if there is one to make, and what follows its answer."""
        given = cast(Any, request.state).get("run_input", {})
        state = cast(ChatState, {**memory_in(request.state), **given})
        run, prompt = self._run(state, request.runtime, request.model), None
        if state["messages"] and state["messages"][-1].type != "tool":
            register(state, run)  # only now, when other middleware has redacted the message
        asked = [m.type for m in history.unfolded(state)[-1:]] in (["human"], ["tool"])
        if not given.get("import_only") and (asked or not given.get("summarize_now")):
            shown = cast(ChatState, {**state, "messages": request.messages})
            system = request.system_message or SystemMessage("")
            with run.counting():
                prompt = Prompt.of(Request(shown, run, _schemas(request), system))
        foreseen = look_ahead(state, run) if prompt else ""

        def conclude(response: ModelResponse[Any]) -> Runnable[Any, Any]:
            update: Update = {"turn_count": state.get("turn_count", 0)}
            if prompt:
                reply = response.result[0]
                update |= note_reply(state, run, prompt, reply)
                calls = getattr(reply, "tool_calls", None)
                update["turn_count"] += response.structured_response is not None or not calls
            answered = update["turn_count"] > state.get("turn_count", 0)
            after = history.after(state, {**update, "messages": response.result, "draft": None})
            update["trigger"] = after["trigger"] = find_trigger(after, run) or foreseen * answered

            def finish(drafted: Update) -> ExtendedModelResponse[Any]:
                own = {key: drafted[key] for key in _DRAFTED if key in drafted}
                stored = _stored(update | own, request.state, run)
                return ExtendedModelResponse(response, Command(update=stored))

            return RunnableLambda(lambda _: after) | drafting.bind(context=run) | finish

        if not prompt:
            return RunnableLambda(lambda _: ModelResponse([])) | step(conclude)
        thread, quote = run.archive.thread_id, not run.remote
        return agent_reply(request, handler, prompt.parts, thread, quote=quote) | step(conclude)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        return self._prepare(request, handler).invoke(None)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        return await (await in_node_thread(self._prepare, request, handler)).ainvoke(None)

    async def abefore_agent(self, state: Any, runtime: Runtime[Any]) -> Update:
        return await in_node_thread(self.before_agent, state, runtime)

    async def abefore_model(self, state: Any, runtime: Runtime[Any]) -> Update | None:
        return await in_node_thread(self.before_model, state, runtime)

    async def aafter_agent(self, state: Any, runtime: Runtime[Any]) -> Update | None:
        return await in_node_thread(self.after_agent, state, runtime)
