"""What the commands share: their options, and their connection to a backend."""

import sys
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

import click

from longthread.cli import output
from longthread.errors import InputError, LongthreadError

url_option = click.option(
    "--url", envvar="LONGTHREAD_URL", help="Use this server, and not the local data folder."
)
graph_option = click.option(
    "--graph", metavar="NAME", help="A graph in ./langgraph.json or on the server, or file.py:name."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
thread_argument = click.argument("thread", required=False)


def thread_options(command: Callable[..., Any]) -> Callable[..., Any]:
    command = click.option("--thread", help="A thread's id, or a name of your choice.")(command)
    return click.option("-c", "--continue", "last", is_flag=True, help="Use the last thread.")(
        command
    )


def connected(command: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Run an async command with a backend, and report a known error in one line."""

    @wraps(command)
    def run(url: str | None, graph: str | None, **options: Any) -> None:
        import asyncio

        from longthread.cli.connecting import connect

        async def work() -> None:
            above = click.get_current_context().obj
            async with connect(url or above["url"], graph or above["graph"]) as backend:
                await command(backend, **options)

        try:
            asyncio.run(work())
        except LongthreadError as error:
            output.warn(f"Error: {error}")
            sys.exit(2 if isinstance(error, InputError) else 1)
        except KeyboardInterrupt:
            sys.exit(130)

    return url_option(graph_option(run))
