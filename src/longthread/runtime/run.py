"""What a node needs to know of the run that it is part of."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from langgraph.runtime import Runtime

from longthread.archive import threads
from longthread.archive.across import Others
from longthread.archive.chapters import Archive, Chapter
from longthread.archive.threads import NOBODY, LocalUser
from longthread.context import Context
from longthread.errors import InputError, SetupError
from longthread.memory.text.tokens import Counter, counting, scaled
from longthread.models.chat import check_remote
from longthread.models.tokenizers import tokenizer_of
from longthread.runtime import limits
from longthread.runtime.identity import named_by, person_of

Update = dict[str, Any]

PAUSES = "__longthread_pauses"  # in the config of a run that stops before `summarize`

_REMEMBERED = (
    "summary_model",
    "summary_prompt",
    "summarize_after_turns",
    "keep_last_k",
    "keep_transcript",
    "max_prompt_tokens",
    "model_profile",
    "review_summaries",
    "summary_timeout",
    "timezone",
)
_REMEMBERED_FOR_A_REPLY = ("model", "system_prompt", "user_profile")


def to_remember(context: Context, *, replying: bool = False) -> dict[str, Any]:
    """What a resume needs, where it differs from the defaults. Between tool steps, the run is
    still `replying`."""
    defaults = Context()
    return {
        name: value
        for name in _REMEMBERED + _REMEMBERED_FOR_A_REPLY * replying
        if isinstance(value := getattr(context, name), str | int | float)
        and value != getattr(defaults, name)
    }


def resolve(context: Context | None, remembered: Mapping[str, Any] | None) -> Context:
    """The run's own settings, over those that the thread remembers, over the defaults."""
    if not remembered:
        return context or Context()
    kept, defaults = Context(**remembered), Context()
    context = context or defaults
    # Studio's form sends every default back, so only another value counts as the run's own.
    own = {n for n in context.model_fields_set if getattr(context, n) != getattr(defaults, n, None)}
    return context.model_copy(update={n: getattr(kept, n) for n in remembered.keys() - own})


def check_caller(context: Context) -> None:
    """What a request to a server may not ask for."""
    check_remote(context.model)
    check_remote(context.summary_model)
    budget = context.max_prompt_tokens
    if budget > limits.REMOTE_PROMPT_TOKENS and budget > Context().max_prompt_tokens:
        raise InputError(
            f"max_prompt_tokens is {budget}, and a request may ask for at most "
            f"{limits.REMOTE_PROMPT_TOKENS}, or the server's LONGTHREAD_MAX_PROMPT_TOKENS."
        )


def is_remote(runtime: Runtime[Any]) -> bool:
    return runtime.server_info is not None and not isinstance(runtime.server_info.user, LocalUser)


def archive_of(runtime: Runtime[Any]) -> Archive:
    if runtime.store is None:
        raise SetupError(
            "Longthread keeps old messages in a store, and has none. Pass one: "
            "builder.compile(checkpointer=..., store=InMemoryStore()), or "
            "create_agent(..., store=...). InMemoryStore is in langgraph.store.memory."
        )
    info = runtime.execution_info
    # A namespace is `outer:task|inner:task`, and its tasks' ids are new in each run.
    parents = [part.partition(":")[0] for part in info.checkpoint_ns.split("|")] if info else []
    return Archive(
        runtime.store, str((info and info.thread_id) or "unthreaded"), "/".join(parents[:-1])
    )


@dataclass(frozen=True)
class Run:
    context: Context
    archive: Archive
    head: Chapter | None  # the newest chapter
    scale: float = 1  # by which reported usage has corrected the token estimate
    user: str = NOBODY  # the caller
    remote: bool = False
    graph: str = ""  # its id on a server

    @classmethod
    def of(cls, state: Mapping[str, Any], runtime: Runtime[Any], *, resumes: bool = False) -> Self:
        """A node that a run `resumes` at falls back on the settings that the thread remembers."""
        if isinstance(runtime.context, cls):  # the middleware has worked it out
            return runtime.context
        context = resolve(runtime.context, state.get("settings") if resumes else None)
        if is_remote(runtime):
            check_caller(context)
        return cls.using(context, state, runtime)

    @classmethod
    def using(cls, context: Context, state: Mapping[str, Any], runtime: Runtime[Any]) -> Self:
        archive, server = archive_of(runtime), runtime.server_info
        run = cls(
            context,
            archive,
            archive.head(state.get("chapter")),
            state.get("token_scale") or 1,
            (server and server.user and server.user.identity) or NOBODY,
            is_remote(runtime),
            server.graph_id if server else "",
        )
        return run.leaving_the_reply() if archive.scope else run

    def leaving_the_reply(self) -> Self:
        """A parent graph, or an agent's caller, reads the answer from `messages`."""
        keep = {"keep_last_k": max(self.context.keep_last_k, 1)}
        return replace(self, context=self.context.model_copy(update=keep))

    @property
    def turns(self) -> int:
        """How many are folded."""
        return self.head["end"]["turns"] if self.head else 0

    def assign(self) -> None:
        """Refuses a run that names a user who is not the caller's to name, or not the thread's."""
        threads.assign(self.archive, self.user, named_by(self.user, self.context.user_id))

    @cached_property
    def others(self) -> Others:
        if not self.context.recall_across_threads:
            return Others(self.archive)
        return Others.of(self.archive, person_of(self.user, self.context.user_id))

    def exact_counter(self, *, summary: bool = False) -> Counter | None:
        model = self.context.summary_model if summary else self.context.model
        return self.context.token_counter or tokenizer_of(model)

    def counting(self, *, summary: bool = False) -> AbstractContextManager[None]:
        """Count tokens as the chat model does, or the `summary` model."""
        return counting(self.exact_counter(summary=summary) or scaled(self.scale))
