"""The chat's slash commands that show or change the memory."""

from typing import TYPE_CHECKING, Any

from langgraph.types import Command

from longthread.cli import output
from longthread.cli.prompting import edited
from longthread.cli.turn import waiting_review
from longthread.errors import InputError, NotFoundError

if TYPE_CHECKING:
    from longthread.cli.chat import Chat


class MemoryCommands:
    def __init__(self, chat: "Chat") -> None:
        self.chat = chat
        # Each by thread.
        self._shown: dict[str, str] = {}  # the proposal that /review last showed
        self._unsaved: dict[
            str, tuple[str, str]
        ] = {}  # an edit, after the summary that it began as

    async def _memory(self) -> Any:
        try:
            return await self.chat.backend.report(self.chat.thread.id, "memory")
        except NotFoundError:
            raise InputError("This thread is empty. Send a message first.") from None

    async def _save(self, **change: str) -> None:
        await self.chat.wait()
        await self.chat.backend.edit(self.chat.thread.id, **change)
        output.note("Saved.")

    async def summary(self, _: str) -> None:
        """show the summary"""
        output.markdown((await self._memory())["summary"] or "No summary yet.")

    async def edit(self, _: str) -> None:
        """edit the summary"""
        thread, current = self.chat.thread.id, (await self._memory())["summary"]
        base, text = self._unsaved.pop(thread, (current, current))
        text = await edited(text)
        self._unsaved[thread] = base, text
        self.chat.afterword = "Your text is kept: /edit brings it back."
        await self._save(summary=text, replaces=base)
        del self._unsaved[thread]
        self.chat.afterword = ""

    async def pin(self, text: str) -> None:
        """TEXT: keep this in every prompt"""
        if not text:
            raise InputError("Say what to pin: /pin TEXT")
        await self._memory()
        await self._save(pin=text)

    async def summarize(self, _: str) -> None:
        """summarize now"""
        await self.chat.run({"summarize_now": True})

    async def recalled(self, _: str) -> None:
        """show what was recalled for the last reply"""
        lines = (await self._memory())["recalled"] or []
        places = (
            f"thread {line['thread']}" if line.get("thread") else f"t{line['turn']}"
            for line in lines
        )
        rows = (f"[{at}] {x['speaker']}: {x['text']}" for at, x in zip(places, lines, strict=True))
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
        await self.chat.wait()
        thread = self.chat.thread
        if not (pause := await waiting_review(thread)):
            raise InputError("No summary is waiting for review.")
        [action] = pause.value["action_requests"]
        proposed = action["args"]["summary"]
        has_changed = self._shown.get(thread.id, proposed) != proposed
        if has_changed or answer not in ("approve", "edit", "reject"):
            self._shown[thread.id] = proposed
            if has_changed and answer:
                output.warn("This has changed. Nothing was committed. The proposal is now:")
            output.line(action["description"])
            return output.note("Answer with /review approve, /review edit or /review reject.")
        decision: dict[str, Any] = {"type": answer}
        if answer == "edit":
            args = {"summary": await edited(proposed)}
            decision["edited_action"] = {"name": action["name"], "args": args}
        await self.chat.run(Command(resume={pause.id: {"decisions": [decision]}}))
        self._shown.pop(thread.id, None)
