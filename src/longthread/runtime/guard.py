"""What has to happen around a run, where no node can do it: input checks, and the lock."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any, cast

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.graph.state import CompiledStateGraph, StateGraph

from longthread.hosting import following
from longthread.runtime import approvals, resolving
from longthread.runtime.checks import Checks
from longthread.runtime.intake import check_update
from longthread.runtime.locks import until_deleted
from longthread.runtime.pool import in_thread


def _edits(supersteps: Any) -> list[BaseMessage]:
    return [m for updates in supersteps for update in updates for m in check_update(update[0])]


def _latest(config: Any) -> RunnableConfig:
    return merge_configs(config, {"configurable": {"checkpoint_id": None}})


class Guarded(Checks):
    """`invoke`, `stream`, `update_state` and their async forms all pass through here."""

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
            if isinstance(given, dict):
                self._keep_last_step(config)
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
            if isinstance(given, dict):
                await self._akeep_last_step(config)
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

    def bulk_update_state(self, config: RunnableConfig, supersteps: Any) -> RunnableConfig:
        with self._turn_sync(config):
            self._check_start(config)
            self._keep_last_step(config)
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
            await self._akeep_last_step(config)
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
