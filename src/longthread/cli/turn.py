"""One run, as a terminal sees it: the reply now, and the summary in the background."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Any, Self

from langchain_core.messages import AIMessage
from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner

from longthread.cli import output
from longthread.cli.backend import Opened
from longthread.cli.remote import translate
from longthread.errors import ModelFailure
from longthread.runtime.graphs import is_review

_REPLYING = ("respond", "model")  # the graph's node, and an agent's
REVIEW_WAITS = "A summary is waiting for review: type /review in the chat."


def _field(message: Any, name: str) -> Any:
    """A server sends a message as a dictionary."""
    return message.get(name) if isinstance(message, dict) else getattr(message, name, None)


def _text(message: Any) -> str:
    replies = _field(message, "type") in ("ai", "AIMessageChunk")
    return str(AIMessage(_field(message, "content")).text) if replies else ""


async def waiting_review(thread: Opened) -> Any:
    state = await thread.graph.aget_state(thread.config)
    pauses = (pause for task in state.tasks for pause in task.interrupts)
    return next((pause for pause in pauses if is_review(pause.value)), None)


class Writer:
    """Shows a reply as it streams: as Markdown on a terminal, and as plain text in a pipe."""

    def __init__(self, *, silent: bool = False) -> None:
        self.silent, self.text = silent, ""
        self.live: Live | None = None

    def _view(self) -> Any:
        return output.rendered(self.text) if self.text else self.spinner

    def __enter__(self) -> Self:
        if sys.stdout.isatty() and not self.silent:
            self.spinner = Spinner("dots", style="dim")
            self.live = Live(
                console=Console(file=sys.__stdout__),
                get_renderable=self._view,
                refresh_per_second=12,
                transient=True,
            )
            self.live.start()
        return self

    def write(self, text: str) -> None:
        self.text += text
        if not self.live and not self.silent:
            print(output.safe(text), end="", flush=True)

    def __exit__(self, *error: object) -> None:
        if self.live:
            self.live.stop()
            output.markdown(self.text)
        elif self.text and not self.silent:
            print(flush=True)


class Turn:
    def __init__(self, thread: Opened, given: Any, **options: Any) -> None:
        self._tokens: asyncio.Queue[str | None] = asyncio.Queue()
        self._reply: str | None = None
        self._replied = False
        self._last = ""  # the text that the state ends with, if that is a reply
        self._paused = False
        self.quiet = False
        self.summary_error = ""
        events = thread.graph.astream(
            given,
            thread.config,
            stream_mode=["messages", "updates", "values"],
            version="v2",
            **thread.run_options,
            **options,
        )
        self._task = asyncio.create_task(self._follow(events))

    async def _follow(self, events: Any) -> None:
        try:
            async with aclosing(events):
                async for event in events:
                    mode, data = event["type"], event["data"]
                    if mode == "messages" and data[1].get("langgraph_node") in _REPLYING:
                        self._tokens.put_nowait(_text(data[0]))
                    elif mode == "updates":
                        self._on_update(data)
                    elif mode == "values" and self._reply is None:
                        self._last = "".join(map(_text, data.get("messages", [])[-1:]))
                    elif mode == "values" and not self._replied:
                        self._replied = True  # and stored
                        self._tokens.put_nowait(None)
                        await asyncio.sleep(0)
        except Exception as error:
            raise translate(error) from None
        finally:
            self._tokens.put_nowait(None)

    def _on_update(self, data: dict[str, Any]) -> None:
        said = ""
        updates = (u for us in data.values() for u in (us if isinstance(us, list) else [us]))
        errors = (update.get("summary_error") for update in updates if isinstance(update, dict))
        if "respond" in data:
            messages = data["respond"].get("messages", [])
            if not any(_field(message, "tool_calls") for message in messages):
                self._reply = "".join(map(_text, messages))
        elif error := next(filter(None, errors), None):
            self.summary_error = error
            said = f"The summary failed, and nothing is lost: {error}"
        elif "commit" in data:
            count = len(data["commit"].get("messages", []))
            said = f"Folded {count} messages into the summary." if count else "Nothing was folded."
        elif "__interrupt__" in data:
            self._paused = True
            said = REVIEW_WAITS
            if not all(is_review(_field(pause, "value")) for pause in data["__interrupt__"]):
                said = "The graph is waiting for an answer. Give it in Studio or through the SDK."
        if said and not self.quiet:
            output.note(said)

    async def reply(self, write: Callable[[str], None]) -> str:
        """Returns when the reply is stored. A summary may still be under way."""
        streamed = False
        while (token := await self._tokens.get()) is not None:
            streamed = streamed or bool(token)
            write(token)
        if not self._replied:  # another graph's steps after its reply may not be cut short
            await self._task
            if not (self._last or self._paused):
                raise ModelFailure("The run was stopped before its reply. Send the message again.")
        reply = self._reply or self._last
        if not streamed:
            write(reply)
        return reply

    @property
    def running(self) -> bool:
        return not self._task.done()

    async def finish(self) -> None:
        await self._task

    async def cancel(self) -> None:
        """Safe at any point: a summary that is cut short is tried again after the next reply."""
        self._task.cancel()
        with suppress(asyncio.CancelledError):
            await self._task
