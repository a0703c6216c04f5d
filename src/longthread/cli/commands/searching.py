"""`longthread search`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from longthread.cli import output
from longthread.cli.options import connected, json_option

if TYPE_CHECKING:
    from longthread.cli.backend import Backend


def _rows(lines: list[dict[str, Any]]) -> Iterator[str]:
    for line in lines:
        where = [line["thread_id"], f"turn {line['turn']}", line["day"] or "undated", line["title"]]
        yield "  ".join(where)
        yield f"  {line['speaker']}: {' '.join(line['text'].split())}"


@click.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--user-id", default="", help="Only this user's threads.")
@click.option("--limit", type=int, default=20, show_default=True)
@json_option
@connected
async def search(
    backend: "Backend", words: tuple[str, ...], user_id: str, limit: int, as_json: bool
) -> None:
    """Find lines in all of your threads, by words and by meaning."""
    lines = await backend.search(" ".join(words), user_id, limit)
    output.show(lines, as_json, _rows)
    if not lines and not as_json:
        output.note("Nothing was found.")
