"""The single steps that `Guarded` takes before and after a write."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from typing import Any, cast

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.graph import END
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Command, StateSnapshot, StateUpdate

from longthread.archive import threads
from longthread.archive.chapters import Archive
from longthread.context import Context, about_the_user, settings_in
from longthread.erasing.resent import without_erased
from longthread.errors import InputError, NotFoundError
from longthread.hosting.host import running
from longthread.memory.repeats import by_id, prints_of
from longthread.runtime import approvals, edits, history, retries
from longthread.runtime.identity import named_by
from longthread.runtime.intake import check_input, check_size, check_update
from longthread.runtime.locks import one_writer, one_writer_sync
from longthread.runtime.run import PAUSES, check_caller

_NO_CHECKPOINT = "That checkpoint is not in this thread. It may have been pruned."


def _check(given: Any) -> tuple[Any, list[BaseMessage]]:
    """The input, and the messages in it."""
    if isinstance(given, Command):
        check_size(given.resume)
        return given, check_update(given.update)
    checked = None if given is None else check_input(given)
    return checked, checked["messages"] if checked else []


def latest(config: Any) -> RunnableConfig:
    return merge_configs(config, {"configurable": {"checkpoint_id": None}})


def _was_cut_short(checkpoint: CheckpointTuple | None) -> bool:
    """Whether a run ended between a step's writes and its checkpoint. `get_state` shows those
    writes, which may be a message or a reply, but LangGraph drops them at the next write."""
    written = {channel for _, channel, _ in (checkpoint and checkpoint.pending_writes) or ()}
    return "__interrupt__" not in written and any(not name.startswith("__") for name in written)


class Checks(CompiledStateGraph[Any, Any, Any, Any]):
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
        """Names the checkpoint that a write starts from. None inside another graph's step."""
        run = self._configurable(config)
        ours = self._stores(config) and "__pregel_task_id" not in run
        return {"configurable": {"checkpoint_ns": "", **run}} if ours else None

    def _last_step(self, start: Any, found: CheckpointTuple | None) -> list[list[StateUpdate]]:
        """What to write first, if anything. From a checkpoint that is missing, LangGraph would
        start with nothing, and replace the thread."""
        forks = start and start["configurable"].get("checkpoint_id")
        if forks and not found:
            raise NotFoundError(_NO_CHECKPOINT)
        return [[StateUpdate(None, END)]] if not forks and _was_cut_short(found) else []

    def _begin(self, config: Any, *, anew: bool = True) -> None:
        saver, start = cast(Any, self.checkpointer), self._start(config)
        if (steps := self._last_step(start, start and saver.get_tuple(start))) and anew:
            super().bulk_update_state(config, steps)

    async def _abegin(self, config: Any, *, anew: bool = True) -> None:
        saver, start = cast(Any, self.checkpointer), self._start(config)
        if (steps := self._last_step(start, start and await saver.aget_tuple(start))) and anew:
            await super().abulk_update_state(config, steps)

    async def _progress(self, config: Any) -> str:
        run = self._configurable(config)
        if not (self.store and self._stores(config) and running()) or "__pregel_task_id" in run:
            return "new"
        archive = Archive(self.store, self._thread_id(config))
        return await retries.progress(self.checkpointer, archive, run.get("run_id"))

    def _to_read(self, given: Any, messages: Any, config: Any) -> list[Any]:
        """The states that `_checked` needs: where the run starts, and perhaps the latest."""
        config = config or {}
        if approvals.answers(given) and self._stores(config):
            return [config, latest(config)]
        resolves = approvals.resolves(given) and self.checkpointer
        return [config] if resolves or self._may_be_stored(messages, config) else []

    def _checked(self, given: Any, messages: Any, config: Any, *states: StateSnapshot) -> Any:
        """The input, as it may be applied to the thread."""
        if len(states) > 1:
            approvals.check(given, *states)
        elif states and approvals.resolves(given):
            given = approvals.resolved(given, states[0])
        if self._may_be_stored(messages, config):
            given = self._only_new(given, messages, states[0].values, config)
        return given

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

    def _follow_up(self, before: Any, after: Any, config: Any) -> None:
        if self.store:
            archive = Archive(self.store, self._thread_id(config))
            edits.follow_up(archive, before, after, self._user(config))
