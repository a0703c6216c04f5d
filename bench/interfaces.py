"""Times each way in, on a short thread and a long one, with an instant model on loopback."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from langchain.agents import create_agent
from playwright.sync_api import expect, sync_playwright

from bench import data
from bench.scale import LONG
from longthread import LongthreadMiddleware, builder
from longthread.models.chat import load
from longthread.storage import sqlite
from tests import endpoint, services

SHORT = "00000000-0000-4000-8000-000000000010"
_asked = count()


def _question() -> str:
    return f"What did we say about painting, take {next(_asked)}?"


def _ms(work: Callable[[], object], times: int = 5) -> int:
    """The median, after one pass to warm up."""
    taken = []
    for _ in range(times + 1):
        start = time.perf_counter()
        work()
        taken.append(time.perf_counter() - start)
    return round(1000 * median(taken[1:]))


def _command(*arguments: str, given: str = "") -> None:
    command = [services.BIN / "longthread", *arguments]
    subprocess.run(command, input=given, text=True, check=True, capture_output=True)


def _in_process(home: Path, thread: str) -> dict[str, int]:
    with closing(sqlite.Saver(home)) as saver:
        stores: Any = {"checkpointer": saver, "store": saver.store}
        graph, config = builder.compile(**stores), {"configurable": {"thread_id": thread}}
        for _ in range(10 if thread == SHORT else 0):
            graph.invoke({"messages": _question()}, config)
        # An agent takes up the same archive, in a checkpointer of its own.
        model = load(os.environ["LONGTHREAD_MODEL"])
        with closing(sqlite.Saver(home / "agent")) as own:
            stores["checkpointer"] = own
            agent = create_agent(model, middleware=[LongthreadMiddleware()], **stores)
            values = graph.get_state(config).values
            kept = {key: values[key] for key in ("messages", "summary", "chapter")}
            agent.update_state(config, kept, as_node="LongthreadMiddleware.after_agent")
            return {
                "Python": _ms(lambda: graph.invoke({"messages": _question()}, config), 9),
                "middleware": _ms(lambda: agent.invoke({"messages": _question()}, config), 9),
                "longthread ask": _ms(lambda: _command("ask", _question(), "--thread", thread), 3),
            }


def _on_server(server: Any, page: Any, thread: str) -> dict[str, int]:
    client = server.client()

    def opened() -> None:
        page.goto(f"{server.url}/chat?thread={thread}")
        page.wait_for_function("() => document.querySelector('#meter .bar')")

    def sent() -> None:
        page.fill("#draft", text := _question())
        page.keyboard.press("Enter")
        expect(page.locator(".assistant .markdown").last).to_contain_text(text, timeout=60_000)

    return {
        "SDK": _ms(lambda: client.runs.wait(thread, "chatbot", input={"messages": _question()})),
        "page, open": _ms(opened),
        "page, turn": _ms(sent),
    }


def measure(long_home: Path) -> dict[str, Any]:
    """`long_home` holds the thread that the scale benchmark made."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = stack.enter_context(endpoint.serving()) | {"LONGTHREAD_HOME": str(folder / "home")}
        stack.enter_context(patch.dict(os.environ, env))
        shutil.copytree(long_home, folder / "home")
        threads = {"10 turns": SHORT, "10,000 turns": LONG}
        results = {name: _in_process(folder / "home", id) for name, id in threads.items()}
        server = stack.enter_context(services.Server(folder, env))
        chromium = stack.enter_context(sync_playwright()).chromium
        page = chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, thread in threads.items():
            results[name] |= _on_server(server, page, thread)
        return {**results, "longthread --help": _ms(lambda: _command("--help"))}


def imports(folder: Path, sizes: tuple[int, ...] = (1000, 10_000)) -> dict[int, int]:
    """Messages a second through `longthread import`, start-up included."""
    said, rates = data.join(data.load(folder, "locomo")), {}
    for size in sizes:
        lines = (json.dumps({"role": m.type, "content": m.text}) for m in islice(cycle(said), size))
        with (
            tempfile.TemporaryDirectory() as home,
            endpoint.serving() as env,
            patch.dict(os.environ, env, LONGTHREAD_HOME=home),
        ):
            start = time.perf_counter()
            _command("import", "-", given="\n".join(lines))
            rates[size] = round(size / (time.perf_counter() - start))
    return rates
