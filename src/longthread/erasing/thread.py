"""One thread's storage, as an erasure reads and rewrites it."""

import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import astuple
from datetime import UTC, datetime
from typing import Any

from langchain_core.messages import convert_to_messages
from langgraph.store.base import PutOp

from longthread.archive import sharing, threads
from longthread.archive.chapters import EVERYTHING, Archive, messages_of, seal, unseal
from longthread.erasing.eraser import Eraser
from longthread.erasing.survey import Survey
from longthread.erasing.walking import Walker
from longthread.erasing.zones import Zone
from longthread.errors import NotFoundError, SetupError
from longthread.hosting.host import running
from longthread.memory.text.messages import Line
from longthread.memory.text.phrase import Phrase
from longthread.runtime.guard import Guarded
from longthread.runtime.locks import one_writer_sync
from longthread.state import memory_in
from longthread.storage import rewriting, sql

_RUN_SECONDS = 60  # since its last step, after which an unfinished run is taken to be dead
_POLL_SECONDS = 0.1
# Kinds of item that hold no text, or that are built again from the others.
_PASSED = {"erasing", "erasures", "purged", "marks", "index"}


def _walk(walker: Walker, kind: str, item: dict[str, Any]) -> dict[str, Any]:
    if kind != sharing.KIND:
        edited: dict[str, Any] = walker.walk(item, Zone.CUT if kind == "recalled" else Zone.MEMORY)
        return edited
    if "lines" not in item:  # a sketch, which is drawn again
        return item
    own = {"summary": item["summary"], "lines": [Line(*fields) for fields in item["lines"]]}
    if (edited := walker.walk(own, Zone.MEMORY)) is own:
        return item
    return {**item, **edited, "lines": [astuple(line) for line in edited["lines"]]}


def editing(walker: Walker) -> rewriting.Edit:
    def edit(channel: str, value: Any) -> Any:
        is_metadata = channel == rewriting.METADATA
        return walker.walk(value, Zone.METADATA) if is_metadata else walker.channel(channel, value)

    return edit


class Thread:
    def __init__(self, graph: Any, thread_id: str) -> None:
        if not getattr(graph, "store", None) or graph.checkpointer in (None, True, False):
            raise SetupError("forget needs the graph as compiled with its checkpointer and store.")
        self.id, self.archive = thread_id, Archive(graph.store, thread_id)
        # A server wraps the checkpointer that it was given in one without sync methods.
        self.saver = getattr(graph.checkpointer, "_inner", graph.checkpointer)
        self.graph, self.host = graph, running()
        sql.check_may_block(self.saver)
        sql.check_may_block(graph.store)
        self.loop = self.host.loop() if self.host else None

    def state(self) -> Any:
        config = {"configurable": {"thread_id": self.id}}
        return rewriting.call(self.graph, "get_state", config, loop=self.loop)

    def wait_for_run(self) -> bool:
        """An agent or a parent graph takes no lock, but its checkpoints show a run under way.
        False if one may still be."""
        graph = self.graph
        if isinstance(graph, Guarded) and "commit" in graph.nodes:
            return True
        deadline = time.monotonic() + _RUN_SECONDS
        pauses = {*graph.interrupt_before_nodes}
        while True:
            state = self.state()
            stopped = state.interrupts or any(task.error for task in state.tasks)
            if not state.tasks or stopped or pauses & {"*", *state.next}:
                return True
            age = datetime.now(UTC) - datetime.fromisoformat(state.created_at)
            if age.total_seconds() > _RUN_SECONDS or time.monotonic() > deadline:
                return False
            time.sleep(_POLL_SECONDS)

    def unreconciled(self) -> AbstractContextManager[None]:
        """Meanwhile, no server acts on a notice, or saves its record of the thread."""
        return one_writer_sync(self.saver, f"{self.id}/owner")

    def items(self) -> dict[tuple[str, str], dict[str, Any]]:
        found = self.archive.store.search(self.archive.namespace(), limit=EVERYTHING)
        own = (item for item in found if item.namespace[:-1] == self.archive.namespace())
        return {(i.namespace[-1], i.key): unseal(i) for i in own if i.namespace[-1] not in _PASSED}

    def rewrite_checkpoints(self, edit: rewriting.Edit, only: Collection[str] = ()) -> None:
        rewriting.rewrite(self.saver, self.id, edit, only, self.loop)

    def survey(self, phrase: Phrase) -> tuple[Survey, int]:
        """And the thread's latest turn."""
        survey, values, items = Survey(phrase), memory_in(self.state().values), self.items()
        if not values and not threads.describe(self.archive):
            raise NotFoundError(f"There is no thread {self.id}.")
        chapters: list[Any] = [item for (kind, _), item in items.items() if kind == "chapters"]
        for chapter in chapters:
            survey.number(messages_of(chapter), chapter["start"]["turns"])
        head = self.archive.head(values.get("chapter"))
        messages = convert_to_messages(values.get("messages", []))
        turn = survey.number(messages, head["end"]["turns"] if head else 0)
        for (kind, _), item in items.items():
            _walk(survey, kind, item)
        self.rewrite_checkpoints(editing(survey))
        return survey, turn

    def rewrite_items(self, eraser: Walker, wanted: Callable[[str], bool] = bool) -> bool:
        """In one batch, with the indexes that were made from them. False if none has changed."""
        ops: list[PutOp] = []
        for (kind, key), item in self.items().items():
            if not wanted(kind):
                continue
            if (new := _walk(eraser, kind, item)) is not item:
                ops.append(PutOp(self.archive.namespace(kind), key, seal(new), index=False))
            if kind == "chapters" and (index := self.archive.read("index", key)):
                said = {name: item[name] for name in ("messages", "changes")}
                said["corrections"] = index.get("corrections")
                if eraser.walk(said, Zone.MEMORY) is not said:
                    ops.append(PutOp(self.archive.namespace("index"), key, None))
        stale = [op for op in ops if op.value is None]
        # Before, in case the batch is not atomic, and after, in case a reader has built one.
        for batch in filter(None, (stale, ops, stale)):
            self.archive.store.batch(batch)
        return bool(ops)

    def rewrite(self, eraser: Eraser) -> None:
        """What was made from a message goes before the message, by which it is found again."""
        title = (threads.describe(self.archive) or {}).get("title", "")
        if (erased := eraser.edit(title, "title", Zone.CUT)) != title:
            threads.entitle(self.archive, erased)
        self.rewrite_items(eraser, lambda kind: kind != "chapters")
        self.rewrite_checkpoints(editing(eraser))
        self.rewrite_items(eraser, lambda kind: kind == "chapters")
