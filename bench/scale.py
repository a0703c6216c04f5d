"""Time and bytes for a turn on SQLite, from the first turn to the ten-thousandth."""

import asyncio
import multiprocessing
import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from langchain_core.messages import HumanMessage
from langgraph.runtime import ExecutionInfo, Runtime

from bench import data
from bench.ours import filler
from longthread import Context, builder
from longthread.archive.chapters import Archive
from longthread.archive.indexes import folded_in
from longthread.memory.text.tokens import count_messages
from longthread.models.embeddings import embedder, forget_texts
from longthread.nodes.recall import recall
from longthread.storage import sqlite
from tests.scripted import Scripted

LONG = "00000000-0000-4000-8000-000000010000"
WINDOW = 100


def _bytes(saver: Any) -> int:
    sizes = (
        part.conn.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        for part in (saver, saver.store)
    )
    return sum(size.fetchone()[0] for size in sizes)


def _turns(saver: Any, thread_id: str, pairs: list[Any], **settings: Any) -> Iterator[float]:
    """Seconds for each turn, with any summary that it starts."""
    graph, model = builder.compile(checkpointer=saver, store=saver.store), Scripted()
    context = Context(model=model, max_prompt_tokens=2000, **settings)
    for asked, reply in cycle(pairs):
        model.reply = lambda _, reply=reply: reply.text
        model.prompts.clear()
        model.summary_requests.clear()
        given = {"messages": [asked.model_copy(update={"id": None})]}
        start = time.perf_counter()
        graph.invoke(given, {"configurable": {"thread_id": thread_id}}, context=context)
        yield time.perf_counter() - start


def build(folder: Path, home: Path, turns: int) -> dict[int, int]:
    """Talk for `turns` turns. Returns the stored bytes a turn, at each power of ten."""
    shutil.rmtree(home, ignore_errors=True)
    saver, stored = sqlite.Saver(home), {}
    pairs = data.exchanges(data.join(data.load(folder, "locomo")))
    for turn, _ in zip(range(1, turns + 1), _turns(saver, LONG, pairs), strict=False):
        if turn in (100, 1000, turns):
            stored[turn] = _bytes(saver) // turn
    saver.close()
    return stored


def _recalls(home: Path, questions: list[str], following: list[Any]) -> dict[str, Any]:
    """The `recall` node, in a new process. Each question comes after a new exchange."""
    with closing(sqlite.Saver(home)) as saver:
        graph = builder.compile(checkpointer=saver, store=saver.store)
        state: Any = graph.get_state({"configurable": {"thread_id": LONG}}).values
        context, times = Context(model=Scripted(), max_prompt_tokens=2000), []
        info = ExecutionInfo("", "recall", "", thread_id=LONG)
        runtime = Runtime(context=context, store=saver.store, execution_info=info)
        start = time.perf_counter()
        embedder()
        loading = time.perf_counter() - start
        for question, pair in zip(questions, cycle(following), strict=False):
            recent = [m.model_copy(update={"id": f"recent {m.type}"}) for m in pair]
            messages = [*recent, HumanMessage(question, id="question")]
            start = time.perf_counter()
            found = recall({**state, "messages": messages, "import_only": False}, runtime)
            times.append(time.perf_counter() - start)
            assert found["recalled"]
        index = folded_in(Archive(saver.store, LONG), state["chapter"]).index
        arrays = sum(part.nbytes for part in [index.features, index.keys, *index.blocks])
        return {
            "lines": len(index.lines),
            "embedding model load, s": round(loading, 2),
            "first recall, s": round(times[0], 2),
            "warm recall p95, ms": round(1000 * float(np.percentile(times[1:], 95)), 1),
            "index, MB": round((arrays + sum(len(x.text) + 350 for x in index.lines)) / 1e6),
        }


def _in_new_process(*arguments: Any) -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_recalls, *arguments).result()


def million(folder: Path) -> dict[str, Any]:
    """Recall on the longest chats joined, with the questions and exchanges of the others."""
    others = data.load(folder, "beam")
    messages = [m for chat in data.load(folder, "beam-1m") for m in data.join([chat])][:1850]
    with tempfile.TemporaryDirectory() as home:
        with closing(sqlite.Saver(Path(home))) as saver:
            graph = builder.compile(checkpointer=saver, store=saver.store)
            context = Context(model=filler(), max_prompt_tokens=2000)
            for n in range(0, len(messages), 200):
                given = {"messages": messages[n : n + 200], "import_only": True}
                graph.invoke(given, {"configurable": {"thread_id": LONG}}, context=context)
        questions = [probe["question"] for chat in others for probe in chat["probes"]]
        found = _in_new_process(Path(home), questions, data.exchanges(others[0]["messages"]))
    return {"tokens": count_messages(messages), **found}


def transcript(folder: Path, turns: int = 1000) -> dict[str, Any]:
    """What `keep_transcript` stores, before and after old checkpoints are pruned."""
    pairs, results = data.exchanges(data.join(data.load(folder, "locomo"))), {}
    for keep in (False, True):
        with tempfile.TemporaryDirectory() as home, closing(sqlite.Saver(Path(home))) as saver:
            list(islice(_turns(saver, LONG, pairs, keep_transcript=keep), turns))
            stored = _bytes(saver)
            asyncio.run(saver.aprune([LONG]))
            saver.conn.execute("VACUUM")
            results[f"keep_transcript={keep}"] = {
                "MB": round(stored / 1e6),
                "MB after prune": round(_bytes(saver) / 1e6),
            }
    return results


def time_turns(folder: Path, home: Path) -> dict[str, Any]:
    """The same turns, taken alternately on the long thread and around turn 100 of a new one."""
    chats = data.load(folder, "locomo")
    questions = [probe["question"] for probe in chats[0]["probes"]]
    pairs = data.exchanges(data.join(chats))
    results, saver = _in_new_process(home, questions, pairs), sqlite.Saver(home)
    short, long = _turns(saver, f"short-{time.time_ns()}", pairs), _turns(saver, LONG, pairs[49:])
    for _ in range(50):
        next(short)
    next(long)
    early, late = [], []
    for _ in range(WINDOW):
        for times, turns in ((early, short), (late, long)):
            forget_texts()  # or the second of the pair would find its embeddings made
            times.append(next(turns))
    saver.close()
    return results | {
        "turn 100, ms": round(1000 * mean(early), 1),
        "last turn, ms": round(1000 * mean(late), 1),
        "ratio": round(mean(late) / mean(early), 2),
    }


def measure(folder: Path, home: Path, turns: int = 10_000) -> dict[str, Any]:
    return {"bytes a turn": build(folder, home, turns), **time_turns(folder, home)}
