"""`longthread import`."""

from typing import TYPE_CHECKING, Any, BinaryIO

import click

from longthread.cli import output
from longthread.cli.options import connected, json_option

if TYPE_CHECKING:
    from longthread.cli.backend import Backend


@click.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--thread", help="A name for the new thread.")
@click.option("--user", multiple=True, metavar="NAME", help="A speaker who is the customer.")
@click.option("--agent", multiple=True, metavar="NAME", help="A speaker who answers.")
@click.option("--day-first/--month-first", default=None, help="How to read 01/02/2026.")
@json_option
@connected
async def import_(
    backend: "Backend", file: BinaryIO, thread: str | None, as_json: bool, **hints: Any
) -> None:
    """Start a thread from JSON, JSON Lines, CSV or `Name: text` lines."""
    from longthread.cli.formats.reading import Hints, read_file
    from longthread.cli.importing import import_messages

    messages = read_file(file, Hints(**hints))
    thread_id = await backend.choose(thread, False)
    await import_messages(backend, thread_id, messages)
    done = {"thread_id": thread_id, "messages": len(messages)}
    output.show(done, as_json, lambda done: [done["thread_id"]])
