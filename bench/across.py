"""Recall across one user's threads, and the time that it and a search take."""

import asyncio
import random
import tempfile
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import mean, median, quantiles
from typing import Any
from unittest.mock import patch
from uuid import uuid4

from langchain_core.messages import BaseMessage, HumanMessage

from bench import data, fit
from bench.ours import Longthread, filler
from bench.probes import Case, Probe, cases
from longthread import Context, builder
from longthread.archive import across, threads
from longthread.archive.catalogue import Scope
from longthread.archive.chapters import Archive
from longthread.memory.recall import ranking
from longthread.memory.text.messages import created_at
from longthread.nodes.recall import Request
from longthread.runtime.run import Run
from longthread.storage import sqlite
from tests.scripted import Scripted

PARTS, BUDGETS = 10, (2000, 4000)
_SHARING = {"user_id": "one", "recall_across_threads": True}


def _parts(messages: list[BaseMessage]) -> list[list[BaseMessage]]:
    asked = [n for n, message in enumerate(messages) if message.type == "human"]
    edges = [0, *(asked[len(asked) * n // PARTS] for n in range(1, PARTS)), len(messages)]
    return [messages[start:end] for start, end in pairwise(edges)]


def _from_a_new_thread(ours: Longthread, case: Case, probe: Probe) -> list[BaseMessage]:
    asked = {"role": "user", "content": probe.question, "created_at": created_at(case.messages[-1])}
    ours.config = {"configurable": {"thread_id": (thread := str(uuid4()))}}
    ours.send({"messages": [asked]})
    threads.erase(Archive(ours.graph.store, thread))  # no question is to see another
    return list(ours.chat.prompts.pop())


def evidence(folder: Path) -> dict[str, Any]:
    """As `evidence`, with each BEAM chat in one thread, and cut into ten."""
    hits: dict[str, list[bool]] = defaultdict(list)
    for case in (case for case in cases(folder) if case.probes[0].group == "BEAM"):
        one, ten = Longthread(filler(), 4000), Longthread(filler(), 4000, **_SHARING)
        one.replay(case.messages)
        for part in _parts(case.messages):
            ten.config = {"configurable": {"thread_id": str(uuid4())}}
            ten.replay(part)
        for budget in BUDGETS:
            one.set_budget(budget, summary=budget // 5)
            ten.context = ten.context.model_copy(update={"max_prompt_tokens": budget})
            for probe in case.probes:
                with patch.dict(ranking.WEIGHTS, fit.held_out(folder, case.chat)):
                    prompts = one.prompt(probe.question), _from_a_new_thread(ten, case, probe)
                for form, prompt in zip(("one thread", "ten threads"), prompts, strict=True):
                    met = probe.is_met(" ".join(message.text for message in prompt))
                    hits[f"{probe.group}, {form}, at {budget}"].append(met)
    return {name: round(100 * mean(met), 1) for name, met in sorted(hits.items())}


def _timed(work: Any, questions: list[str]) -> dict[str, float]:
    def seconds(question: str) -> float:
        began = time.perf_counter()
        work(question)
        return time.perf_counter() - began

    first, *warm = map(seconds, questions)
    p95 = quantiles(warm, n=20)[-1]
    return {
        "first s": round(first, 1),
        "p50 ms": round(1000 * median(warm)),
        "p95 ms": round(1000 * p95),
    }


async def _speed(folder: Path, home: Path, own: int, total: int) -> dict[str, Any]:
    dice, chats = random.Random(0), [c["messages"] for c in data.load(folder, "bookings")]
    chats += [c["messages"] for c in data.load(folder, "locomo")]
    said = [m.text for chat in chats for m in chat if m.type == "human"]
    async with sqlite.connect(home) as saver:
        graph, model = builder.compile(checkpointer=saver, store=saver.store), Scripted()
        for n in range(total):
            chat = dice.choices(chats, map(len, chats))[0]
            start = 2 * dice.randrange(max(len(chat) // 2 - 6, 1))
            ticket = [m.model_copy() for m in chat[start : start + dice.choice([4, 6, 8, 12])]]
            user = "one" if n % (total // own) == 0 else f"user {n}"
            config: Any = {"configurable": {"thread_id": str(uuid4())}}
            given = {"messages": ticket, "import_only": True, "summarize_now": len(ticket) > 6}
            graph.invoke(
                given, config, context=Context(model=model, user_id=user), durability="exit"
            )
        archive, context = Archive(saver.store, "new"), Context(model=model, **_SHARING)
        threads.assign(archive, threads.NOBODY, "one")

        def recall(question: str) -> None:
            state: Any = {"messages": [HumanMessage(question, id="new")]}
            Request(state, Run(context, archive, None)).search()

        def search(question: str) -> None:
            across.search(saver.store, Scope(), question)

        return {
            f"recall from {own} threads of {total}": _timed(recall, dice.sample(said, 201)),
            f"search of {total}": _timed(search, dice.sample(said, 61)),
        }


def speed(folder: Path, own: int = 1000, total: int = 10_000) -> dict[str, Any]:
    """On SQLite. Each thread is 4 to 12 messages of a public chat, and the longer are folded."""
    with tempfile.TemporaryDirectory() as home:
        return asyncio.run(_speed(folder, Path(home), own, total))
