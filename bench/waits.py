"""How long a whole run takes beside its reply, and what overtaking a summary wastes."""

import asyncio
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from bench import data
from bench.ours import filler
from longthread import LongthreadMiddleware, Record, builder
from longthread.models.chat import load
from tests import endpoint, services
from tests.scripted import Scripted

SECONDS = 3  # for a reply, and for a summary


def _stores() -> dict[str, Any]:
    return {"checkpointer": InMemorySaver(), "store": InMemoryStore()}


def _runs(send: Callable[[str, str], Any], thread: Callable[[], str], said: list[str]) -> Any:
    """A first thread, through its first summary, loads what a process loads once."""
    for texts in (said[:4], said):
        id_, taken = thread(), []
        for text in texts:
            start = time.perf_counter()
            send(id_, text)
            taken.append((time.perf_counter() - start) / SECONDS)
    return {"median": round(median(taken), 2), "slowest": round(max(taken), 2)}


def whole_runs(said: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, endpoint.serving() as env:
        env = {**env, "LONGTHREAD_MODEL": f"openai:takes-{SECONDS}"}
        with patch.dict("os.environ", env):
            model, names = load(env["LONGTHREAD_MODEL"]), iter("abcd")
            agent = create_agent(model, middleware=[LongthreadMiddleware()], **_stores())
            results = {
                name: _runs(
                    lambda id_, text, graph=graph: graph.invoke(
                        {"messages": text}, {"configurable": {"thread_id": id_}}
                    ),
                    names.__next__,
                    said,
                )
                for name, graph in {
                    "invoke": builder.compile(**_stores()),
                    "middleware": agent,
                }.items()
            }
        with services.Server(Path(folder), env) as server, server.client() as client:
            results["SDK"] = _runs(
                lambda id_, text: client.runs.wait(id_, "chatbot", input={"messages": text}),
                lambda: client.threads.create()["thread_id"],
                said,
            )
    return results


async def overtaken(said: list[str]) -> dict[str, int]:
    """Summaries take 8 seconds, and every 2 seconds a message cancels the run before it."""
    graph, config = builder.compile(**_stores()), {"configurable": {"thread_id": "overtaken"}}
    context = {
        "model": Scripted(reply_seconds=0.3),
        "summary_model": (writer := filler(summary_seconds=8)),
    }
    for n, text in enumerate(said, 1):
        with suppress(TimeoutError):
            async with asyncio.timeout(2 if n < len(said) else None):
                await asyncio.gather(
                    graph.ainvoke({"messages": text}, config, context=context), asyncio.sleep(1.9)
                )
    audit = await asyncio.to_thread(lambda: Record.of(graph, "overtaken").audit())
    return {
        "messages": len(said),
        "summary calls": len(writer.summary_requests),
        "commits": len(audit),
    }


def measure(folder: Path) -> dict[str, Any]:
    said = [asked.text for asked, _ in data.exchanges(data.load(folder, "locomo")[0]["messages"])]
    return {"run / reply": whole_runs(said[:12]), "overtaken": asyncio.run(overtaken(said[:24]))}
