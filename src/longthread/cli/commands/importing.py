"""`longthread import`."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from longthread.cli import output
from longthread.cli.options import connected, json_option

if TYPE_CHECKING:
    from rich.progress import Progress

    from longthread.cli.backend import Backend
    from longthread.cli.planning import Target

_SHOWN = 10  # threads and speakers. A dry run lists them all.


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def _some(items: list[str], most: int | None) -> list[str]:
    rest = len(items) - len(items[:most])
    return items[:most] + [f"and {rest:,} more"] * bool(rest)


def _report_rows(report: dict[str, Any], model: str, most: int | None) -> Iterator[str]:
    threads, calls = report["threads"], report["summary_calls"]
    held = report["messages"] - sum(thread["new"] for thread in threads)
    listed = [
        f"{thread['conversation']}  {thread['title']} ({_count(thread['messages'], 'message')})"
        for thread in threads
    ]
    speakers = [
        each["name"] + f" ({each['role']})" * (each["name"] != each["role"])
        for each in report["speakers"]
    ]
    days = [report[end][:16].replace("T", " ") for end in ("first", "last") if report[end]]
    skipped = [f"{reason}: {count:,}" for reason, count in report["skipped"].items()]
    yield f"Format     {report['format']}"
    yield f"Threads    {len(threads):,}"
    yield from (f"           {row}" for row in _some(listed, most))
    yield f"Messages   {report['messages']:,}" + f", of which {held:,} already imported" * bool(
        held
    )
    yield f"Speakers   {', '.join(_some(speakers, most))}"
    yield f"Dates      {' to '.join(days) or 'none'}"
    yield f"Skipped    {', '.join(skipped) or 'nothing'}"
    yield f"Summaries  {'about ' * bool(calls)}{_count(calls, 'summary call')} to {model}"


def _progress() -> "Progress":
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console, columns = Console(stderr=True), (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


async def _carry_out(backend: "Backend", targets: "list[Target]") -> None:
    from longthread.cli.importing import Import

    work = Import(backend, targets)
    try:
        with _progress() as bar:
            task = bar.add_task("Importing", total=sum(len(target.new) for target in targets))
            async for count in work.steps():
                bar.advance(task, count)
    except BaseException:
        output.warn("The import stopped. Run it again to finish it.")
        raise
    if failure := work.summary_error:
        output.warn(f"Every message is imported, but not all are summarized yet: {failure}")


@click.command("import")
@click.argument("file", type=click.Path(exists=True, allow_dash=True, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Show the report, and import nothing.")
@click.option("--conversation", metavar="WHICH", help="Only this one: its id, title or number.")
@click.option("--thread", help="A name for the new thread.")
@click.option("--user", multiple=True, metavar="NAME", help="A speaker who is the customer.")
@click.option("--agent", multiple=True, metavar="NAME", help="A speaker who answers.")
@click.option("--day-first/--month-first", default=None, help="How to read 01/02/2026.")
@json_option
@connected
async def import_(
    backend: "Backend", file: Path, dry_run: bool, thread: str | None, as_json: bool, **hints: Any
) -> None:
    """Start a thread for each conversation in a file, a zip or a folder.

    Reads the exports of ChatGPT, Claude, WhatsApp, Slack, Telegram, Messenger, Zendesk, Intercom,
    ShareGPT and LangChain, and JSON, JSON Lines, CSV or `Name: text` lines.
    """
    from longthread.cli import planning
    from longthread.cli.formats.reading import Hints, read_file
    from longthread.models.chat import name_of

    with _progress() as bar:
        task = bar.add_task("Reading", total=None)
        is_folder = str(file) != "-" and file.is_dir()
        opened: Any
        with nullcontext(file) if is_folder else click.open_file(str(file), "rb") as opened:
            export = read_file(opened, Hints(**hints), file.name)
        bar.update(task, total=sum(len(each.messages) for each in export.transcripts))
        context = await backend.settings()
        targets = await planning.plan(backend, export, context, thread, partial(bar.advance, task))
    report = planning.report(export, targets)
    for row in _report_rows(report, name_of(context.summary_model), None if dry_run else _SHOWN):
        (output.line if dry_run and not as_json else output.warn)(row.replace("\n", " "))
    if not dry_run:
        await _carry_out(backend, targets)
    output.show(report, as_json, lambda _: [] if dry_run else [t.thread_id for t in targets])
