"""What has to happen around a run, where no node can do it."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph, StateGraph
from langgraph.types import Command

from longthread.runtime.calls import in_thread
from longthread.runtime.intake import check_input, check_size, check_update
from longthread.runtime.locks import one_writer


def _check(given: Any) -> Any:
    if isinstance(given, Command):
        check_update(given.update)
        check_size(given.resume)
    return given if given is None or isinstance(given, Command) else check_input(given)


class Guarded(CompiledStateGraph[Any, Any, Any, Any]):
    """`invoke`, `stream`, `update_state` and their async forms all pass through here."""

    def _durably(self, options: dict[str, Any]) -> dict[str, Any]:
        # So that a reply in a `values` event is already on disk.
        if self.checkpointer and options.get("durability") in (None, "async"):
            return {**options, "durability": "sync"}
        return options

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        return super().stream(_check(input), config, **self._durably(options))

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        checked = await in_thread(_check, input)
        async with one_writer(self.checkpointer, self._thread_id(config)):
            events: Any = super().astream(checked, config, **self._durably(options))
            async with aclosing(events):
                async for event in events:
                    yield event

    def bulk_update_state(self, config: RunnableConfig, supersteps: Any) -> RunnableConfig:
        return super().bulk_update_state(config, _checked_updates(supersteps))

    async def abulk_update_state(self, config: RunnableConfig, supersteps: Any) -> RunnableConfig:
        async with one_writer(self.checkpointer, self._thread_id(config)):
            return await super().abulk_update_state(config, _checked_updates(supersteps))

    def _thread_id(self, config: RunnableConfig | None) -> str:
        configurable = {**(self.config or {}), **(config or {})}.get("configurable")
        return str(cast(dict[str, Any], configurable or {}).get("thread_id", ""))


def _checked_updates(supersteps: Any) -> Any:
    for updates in supersteps:
        for update in updates:
            check_update(update[0])
    return supersteps


class GuardedGraph(StateGraph[Any, Any, Any, Any]):
    def compile(self, *args: Any, **kwargs: Any) -> Guarded:
        compiled = super().compile(*args, **kwargs)
        compiled.__class__ = Guarded  # StateGraph has no hook for the class that it compiles to
        return cast(Guarded, compiled)
