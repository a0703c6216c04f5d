"""Time to first token, when a reply starts after 0.3 s and a summary takes 3 s."""

import asyncio
import random
import time
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore

from bench import data, peers
from bench.ours import filler, prose
from longthread import builder
from longthread.models.embeddings import embedder
from tests.scripted import Scripted

BUDGET = 2000
LONGEST_PAUSE = 5


class LangMemState(MessagesState):
    context: dict[str, Any]
    summarized_messages: list[Any]


def _graph(name: str, chat: Scripted) -> tuple[Any, Any, Scripted]:
    saver = InMemorySaver()
    if name == "Longthread":
        writer = filler(summary_seconds=3)
        context = {"model": chat, "summary_model": writer, "max_prompt_tokens": BUDGET}
        return builder.compile(checkpointer=saver, store=InMemoryStore()), context, writer
    writer = prose(400, reply_seconds=3)
    if name == "SummarizationMiddleware":
        middleware = [peers.summarization_middleware(writer, BUDGET)]
        return create_agent(chat, middleware=middleware, checkpointer=saver), None, writer

    async def model(state: LangMemState) -> dict[str, Any]:
        return {"messages": [await chat.ainvoke(state["summarized_messages"])]}

    graph = StateGraph(LangMemState).add_node("summarize", peers.summarization_node(writer, BUDGET))
    graph.add_node(model).add_edge(START, "summarize").add_edge("summarize", "model")
    return graph.compile(checkpointer=saver), None, writer


async def _converse(name: str, pairs: list[Any], seed: int) -> tuple[list[float], int]:
    """A new message overtakes a run that is still summarizing, as in the terminal and the page."""
    chat, dice, waits = Scripted(reply_seconds=0.3), random.Random(seed), []
    graph, context, writer = _graph(name, chat)
    config = {"configurable": {"thread_id": str(uuid4())}}

    async def follow(asked: Any, first: asyncio.Event) -> None:
        events = graph.astream(
            {"messages": [asked]}, config, context=context, stream_mode="messages"
        )
        async with aclosing(events):
            async for _, source in events:
                if source["langgraph_node"] in ("respond", "model"):
                    first.set()

    run = asyncio.create_task(asyncio.sleep(0))
    for asked, reply in pairs:
        await asyncio.sleep(dice.uniform(0.5, LONGEST_PAUSE))
        chat.reply = lambda _, reply=reply: reply.text
        start, first = time.perf_counter(), asyncio.Event()
        run.cancel()
        with suppress(asyncio.CancelledError):
            await run
        run = asyncio.create_task(follow(asked, first))
        await first.wait()
        waits.append(time.perf_counter() - start)
    await run
    return waits, len(writer.summary_requests or writer.prompts)


async def _measure(folder: Path, turns: int) -> dict[str, Any]:
    chats = [data.exchanges(chat["messages"])[:turns] for chat in data.load(folder, "locomo")]

    async def one(name: str) -> dict[str, Any]:
        done = await asyncio.gather(*(_converse(name, chat, n) for n, chat in enumerate(chats)))
        waits = [wait for some, _ in done for wait in some]
        p50, p99 = np.percentile(waits, [50, 99]).round(2).tolist()
        return {"turns": len(waits), "summaries": sum(n for _, n in done), "p50": p50, "p99": p99}

    names = ("Longthread", "SummarizationMiddleware", "LangMem")
    return dict(zip(names, await asyncio.gather(*map(one, names)), strict=True))


def measure(folder: Path, turns: int = 50) -> dict[str, Any]:
    embedder()
    return asyncio.run(_measure(folder, turns))
