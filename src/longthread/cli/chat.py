"""The interactive chat, and its slash commands."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import Any
from uuid import uuid4

from langgraph.types import Command
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.patch_stdout import patch_stdout

from longthread.cli import output
from longthread.cli.backend import Backend, Opened, translate
from longthread.cli.turn import Turn, Writer
from longthread.errors import InputError, LongthreadError, NotFoundError
from longthread.runtime.graphs import is_review


def _keys() -> KeyBindings:
    keys = KeyBindings()
    keys.add("enter")(lambda event: event.current_buffer.validate_and_handle())
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    return keys


class Chat:
    def __init__(self, backend: Backend, thread: Opened) -> None:
        self.backend, self.thread = backend, thread
        self.turn: Turn | None = None
        self.unanswered: dict[str, str] = {}  # sent again, a message keeps its id
        self.history = InMemoryHistory()
        self.commands: dict[str, Callable[[str], Awaitable[None]]] = {
            "/summary": self.summary,
            "/edit": self.edit,
            "/pin": self.pin,
            "/summarize": self.summarize,
            "/recalled": self.recalled,
            "/tokens": self.tokens,
            "/review": self.review,
            "/threads": self.threads,
            "/thread": self.switch,
            "/help": self.help,
        }

    async def _read(self, prompt: str, **options: Any) -> str:
        if not sys.stdin.isatty():
            if line := await asyncio.to_thread(sys.stdin.readline):
                return line
            raise EOFError
        session: PromptSession[str] = PromptSession(
            multiline=True,
            key_bindings=_keys(),
            prompt_continuation="  ",
            **options.pop("session", {}),
        )
        with patch_stdout(raw=True):
            return await session.prompt_async([("bold ansicyan", prompt)], **options)

    async def loop(self) -> None:
        output.note(self.thread.model)
        output.note("/help lists commands. Alt-Enter adds a line. Ctrl-D leaves.")
        await self._load_history()
        completer = WordCompleter([*self.commands, "/quit"], sentence=True)
        while True:
            session = {"history": self.history, "completer": completer}
            try:
                text = (
                    await self._read("› ", session=session, complete_while_typing=False)
                ).strip()
            except KeyboardInterrupt:
                continue
            except EOFError:
                break
            if text in ("/quit", "/exit"):
                break
            if text:
                await self._attempt(self._handle(text))
        if self.turn and self.turn.running:
            output.note("Finishing the summary. Ctrl-C leaves it for next time.")
            await self._attempt(self.turn.finish())

    async def _attempt(self, work: Awaitable[None]) -> None:
        """Ctrl-C or an error ends this piece of work, and the chat carries on."""
        task, loop = asyncio.ensure_future(work), asyncio.get_running_loop()
        before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
        try:
            await task
        except (asyncio.CancelledError, EOFError):
            await self._settle()
            output.note("Stopped.")
        except Exception as error:
            if not isinstance(known := translate(error), LongthreadError):
                raise
            self.turn = None
            output.warn(f"Error: {known}")
            if self.unanswered:
                output.note("Your last message has no reply. Up brings it back.")
        finally:
            signal.signal(signal.SIGINT, before)

    async def _handle(self, text: str) -> None:
        name, _, rest = text.partition(" ")
        if name in self.commands:
            await self.commands[name](rest.strip())
        elif name.startswith("/") and name[1:].isalpha():
            raise InputError(f"There is no command {name}. /help lists them.")
        else:
            self.unanswered = {text: self.unanswered.get(text) or str(uuid4())}
            message = {"role": "user", "content": text, "id": self.unanswered[text]}
            turn = await self._start({"messages": [message]})
            with Writer() as writer:
                await turn.reply(writer.write)
            self.unanswered = {}
            print()

    async def _settle(self) -> None:
        turn, self.turn = self.turn, None
        if turn:
            await turn.cancel()

    async def _start(self, given: Any) -> Turn:
        await self._settle()
        self.turn = Turn(self.thread, given)
        return self.turn

    async def _load_history(self) -> None:
        """Input history comes from the thread, so that deleting it leaves no copy behind."""
        try:
            entries = (await self.backend.report(self.thread.id, "transcript"))["messages"]
        except NotFoundError:
            entries = []
        said = [output.safe(entry["text"]) for entry in entries if entry["role"] == "user"]
        self.history = InMemoryHistory(said)
        for row in output.transcript_rows(entries[-2:]):
            output.note(row[:400])

    async def _memory(self) -> Any:
        try:
            return await self.backend.report(self.thread.id, "memory")
        except NotFoundError:
            raise InputError("This thread is empty. Send a message first.") from None

    async def _save(self, **change: str) -> None:
        await self.backend.edit(self.thread.id, **change)
        output.note("Saved.")

    async def _edited(self, text: str) -> str:
        output.note("Enter saves. Alt-Enter adds a line. Ctrl-C cancels.")
        try:
            return await self._read("  ", default=output.safe(text))
        except KeyboardInterrupt:
            raise EOFError from None

    async def summary(self, _: str) -> None:
        """show the summary"""
        output.markdown((await self._memory())["summary"] or "No summary yet.")

    async def edit(self, _: str) -> None:
        """edit the summary"""
        await self._settle()
        before = (await self._memory())["summary"]
        await self._save(summary=await self._edited(before), replaces=before)

    async def pin(self, text: str) -> None:
        """TEXT: keep this in every prompt"""
        if not text:
            raise InputError("Say what to pin: /pin TEXT")
        await self._settle()
        await self._memory()
        await self._save(pin=text)

    async def summarize(self, _: str) -> None:
        """summarize now"""
        await (await self._start({"summarize_now": True})).finish()

    async def recalled(self, _: str) -> None:
        """show what was recalled for the last reply"""
        lines = (await self._memory())["recalled"] or []
        rows = (f"[t{line['turn']}] {line['speaker']}: {line['text']}" for line in lines)
        output.line("\n".join(rows) or "Nothing was recalled.")

    async def tokens(self, _: str) -> None:
        """show the last prompt's size, and the thread's totals"""
        memory = await self._memory()
        parts = dict(memory["prompt_tokens"] or {})
        budget = parts.pop("budget", 0)
        for name, size in parts.items():
            output.line(f"{name:<13}{size:>6}  {'█' * round(40 * size / budget)}")
        output.line(f"{'total':<13}{sum(parts.values()):>6}  of {budget}")
        output.show(memory["usage"], False, output.usage_rows)

    async def review(self, answer: str) -> None:
        """[approve|edit|reject]: answer a review"""
        if self.turn:
            await self.turn.finish()
        state = await self.thread.graph.aget_state(self.thread.config)
        pauses = [
            pause for task in state.tasks for pause in task.interrupts if is_review(pause.value)
        ]
        if not pauses:
            raise InputError("No summary is waiting for review.")
        [action] = pauses[0].value["action_requests"]
        if answer not in ("approve", "edit", "reject"):
            output.line(action["description"])
            return output.note("Answer with /review approve, /review edit or /review reject.")
        decision: dict[str, Any] = {"type": answer}
        if answer == "edit":
            edited = {"summary": await self._edited(action["args"]["summary"])}
            decision["edited_action"] = {"name": action["name"], "args": edited}
        await (await self._start(Command(resume={"decisions": [decision]}))).finish()

    async def threads(self, _: str) -> None:
        """list threads"""
        output.show(await self.backend.threads(20), False, output.thread_rows)

    async def switch(self, thread: str) -> None:
        """[ID or NAME]: switch thread, or start a new one"""
        await self._settle()
        self.thread = await self.backend.open(await self.backend.choose(thread, False))
        output.note(f"Thread {self.thread.id}")
        await self._load_history()

    async def help(self, _: str) -> None:
        """show this list"""
        for name, command in self.commands.items():
            output.line(f"{name:<11} {command.__doc__}")
        output.line(f"{'/quit':<11} leave")
