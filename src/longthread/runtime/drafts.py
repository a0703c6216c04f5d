"""Drafts that outlive their run, so that one can start beside a reply and is never paid for twice.

One under way is known to its process. A finished one is in the store until it is committed.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda

from longthread.archive import threads
from longthread.archive.chapters import Archive, digest

_KIND = "drafts"


@dataclass
class Job:
    count: int  # how many messages it drafts
    inputs: str  # a digest of all that its result depends on
    result: Future[dict[str, Any]] = field(default_factory=Future)
    abandoned: bool = False  # the run that waited for it was cancelled

    def collect(self) -> Runnable[Any, dict[str, Any]]:
        """Waits for the result. Cancelling the wait leaves the job running."""

        async def wait(_: Any) -> dict[str, Any]:
            self.abandoned = False
            try:
                return await asyncio.shield(asyncio.wrap_future(self.result))
            except asyncio.CancelledError:
                self.abandoned = True
                raise

        return RunnableLambda(lambda _: self.result.result(), wait, name="collect")


_lock = threading.Lock()
_running: dict[tuple[str, str], Job] = {}


def key_of(archive: Archive, first_message: str, attempt: int) -> str:
    return digest([archive.scope, first_message, attempt])


def find(archive: Archive, key: str) -> Job | None:
    with _lock:
        job = _running.get((archive.thread_id, key))
    if not job and (saved := archive.read(_KIND, key)):
        job = Job(saved["count"], saved["inputs"])
        job.result.set_result(saved["result"])
    return job


def start(archive: Archive, key: str, job: Job, work: Callable[[], dict[str, Any]]) -> Job:
    """A failure is kept as well, for the run that has not collected it yet."""

    def standing() -> object:
        return threads.describe(archive), archive.revision()

    began = standing()

    def finish() -> None:
        try:
            result = work()
            with _lock:
                wanted = _running.get((archive.thread_id, key)) is job
            if wanted and standing() == began:
                archive.write(
                    _KIND, key, {"count": job.count, "inputs": job.inputs, "result": result}
                )
                if standing() != began:  # the thread was deleted, or a text erased, meanwhile
                    discard(archive, key)
            job.result.set_result(result)
        except Exception as error:
            job.result.set_exception(error)
        finally:
            with _lock:
                if _running.get((archive.thread_id, key)) is job:
                    del _running[archive.thread_id, key]

    with _lock:
        _running[archive.thread_id, key] = job
    threading.Thread(target=copy_context().run, args=[finish], daemon=True).start()
    return job


def discard(archive: Archive, key: str) -> None:
    with _lock:
        _running.pop((archive.thread_id, key), None)
    archive.store.delete(archive.namespace(_KIND), key)


def discard_all(archive: Archive) -> None:
    with _lock:
        running = [key for thread_id, key in _running if thread_id == archive.thread_id]
    for key in [*running, *archive.read_all(_KIND)]:
        discard(archive, key)
