"""What a step needs to know of the run that it is part of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from langchain_core.runnables import RunnableLambda
from langgraph.runtime import Runtime, get_runtime

from longthread.archive.chapters import Archive
from longthread.archive.threads import NOBODY, LocalUser
from longthread.context import Context
from longthread.errors import InputError, SetupError
from longthread.models.chat import check_remote
from longthread.runtime import calls, limits
from longthread.state import ChatState

Update = dict[str, Any]

_REMEMBERED = (
    "summary_model",
    "summary_prompt",
    "summarize_after_turns",
    "keep_last_k",
    "max_prompt_tokens",
    "review_summaries",
    "summary_timeout",
    "timezone",
)


def resolve(remembered: Mapping[str, Any] | None, given: Context | None, remote: bool) -> Context:
    """The run's own settings, over those that the thread remembers, over the defaults."""
    context = given or Context()
    if remembered:
        # An empty context still has the environment's fields set.
        own = context.model_fields_set if context != Context() else ()
        context = Context(**{**remembered, **{name: getattr(context, name) for name in own}})
    if remote:
        check_remote(context.model)
        check_remote(context.summary_model)
        budget = context.max_prompt_tokens
        if budget > limits.REMOTE_PROMPT_TOKENS and budget > Context().max_prompt_tokens:
            raise InputError(
                f"max_prompt_tokens is {budget}, and a request may ask for at most "
                f"{limits.REMOTE_PROMPT_TOKENS}, or the server's LONGTHREAD_MAX_PROMPT_TOKENS."
            )
    return context


def to_remember(context: Context) -> dict[str, Any]:
    """The settings that a summary needs, where they differ from the defaults."""
    defaults = Context()
    return {
        name: value
        for name in _REMEMBERED
        if isinstance(value := getattr(context, name), str | int | float)
        and value != getattr(defaults, name)
    }


@dataclass(frozen=True)
class Run:
    context: Context
    archive: Archive
    user: str
    remote: bool

    @classmethod
    def of(
        cls,
        runtime: Runtime[Any],
        context: Context | None,
        remembered: Mapping[str, Any] | None,
        *,
        trusted: bool = False,
    ) -> Self:
        """`trusted` settings come from code, and a server puts no limits on them."""
        if runtime.store is None:
            raise SetupError(
                "Longthread keeps old messages in a store, and has none. Pass one: "
                "builder.compile(checkpointer=..., store=InMemoryStore()), or "
                "create_agent(..., store=...). InMemoryStore is in langgraph.store.memory."
            )
        user = runtime.server_info.user if runtime.server_info else None
        remote = runtime.server_info is not None and not isinstance(user, LocalUser)
        thread_id = runtime.execution_info.thread_id if runtime.execution_info else None
        archive = Archive(runtime.store, str(thread_id or "unthreaded"))
        identity = user.identity if user else NOBODY
        return cls(resolve(remembered, context, remote and not trusted), archive, identity, remote)

    def keeping(self, messages: int) -> Self:
        return replace(self, context=self.context.model_copy(update={"keep_last_k": messages}))


def node(step: Callable[[ChatState, Run], Any], *, resumable: bool = False) -> Any:
    """A step as a graph node. A `resumable` one falls back on the remembered settings."""

    def start(state: ChatState) -> Any:
        runtime = get_runtime(Context)
        remembered = state.get("settings") if resumable else None
        return step(state, Run.of(runtime, runtime.context, remembered))

    def invoke(state: ChatState) -> Any:
        return calls.run(lambda: start(state))

    async def ainvoke(state: ChatState) -> Any:
        return await calls.arun(lambda: start(state))

    return RunnableLambda(invoke, ainvoke, name=step.__name__)
