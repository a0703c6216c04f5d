"""The interactive chat: its loop, its messages, and which thread it is in."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from typing import Any
from uuid import uuid4

from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import InMemoryHistory

from longthread.cli import output
from longthread.cli.backend import Backend, Opened
from longthread.cli.memory_commands import MemoryCommands
from longthread.cli.prompting import read
from longthread.cli.remote import translate
from longthread.cli.turn import REVIEW_WAITS, Turn, Writer, waiting_review
from longthread.errors import InputError, LongthreadError, NotFoundError

_NO_REPLY = (
    "Your last message is stored, with no reply. /retry asks again, /instead TEXT replaces it, "
    "and /withdraw takes it back."
)


def _message(text: str) -> dict[str, Any]:
    """As the transcript gives it."""
    return {"id": str(uuid4()), "role": "user", "content": text, "text": text}


class Chat:
    def __init__(self, backend: Backend, thread: Opened) -> None:
        self.backend, self.thread = backend, thread
        self.turn: Turn | None = None
        self.unanswered: dict[str, Any] | None = None  # sent again, a message keeps its id
        self.afterword = ""  # how things stand, to be said after an error
        self.history = InMemoryHistory()
        memory = MemoryCommands(self)
        self.commands: dict[str, Callable[[str], Awaitable[None]]] = {
            "/retry": self.retry,
            "/instead": self.instead,
            "/withdraw": self.withdraw,
            "/summary": memory.summary,
            "/edit": memory.edit,
            "/pin": memory.pin,
            "/summarize": memory.summarize,
            "/recalled": memory.recalled,
            "/tokens": memory.tokens,
            "/review": memory.review,
            "/threads": self.threads,
            "/thread": self.switch,
            "/help": self.help,
        }

    async def loop(self) -> None:
        output.note(self.thread.model)
        output.note("/help lists commands. Alt-Enter adds a line. Ctrl-D leaves.")
        await self._load_history()
        completer = WordCompleter([*self.commands, "/quit"], sentence=True)
        while True:
            session = {"history": self.history, "completer": completer}
            try:
                text = (await read("› ", session=session, complete_while_typing=False)).strip()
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
            output.warn(f"Error: {known}")
        finally:
            signal.signal(signal.SIGINT, before)
        if self.afterword:
            output.note(self.afterword)
            self.afterword = ""

    async def _handle(self, text: str) -> None:
        name, _, rest = text.partition(" ")
        if name in self.commands:
            await self.commands[name](rest.strip())
        elif name.startswith("/") and name[1:].isalpha():
            raise InputError(f"There is no command {name}. /help lists them.")
        elif self.unanswered and self.unanswered["text"] == text:
            await self.retry("")
        else:
            await self._send(_message(text))

    async def _send(self, message: dict[str, Any]) -> None:
        await self._settle()
        self.unanswered = message
        sent = {key: message[key] for key in ("id", "role", "name", "content") if key in message}
        self.turn = Turn(self.thread, {"messages": [sent]})
        try:
            with Writer() as writer:
                await self.turn.reply(writer.write)
        except BaseException:
            await self._settle()
            await self._look_for(message)
            raise
        self.unanswered = None
        print()

    async def _look_for(self, message: dict[str, Any]) -> None:
        """A message that got no reply may be stored or not, and only the thread can tell."""
        try:
            ids = [entry.get("id") for entry in await self._latest()]
        except Exception:
            self.afterword = "It is not known whether your message was stored. /retry is safe."
            return
        if message["id"] not in ids:
            self.afterword = "Your message was not stored. /retry sends it again."
        elif ids[-1] == message["id"]:
            self.afterword = _NO_REPLY

    async def _settle(self) -> None:
        turn, self.turn = self.turn, None
        if turn and turn.running:
            await turn.cancel()

    async def wait(self) -> None:
        """For the summary that is under way, if there is one."""
        if self.turn and self.turn.running:
            output.note("Waiting for the summary.")
            await self.turn.finish()

    async def run(self, given: Any) -> None:
        await self.wait()
        self.turn = Turn(self.thread, given)
        await self.turn.finish()

    async def _latest(self) -> list[dict[str, Any]]:
        try:
            return list((await self.backend.report(self.thread.id, "transcript"))["messages"])
        except NotFoundError:
            return []

    async def _load_history(self) -> None:
        """Input history comes from the thread, so that deleting it leaves no copy behind."""
        self.unanswered, self.history = None, InMemoryHistory()
        entries = await self._latest()
        said = [output.safe(entry["text"]) for entry in entries if entry["role"] == "user"]
        self.history = InMemoryHistory(said)
        for row in output.transcript_rows(entries[-2:]):
            output.note(row[:400])
        if entries and entries[-1]["role"] == "user" and not entries[-1]["folded"]:
            self.unanswered = entries[-1]
            output.note(_NO_REPLY)
        if entries and await waiting_review(self.thread):
            output.note(REVIEW_WAITS)

    def _unanswered(self) -> dict[str, Any]:
        if not self.unanswered:
            raise InputError("No message is waiting for a reply.")
        return self.unanswered

    async def retry(self, _: str) -> None:
        """ask again for a reply that did not come"""
        await self._send(self._unanswered())

    async def instead(self, text: str) -> None:
        """TEXT: send this in place of a message that has no reply"""
        if not text:
            raise InputError("Say what to send: /instead TEXT")
        await self.withdraw("")
        await self._send(_message(text))

    async def withdraw(self, _: str) -> None:
        """take back a message that has no reply"""
        message_id = self._unanswered()["id"]
        if any(entry.get("id") == message_id for entry in await self._latest()):
            await self.backend.edit(self.thread.id, withdraw=message_id)
        self.unanswered = None
        output.note("Withdrawn.")

    async def threads(self, _: str) -> None:
        """list threads"""
        output.show(await self.backend.threads(20), False, output.thread_rows)

    async def switch(self, thread: str) -> None:
        """[ID or NAME]: switch thread, or start a new one"""
        self.afterword = f"You are still in thread {self.thread.id}."
        opened = await self.backend.open(await self.backend.choose(thread, False))
        await self._settle()
        self.thread, self.afterword = opened, ""
        output.note(f"Thread {self.thread.id}")
        await self._load_history()

    async def help(self, _: str) -> None:
        """show this list"""
        for name, command in self.commands.items():
            output.line(f"{name:<11} {command.__doc__}")
        output.line(f"{'/quit':<11} leave")
