"""Sends each conversation through its thread's graph. What is stored before a stop stays."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from longthread.cli.backend import Backend, Opened, TooMany
from longthread.cli.planning import Target
from longthread.cli.turn import Turn

_FAILURES = 3  # threads in a row, after which the summary model is left alone


async def _send(thread: Opened, given: Any, context: Any) -> Turn:
    while True:
        turn = Turn(thread, given, context=context if thread.takes_settings else None)
        turn.quiet = True
        try:
            await turn.finish()
            return turn
        except TooMany as refusal:
            await asyncio.sleep(refusal.seconds)


class Import:
    def __init__(self, backend: Backend, targets: list[Target]) -> None:
        self.backend, self.targets = backend, targets
        self.summary_error = ""
        self._failures = 0

    async def _store(self, target: Target) -> AsyncIterator[int]:
        thread, failure = None, ""
        for n, given in enumerate(target.runs()):
            thread = thread or await self.backend.open(target.thread_id)
            # Once the summary model has failed, the next reply is soon enough to try it again.
            rests = failure or self._failures >= _FAILURES
            context = {"review_summaries": False, **({"triggers": []} if rests else {})}
            given |= {"summarize_now": False} if rests else {}
            turn = await _send(thread, given, context)
            if n == 0:
                await self._entitle(target)
            failure = failure or turn.summary_error
            yield len(given["messages"])
        self.summary_error = self.summary_error or failure
        if target.summary_calls and self._failures < _FAILURES:
            self._failures = self._failures + 1 if failure else 0

    async def _entitle(self, target: Target) -> None:
        # A title that is there already may have had something erased from it.
        is_new = target.is_unfinished or len(target.new) == len(target.transcript.messages)
        if is_new and (title := target.transcript.title.strip()):
            await self.backend.entitle(target.thread_id, title)

    async def steps(self) -> AsyncIterator[int]:
        """The number of messages that each run stored."""
        for target in self.targets:
            async for count in self._store(target):
                yield count
