"""Reads what the user types, from a terminal or a pipe."""

import asyncio
import sys
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.patch_stdout import patch_stdout

from longthread.cli import output


def _keys() -> KeyBindings:
    keys = KeyBindings()
    keys.add("enter")(lambda event: event.current_buffer.validate_and_handle())
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    return keys


async def read(prompt: str, **options: Any) -> str:
    if not sys.stdin.isatty():
        if line := await asyncio.to_thread(sys.stdin.readline):
            return line
        raise EOFError
    session: PromptSession[str] = PromptSession(
        multiline=True, key_bindings=_keys(), prompt_continuation="  ", **options.pop("session", {})
    )
    with patch_stdout(raw=True):
        return await session.prompt_async([("bold ansicyan", prompt)], **options)


async def edited(text: str) -> str:
    output.note("Enter saves. Alt-Enter adds a line. Ctrl-C cancels.")
    try:
        return await read("  ", default=output.safe(text))
    except KeyboardInterrupt:
        raise EOFError from None
