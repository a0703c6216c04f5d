"""What has to happen around a run, where no node can do it: input checks, and the lock."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, aclosing, nullcontext
from typing import Any, cast

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import merge_configs
from langgraph.graph.state import CompiledStateGraph, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Command

from longthread.archive import threads
from longthread.archive.chapters import Archive
from longthread.context import Context, about_the_user, settings_in
from longthread.erasing.resent import without_erased
from longthread.errors import InputError, NotFoundError
from longthread.hosting import following
from longthread.hosting.host import running
from longthread.memory.repeats import by_id, prints_of
from longthread.runtime import approvals, edits, history, resolving, retries
from longthread.runtime.identity import named_by
from longthread.runtime.intake import check_input, check_size, check_update
from longthread.runtime.locks import one_writer, one_writer_sync, until_deleted
from longthread.runtime.pool import in_thread
from longthread.runtime.run import PAUSES, check_caller

_NO_CHECKPOINT = "That checkpoint is not in this thread. It may have been pruned."


def _check(given: Any) -> tuple[Any, list[BaseMessage]]:
    """The input, and the messages in it."""
    if isinstance(given, Command):
        check_size(given.resume)
        return given, check_update(given.update)
    checked = None if given is None else check_input(given)
    return checked, checked["messages"] if checked else []


def _edits(supersteps: Any) -> list[BaseMessage]:
    return [m for updates in supersteps for update in updates for m in check_update(update[0])]


def _latest(config: Any) -> RunnableConfig:
    return merge_configs(config, {"configurable": {"checkpoint_id": None}})


class Guarded(CompiledStateGraph[Any, Any, Any, Any]):
    """`invoke`, `stream`, `update_state` and their async forms all pass through here."""

    def _configurable(self, config: RunnableConfig | None) -> dict[str, Any]:
        return ensure_config(merge_configs(self.config, config))["configurable"]

    def _thread_id(self, config: RunnableConfig | None) -> str:
        return str(self._configurable(config).get("thread_id", ""))

    def _options(self, config: RunnableConfig | None, options: dict[str, Any]) -> dict[str, Any]:
        schema: Any = self.context_schema
        context = options.get("context")
        if context is None and self._configurable(config).get("checkpoint_ns"):
            context = get_runtime().context  # a parent graph's, which may be of any type
            context = context if isinstance(context, schema) else settings_in(context, schema)
        elif context is None and "__pregel_runtime" not in self._configurable(config):
            context = {} if issubclass(schema or object, Context) else None
        # So that a reply in a `values` event is already on disk.
        if self.checkpointer and options.get("durability") in (None, "async"):
            options = {**options, "durability": "sync"}
        return {**options, "context": context}

    def _config(self, config: RunnableConfig | None, options: dict[str, Any]) -> Any:
        """Tells the nodes of an interrupt, before which no summary call may be made."""
        before = options.get("interrupt_before") or self.interrupt_before_nodes
        after = options.get("interrupt_after") or self.interrupt_after_nodes
        pauses = not {"*", "summarize"}.isdisjoint(before) or not {"*", "respond"}.isdisjoint(after)
        return merge_configs(config, {"configurable": {PAUSES: True}}) if pauses else config

    def _stores(self, config: Any) -> bool:
        return self.checkpointer not in (None, True, False) and bool(self._thread_id(config))

    def _may_be_stored(self, messages: Sequence[BaseMessage], config: Any) -> bool:
        return self._stores(config) and (len(messages) > 1 or any(m.id for m in messages))

    def _turn(self, config: Any) -> AbstractAsyncContextManager[None]:
        stores = self._stores(config)
        return one_writer(self.checkpointer, self._thread_id(config)) if stores else nullcontext()

    def _turn_sync(self, config: Any) -> AbstractContextManager[None]:
        name = self._thread_id(config)
        return one_writer_sync(self.checkpointer, name) if self._stores(config) else nullcontext()

    def _user(self, config: Any) -> str:
        user = getattr(self._configurable(config).get("langgraph_auth_user"), "identity", "")
        return user or (host.caller() if (host := running()) else "")

    def _claim(self, config: Any) -> None:
        if (user := self._user(config)) and self.store and self._stores(config):
            threads.claim(Archive(self.store, self._thread_id(config)), user)

    def _assign(self, config: Any, options: Any) -> None:
        """Before the message is stored, where it could be in another user's thread."""
        asked, caller = options.get("context"), self._user(config) or threads.NOBODY
        if (
            self.store
            and self._stores(config)
            and issubclass(self.context_schema or object, Context)
        ):
            own = about_the_user(settings_in(asked, Context))
            user = named_by(caller, own.get("user_id") or os.getenv("LONGTHREAD_USER_ID", ""))
            threads.assign(Archive(self.store, self._thread_id(config)), caller, user)

    def _admit(self, given: Any, config: Any, options: Any) -> tuple[Any, list[BaseMessage]]:
        """All that can be checked without the thread. A request may not ask for everything."""
        run, schema, asked = self._configurable(config), self.context_schema, options.get("context")
        user = run.get("langgraph_auth_user")
        served = user or run.get("graph_id") or run.get("assistant_id")
        if served and not isinstance(user, threads.LocalUser):
            self._claim(config)
            if asked and schema and issubclass(schema, Context):
                check_caller(schema(**asked) if isinstance(asked, dict) else asked)
        return _check(given)

    def _start(self, config: Any) -> Any:
        """The checkpoint that a write asks to start from. If it is missing, LangGraph would start
        from nothing, and replace the thread."""
        run = self._configurable(config)
        if self._stores(config) and run.get("checkpoint_id") and "__pregel_task_id" not in run:
            return {"configurable": {"checkpoint_ns": "", **run}}
        return None

    def _check_start(self, config: Any) -> None:
        if (start := self._start(config)) and not cast(Any, self.checkpointer).get_tuple(start):
            raise NotFoundError(_NO_CHECKPOINT)

    async def _acheck_start(self, config: Any) -> None:
        saver: Any = self.checkpointer
        if (start := self._start(config)) and not await saver.aget_tuple(start):
            raise NotFoundError(_NO_CHECKPOINT)

    async def _progress(self, config: Any) -> str:
        run = self._configurable(config)
        if not (self.store and self._stores(config) and running()) or "__pregel_task_id" in run:
            return "new"
        archive = Archive(self.store, self._thread_id(config))
        return await retries.progress(self.checkpointer, archive, run.get("run_id"))

    def _answers_review(self, given: Any, config: Any) -> bool:
        return approvals.answers(given) and self._stores(config)

    def _refuse_edits(
        self, messages: Sequence[BaseMessage], state: Mapping[str, Any], config: Any
    ) -> None:
        if self.store and state.get("chapter"):
            archive = Archive(self.store, self._thread_id(config))
            said = [message for message in messages if message.type != "remove"]
            if history.edits_folded(said, archive, state["chapter"]):
                raise InputError(history.EDIT_REFUSED)

    def _only_new(self, given: Any, messages: Any, state: Mapping[str, Any], config: Any) -> Any:
        """A client's copy of a message would replace ours, which has its date and its size."""
        self._refuse_edits(messages, state, config)
        if isinstance(given, Command):
            return given
        heard, imports = state.get("messages", []), given["import_only"]
        if self.store:  # before the input is checkpointed
            archive, head = Archive(self.store, self._thread_id(config)), state.get("chapter")
            both = without_erased([*heard, *messages], len(heard), archive, head, imports=imports)
            messages = both[len(heard) :]
        known, edited = by_id(messages, prints_of(heard))
        return {**given, "messages": [m for m in messages if m.id in edited or m.id not in known]}

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        given, messages = self._admit(input, config, options)
        config, options = self._config(config, options), self._options(config, options)
        return self._stream(given, messages, config, options)

    def _stream(self, given: Any, messages: Any, config: Any, options: Any) -> Iterator[Any]:
        with self._turn_sync(config):
            self._check_start(config)
            self._assign(config, options)
            if resolving.resolves(given) and self.checkpointer:
                given = resolving.resolved(given, self.get_state(config))
            if self._answers_review(given, config):
                approvals.check(given, self.get_state(config), self.get_state(_latest(config)))
            if self._may_be_stored(messages, config):
                given = self._only_new(given, messages, self.get_state(config).values, config)
            yield from super().stream(given, config, **options)

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        if await self._progress(config) == "over":
            return
        given, messages = await in_thread(self._admit, input, config, options)
        async with self._turn(config):
            if await self._progress(config) != "new":
                given, messages = None, []
                config = _latest(config)
            await self._acheck_start(config)
            await in_thread(self._assign, config, options)
            if resolving.resolves(given) and self.checkpointer:
                given = resolving.resolved(given, await self.aget_state(config or {}))
            if self._answers_review(given, config):
                start = await self.aget_state(config or {})
                approvals.check(given, start, await self.aget_state(_latest(config)))
            if self._may_be_stored(messages, config):
                state = (await self.aget_state(config or {})).values
                given = await in_thread(self._only_new, given, messages, state, config)
            events: Any = super().astream(
                given, self._config(config, options), **self._options(config, options)
            )
            if self._stores(config):
                events = until_deleted(events, self.checkpointer, self._thread_id(config))
            async with aclosing(events):
                async for event in events:
                    yield event

    def _follow_up(self, before: Any, after: Any, config: Any) -> None:
        if self.store:
            archive = Archive(self.store, self._thread_id(config))
            edits.follow_up(archive, before, after, self._user(config))

    def bulk_update_state(self, config: RunnableConfig, supersteps: Any) -> RunnableConfig:
        with self._turn_sync(config):
            self._check_start(config)
            messages, before = _edits(supersteps), self.get_state(config).values
            if self._may_be_stored(messages, config):
                self._refuse_edits(messages, before, config)
            self._claim(config)
            written = super().bulk_update_state(config, supersteps)
            self._follow_up(before, self.get_state(written).values, config)
            return written

    async def abulk_update_state(self, config: RunnableConfig, supersteps: Any) -> RunnableConfig:
        async with self._turn(config):
            await self._acheck_start(config)
            messages, before = _edits(supersteps), (await self.aget_state(config)).values
            if self._may_be_stored(messages, config):
                await in_thread(self._refuse_edits, messages, before, config)
            await in_thread(self._claim, config)
            written = await super().abulk_update_state(config, supersteps)
            after = (await self.aget_state(written)).values
            await in_thread(self._follow_up, before, after, config)
            return written


def guarded(compiled: CompiledStateGraph[Any, Any, Any, Any]) -> Guarded:
    compiled.__class__ = Guarded  # StateGraph has no hook for the class that it compiles to
    return cast(Guarded, compiled)


class GuardedGraph(StateGraph[Any, Any, Any, Any]):
    def compile(self, *args: Any, **kwargs: Any) -> Guarded:
        following.start()
        return guarded(super().compile(*args, **kwargs))
