"""What has to happen around a run, where no node can do it: input checks, and the lock."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any, cast

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph, StateGraph

from longthread.hosting import following
from longthread.runtime.checks import Checks, latest
from longthread.runtime.intake import check_update
from longthread.runtime.locks import until_deleted
from longthread.runtime.pool import in_thread


def _edits(supersteps: Any) -> list[BaseMessage]:
    return [m for updates in supersteps for update in updates for m in check_update(update[0])]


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
            self._begin(config, anew=isinstance(given, dict))
            self._assign(config, options)
            states = map(self.get_state, self._to_read(given, messages, config))
            given = self._checked(given, messages, config, *states)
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
                config = latest(config)
            await self._abegin(config, anew=isinstance(given, dict))
            await in_thread(self._assign, config, options)
            states = [await self.aget_state(c) for c in self._to_read(given, messages, config)]
            given = await in_thread(self._checked, given, messages, config, *states)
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
            self._begin(config)
            messages, before = _edits(supersteps), self.get_state(config).values
            if self._may_be_stored(messages, config):
                self._refuse_edits(messages, before, config)
            self._claim(config)
            written = super().bulk_update_state(config, supersteps)
            self._follow_up(before, self.get_state(written).values, config)
            return written

    async def abulk_update_state(self, config: RunnableConfig, supersteps: Any) -> RunnableConfig:
        async with self._turn(config):
            await self._abegin(config)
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
