"""`longthread forget`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from longthread.cli import output
from longthread.cli.options import connected, json_option
from longthread.errors import InputError

if TYPE_CHECKING:
    from longthread.cli.backend import Backend


async def _ask(backend: "Backend", thread_id: str, text: str, *, dry_run: bool) -> Any:
    from longthread.archive.threads import LOCAL
    from longthread.cli.remote import Remote
    from longthread.erasing.forgetting import aforget

    if isinstance(backend, Remote):
        path, body = f"/longthread/threads/{thread_id}/forget", {"text": text, "dry_run": dry_run}
        return (await backend.client.post(path, json=body)).raise_for_status().json()
    graph = (await backend.open(thread_id)).graph
    return await aforget(graph, thread_id, text, dry_run=dry_run, who=LOCAL)


def _rows(found: dict[str, Any]) -> Iterator[str]:
    for match in found["matches"]:
        turn = f"[t{match['turn']}] " if match["turn"] else ""
        yield f"{turn}{match['where']}: {' '.join(match['text'].split())}".removesuffix(": ")
    if more := found["count"] - len(found["matches"]):
        yield f"… and {more:,} more."


@click.command()
@click.argument("thread")
@click.argument("text", required=False)
@click.option("--yes", is_flag=True, help="Erase without asking.")
@click.option("--dry-run", is_flag=True, help="Only show what matches.")
@json_option
@connected
async def forget(
    backend: "Backend", thread: str, text: str | None, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Erase TEXT from a thread for good.

    Without TEXT, it is read from standard input, and stays out of the shell's history.
    """
    from longthread.memory.text.phrase import LONGEST

    thread_id = await backend.choose(thread, False)
    if text is None and sys.stdin.isatty():
        text = click.prompt("Text to erase", err=True)
    elif text is None and not (yes or dry_run):
        raise InputError("With the text on standard input, add --dry-run or --yes.")
    text = sys.stdin.read(LONGEST + 1) if text is None else text
    if dry_run or not yes:
        found = await _ask(backend, thread_id, text, dry_run=True)
    if not dry_run and not yes and found["count"]:
        for row in _rows(found):
            (output.warn if as_json else output.line)(row)
        if not click.confirm("Erase these for good?", err=True):
            raise click.Abort
        yes = True
    if yes and not dry_run:
        found = await _ask(backend, thread_id, text, dry_run=False)
    if as_json:
        return output.json(found)
    output.show(found, False, _rows if dry_run else lambda _: [])
    done = "Found" if dry_run else "Erased"
    plural = "es" * (found["count"] != 1)
    output.line(
        f"{done} {found['count']:,} match{plural}." if found["count"] else "Nothing matches."
    )
    for sentence in found["unreached"]:
        output.line(f"Not reached: {sentence}")
