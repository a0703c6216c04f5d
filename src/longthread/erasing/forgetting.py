"""`forget`: finds a text in a thread, and erases it for good."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any

from langchain_core.runnables import ensure_config
from typing_extensions import TypedDict

from longthread.archive import erasures, indexes, sharing, threads
from longthread.erasing import others
from longthread.erasing.eraser import Eraser
from longthread.erasing.servers import wait_for_purge
from longthread.erasing.survey import Match, Survey
from longthread.erasing.thread import Thread
from longthread.erasing.zones import Zone
from longthread.errors import InputError
from longthread.memory.text.messages import now
from longthread.memory.text.phrase import Phrase
from longthread.models.embeddings import forget_texts
from longthread.runtime import drafts, limits
from longthread.runtime.locks import one_writer_sync
from longthread.storage import rewriting, sql

_ATTEMPTS = 3
_LISTED = 10
_RUNNING = "A run may still be under way, and would store the text again. Run this again after it."
_HISTORY = (
    "This checkpointer cannot be edited in place, so past checkpoints and pending writes keep the "
    "text. Prune the thread to its latest checkpoint."
)
# An erasure waits for runs, which need the other pools.
_pool = ThreadPoolExecutor(4, "longthread-erasing")


class Erasure(TypedDict):
    count: int
    matches: list[Match]
    unreached: list[str]  # a sentence for each place that may still hold a copy


def _some(names: list[Any]) -> str:
    return ", ".join(map(str, names[:_LISTED])) + " and more" * (len(names) > _LISTED)


def _left(thread: Thread, survey: Survey, eraser: Eraser) -> list[str]:
    reworded, holding = survey.reworded(), others.holding(thread, eraser)
    names = sorted(survey.in_structure)
    said = {
        _HISTORY: not rewriting.reaches_history(thread.saver),
        "Images, audio and attached files were not searched.": survey.has_attachments,
        f"The thread depends on it, so it stays, as: {_some(names)}.": names,
        f"Similar words stay in these turns: {_some(reworded)}.": reworded,
        f"Other threads have it in their own messages: {_some(holding)}.": holding,
    }
    return [sentence for sentence, holds in said.items() if holds]


def _rewrite(thread: Thread, survey: Survey, eraser: Eraser) -> None:
    archive = thread.archive
    said = [each.after for each in survey.said.values() if each.after.id]
    erasures.keep(archive, said)
    drafts.discard_all(archive)
    with thread.unreconciled():
        erasures.notify(archive)
        thread.rewrite(eraser)
    erasures.revise(archive)
    indexes.forget(thread.id)
    forget_texts()


def _erase(thread: Thread, phrase: Phrase, who: str) -> Erasure:
    archive, began, settled = thread.archive, now(), thread.wait_for_run()
    last = thread.state().config
    survey, turn = thread.survey(phrase)
    eraser = survey.eraser()
    matches = survey.matches(eraser)
    found = Erasure(count=len(matches), matches=matches, unreached=[])
    if matches or erasures.is_unfinished(archive):
        erasures.begin(archive, who, turn, len(matches))
    found["unreached"] = _left(thread, survey, eraser)
    if not erasures.is_unfinished(archive):
        return found
    # First, while this thread still shows what to look for, and again for those used meanwhile.
    others.rewrite(thread, eraser, others.used_since(thread))
    for _ in range(_ATTEMPTS):
        _rewrite(thread, survey, eraser)
        if overtaken := thread.state().config != last:
            settled, last = thread.wait_for_run(), thread.state().config
            survey = thread.survey(phrase)[0]
            eraser = survey.eraser(eraser)
        else:
            break
    threads.drop_summary(archive)
    sharing.refresh(archive, thread.state().values)
    others.rewrite(thread, eraser, others.used_since(thread, began))
    found["unreached"] += [_RUNNING] * (overtaken or not settled)
    for match in matches:
        match["text"] = eraser.edit(match["text"], "", Zone.MEMORY)
    return found


def _finish(thread: Thread) -> list[str]:
    """Needs no text, so any later erasure can do it for one that crashed."""
    left = wait_for_purge(thread.archive.store, [thread.id, *others.used_since(thread)])
    stores = (thread.saver, thread.archive.store)
    files = list(dict.fromkeys(sentence for each in stores for sentence in sql.compact(each)))
    if sql.NOT_REWRITTEN not in files:
        erasures.revise(thread.archive, finished=True)
    return [*left, *files]


def _preview(thread: Thread, phrase: Phrase) -> Erasure:
    survey = thread.survey(phrase)[0]
    matches = survey.matches(eraser := survey.eraser())
    if not matches and erasures.is_unfinished(thread.archive):
        matches = [Match(where="an erasure that did not finish", turn=None, text="")]
    return Erasure(count=len(matches), matches=matches, unreached=_left(thread, survey, eraser))


def forget(
    graph: Any, thread_id: object, text: str, *, dry_run: bool = False, who: str = threads.NOBODY
) -> Erasure:
    """Replace `text` with `[erased]` in all that a thread has stored. This cannot be undone.

    `graph` is the compiled graph or agent, with its checkpointer and store. A `dry_run` changes
    nothing, and shows the matches as they are. Otherwise they are shown as they have become.
    `who` goes in the audit.
    """
    phrase, thread = Phrase(text), Thread(graph, str(thread_id))
    run = ensure_config()["configurable"]
    if dry_run:
        found = _preview(thread, phrase)
    elif "__pregel_task_id" in run and str(run.get("thread_id")) == thread.id:
        raise InputError("A run would store the text again when it ends. Call forget after it.")
    else:
        with others.taking_turns(thread):
            with one_writer_sync(thread.saver, thread.id):
                found = _erase(thread, phrase, who)
            if erasures.is_unfinished(thread.archive):
                found["unreached"] += _finish(thread)
    return {**found, "matches": found["matches"][: limits.PAGE_SIZE]}


async def aforget(
    graph: Any, thread_id: object, text: str, *, dry_run: bool = False, who: str = threads.NOBODY
) -> Erasure:
    """`forget`, without blocking the event loop."""
    work = partial(forget, graph, thread_id, text, dry_run=dry_run, who=who)
    return await asyncio.get_running_loop().run_in_executor(_pool, copy_context().run, work)
