"""Sends a file's messages through the graph in slices, so that state and memory stay small."""

import asyncio
from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage
from rich.console import Console
from rich.progress import Progress

from longthread.cli import output
from longthread.cli.backend import Backend, Opened, TooMany
from longthread.cli.turn import Turn
from longthread.errors import InputError, NotFoundError
from longthread.runtime import limits

_SLICE = 200


def _slices(messages: list[BaseMessage]) -> list[list[BaseMessage]]:
    slices: list[list[BaseMessage]] = [[]]
    size = 0
    for message in messages:
        size += (own := len(message.model_dump_json()))
        if len(slices[-1]) == _SLICE or (slices[-1] and size > limits.RUN_BYTES // 4):
            slices.append([])
            size = own
        slices[-1].append(message)
    return slices


async def _send(thread: Opened, given: Any, context: Any) -> Turn:
    while True:
        turn = Turn(thread, given, context=context if thread.takes_settings else None)
        turn.quiet = True
        try:
            await turn.finish()
            return turn
        except TooMany as refusal:
            await asyncio.sleep(refusal.seconds)


async def import_messages(backend: Backend, thread_id: str, messages: list[BaseMessage]) -> None:
    """All of the messages or, if the import stops, none."""
    with suppress(NotFoundError):
        await backend.report(thread_id, "memory")
        raise InputError("That thread already exists. An import starts a new one.")
    thread = await backend.open(thread_id)
    console, failure = Console(stderr=True), ""
    try:
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("Importing", total=len(messages))
            for part in _slices(messages):
                # Once the summary model has failed, the next reply is soon enough to try it again.
                context = {"review_summaries": False, **({"triggers": []} if failure else {})}
                given = {"messages": part, "import_only": True}
                turn = await _send(thread, given, context)
                failure = failure or turn.summary_error
                bar.advance(task, len(part))
    except BaseException:
        with suppress(Exception):
            await backend.delete(thread_id)
        raise
    if failure:
        output.warn(f"Every message is imported, but not all are summarized yet: {failure}")
