"""The commands. Anything slow to import waits until a command needs it."""

import atexit
import gc
import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from longthread.cli import output
from longthread.cli.commands.forgetting import forget
from longthread.cli.commands.importing import import_
from longthread.cli.commands.searching import search
from longthread.cli.options import (
    connected,
    graph_option,
    json_option,
    thread_argument,
    thread_options,
    url_option,
)
from longthread.errors import InputError, LongthreadError

if TYPE_CHECKING:
    from longthread.cli.backend import Backend


@click.group(invoke_without_command=True)
@click.version_option(package_name="longthread")
@url_option
@graph_option
@thread_options
@click.pass_context
def main(context: click.Context, /, **options: Any) -> None:
    """A chatbot for conversations longer than any context window.

    With no command, opens a chat. Where THREAD is left out, the last thread is used.
    """
    from dotenv import load_dotenv

    load_dotenv(".env")
    # Start-up is mostly imports, which make many objects and no garbage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    context.obj = options
    if context.invoked_subcommand is None:
        context.invoke(chat, **options)


@main.command(hidden=True)
@thread_options
@connected
async def chat(backend: "Backend", thread: str | None, last: bool) -> None:
    from longthread.cli.chat import Chat

    await Chat(backend, await backend.open(await backend.choose(thread, last))).loop()


@main.command()
@click.argument("question", required=False)
@thread_options
@json_option
@connected
async def ask(
    backend: "Backend", question: str | None, thread: str | None, last: bool, as_json: bool
) -> None:
    """Ask one question. With no QUESTION, or -, it is read from standard input."""
    from longthread.cli.turn import Turn, Writer
    from longthread.runtime import limits

    if question in (None, "-"):
        if question is None and sys.stdin.isatty():
            raise InputError('Give a question: longthread ask "…"')
        question = sys.stdin.read(limits.MESSAGE_CHARACTERS + 1)
    thread_id = await backend.choose(thread, last)
    opened = await backend.open(thread_id)
    output.note(opened.model)
    turn = Turn(opened, {"messages": [{"role": "user", "content": question}]})
    with Writer(silent=as_json) as writer:
        reply = await turn.reply(writer.write)
    if as_json:
        output.json({"thread_id": thread_id, "reply": reply})
    await turn.finish()


@main.command()
@json_option
@click.option("--limit", type=click.IntRange(1, 1000), default=50, show_default=True)
@connected
async def threads(backend: "Backend", as_json: bool, limit: int) -> None:
    """List threads, most recent first."""
    output.show(await backend.threads(limit), as_json, output.thread_rows)


@main.command()
@thread_argument
@json_option
@click.option("--cited", metavar="TEXT", help="Only the messages that this summary item cites.")
@connected
async def transcript(
    backend: "Backend", thread: str | None, as_json: bool, cited: str | None
) -> None:
    """Print every message of a thread."""
    thread_id = await backend.choose(thread, True)
    read = backend.report(thread_id, "cited", item=cited) if cited else backend.messages(thread_id)
    output.show(await read, as_json, output.transcript_rows)


@main.command()
@thread_argument
@json_option
@connected
async def audit(backend: "Backend", thread: str | None, as_json: bool) -> None:
    """Show each summary, why it was made, and what it changed, and the thread's tokens."""
    thread_id = await backend.choose(thread, True)
    output.show(await backend.audit(thread_id), as_json, output.audit_rows)
    if not as_json:
        output.show((await backend.report(thread_id, "memory"))["usage"], False, output.usage_rows)


@main.command()
@thread_argument
@json_option
@connected
async def ticket(backend: "Backend", thread: str | None, as_json: bool) -> None:
    """Write the handoff for a support agent."""
    found = await backend.report(await backend.choose(thread, True), "ticket")
    markdown = found.pop("markdown")
    output.json(found) if as_json else output.markdown(markdown)


@main.command()
@thread_argument
@click.option("--json", "as_json", is_flag=True, help="One JSON array, and not JSON Lines.")
@connected
async def export(backend: "Backend", thread: str | None, as_json: bool) -> None:
    """Print a thread as OpenAI-style messages, which `import` reads back."""
    from longthread.reports.record import PORTABLE

    entries = await backend.messages(await backend.choose(thread, True))
    messages = [{key: entry[key] for key in PORTABLE if key in entry} for entry in entries]
    for value in [messages] if as_json else messages:
        output.json(value, indent=2 if as_json else None)


@main.command()
@click.argument("thread")
@click.confirmation_option(prompt="Delete this thread for good?")
@connected
async def delete(backend: "Backend", thread: str) -> None:
    """Delete a thread, with its checkpoints and chapters."""
    thread_id = await backend.choose(thread, False)
    await backend.delete(thread_id)


@main.command("erase-user")
@click.argument("user")
@click.confirmation_option(prompt="Delete all of this user's threads for good?")
@connected
async def erase_user(backend: "Backend", user: str) -> None:
    """Delete everything that one user stored."""
    count, left = await backend.erase_user(user)
    output.line(f"Erased {count} threads.")
    output.note(left)


@main.command()
@click.option("--idle-days", type=click.IntRange(0, 36500), default=0, help="Spare busier threads.")
@click.confirmation_option(prompt="Delete old checkpoints? Forks from them will not be possible.")
@connected
async def prune(backend: "Backend", idle_days: int) -> None:
    """Delete all but each thread's latest checkpoint. Transcripts and audits stay."""
    output.line(f"Pruned {await backend.prune(idle_days)} threads.")


@main.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(1, 65535), default=2024, show_default=True)
def serve(host: str, port: int) -> None:
    """Start the server and the chat page, from any folder."""
    from longthread.cli.serving import start

    try:
        start(host, port, Path(__file__).parent.parent)
    except LongthreadError as error:
        raise click.ClickException(str(error)) from None


main.add_command(forget)
main.add_command(import_)
main.add_command(search)
