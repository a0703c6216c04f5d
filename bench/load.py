"""Many conversations at once, on two Aegra workers that share PostgreSQL and Redis."""

import asyncio
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from langgraph_sdk import get_client

from tests import endpoint, services

KEY = "load-" + "k" * 16


async def _converse(clients: list[Any], graph: str, number: int, turns: int) -> Any:
    """Each message goes as soon as the reply before it arrives, to the other worker."""
    thread = (await clients[0].threads.create())["thread_id"]
    sent, waits, runs = [], [], []

    async def follow(client: Any, text: str, answered: asyncio.Future[bool]) -> None:
        try:
            given = {"messages": [{"role": "user", "content": text}]}
            async for part in client.runs.stream(thread, graph, input=given, stream_mode="values"):
                last = part.data.get("messages", [])[-1:] if part.event == "values" else []
                if last and last[0]["content"] == f"You said: {text}" and not answered.done():
                    answered.set_result(True)
        finally:
            if not answered.done():
                answered.set_result(False)

    for turn in range(turns):
        text = f"Conversation {number} line {turn}: what about order AB-{number}-{turn}?"
        start, answered = time.perf_counter(), asyncio.get_running_loop().create_future()
        runs.append(asyncio.create_task(follow(clients[turn % 2], text, answered)))
        sent.append((text, await answered))
        waits.append(time.perf_counter() - start)
    errors = [error for error in await asyncio.gather(*runs, return_exceptions=True) if error]
    return thread, sent, waits, len(errors)


async def _drive(servers: list[Any], graph: str, conversations: int, turns: int) -> Any:
    headers = {"Authorization": f"Bearer {KEY}"}
    clients = [get_client(url=s.url, api_key=None, headers=headers, timeout=600) for s in servers]
    start = time.perf_counter()
    done = await asyncio.gather(
        *(_converse(clients, graph, n, turns) for n in range(conversations))
    )
    return done, time.perf_counter() - start


def _check(server: Any, done: list[Any]) -> dict[str, int]:
    found: Counter[str] = Counter(lost=0, foreign=0)
    for number, (thread, sent, _, _) in enumerate(done):
        expected = [x for text, ok in sent for x in [text, f"You said: {text}"][: 1 + ok]]
        stored = server.transcript(thread, KEY)
        found["lost"] += len(set(expected) - set(stored))
        found["duplicated"] += len(stored) - len(set(stored))
        found["threads out of order"] += [text for text in stored if text in expected] != expected
        found["replies stored but not streamed"] += len(set(stored) - set(expected))
        items = server.get(f"/{thread}/memory", KEY).json()["items"]
        texts = [*stored, *(item["text"] for item in items if "Conversation" in item["text"])]
        found["foreign"] += sum(f"Conversation {number} " not in text for text in texts)
        found["summaries"] += len(server.get(f"/{thread}/audit", KEY).json())
    return dict(found)


def measure(conversations: int, turns: int, flaky: bool) -> dict[str, Any]:
    """With a `flaky` model the two graphs fail unequally often, so compare speeds without it."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = {
            **stack.enter_context(endpoint.serving()),
            "LONGTHREAD_MODEL": "openai:flaky" if flaky else "openai:echo",
            "LONGTHREAD_API_KEYS": f"load:{KEY}",
            "LONGTHREAD_RUNS_PER_MINUTE": "1000000",
            "DATABASE_URL": stack.enter_context(services.postgres()).database(),
            "REDIS_URL": stack.enter_context(services.Redis(folder)).url,
            "LOG_LEVEL": "WARNING",
        }
        bare = {"bare": f"{Path(__file__).with_name('bare.py')}:graph"}
        servers = [stack.enter_context(services.aegra(folder / n, env, bare)) for n in "ab"]
        results = {}
        for graph in ("chatbot", "bare"):
            asyncio.run(_drive(servers, graph, 4, 2))
            done, seconds = asyncio.run(_drive(servers, graph, conversations, turns))
            waits = [wait for _, _, some, _ in done for wait in some]
            results[graph] = {
                "turns": len(waits),
                "failed replies": sum(not ok for _, sent, _, _ in done for _, ok in sent),
                "client errors": sum(errors for *_, errors in done),
                "turns a second": round(len(waits) / seconds, 1),
                "p99, s": round(float(np.percentile(waits, 99)), 1),
                **(_check(servers[0], done) if graph == "chatbot" else {}),
            }
        return results
