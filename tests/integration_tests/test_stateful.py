"""Two users do anything, in a seeded order, to a real server. A plain model says what must hold."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import httpx
import pytest

from longthread.storage.database import open_database
from tests import services
from tests.integration_tests.test_auth import ANN, BOB
from tests.integration_tests.test_erasure import KEYS
from tests.integration_tests.test_server import SOON, eventually

STRATEGIES = ("enqueue", "interrupt", "reject", "rollback")
MOVES = (
    "send send send overlap overlap overlap overlap edit pin fork copy prune delete reuse restart"
)


@dataclass
class Thread:
    id: str
    token: str
    said: list = field(default_factory=list)  # reported as stored
    maybe: set = field(default_factory=set)  # sent, but cancelled or rolled back
    pins: list = field(default_factory=list)
    ever: set = field(default_factory=set)  # in any branch
    forks: list = field(default_factory=list)
    pruned: list = field(default_factory=list)


class World:
    def __init__(self, server, dice):
        self.server, self.dice, self.count = server, dice, 0
        self.threads, self.deleted, self.strategies = [], [], []
        self.clients = {token: server.client(token) for token in (ANN, BOB)}

    def text(self, thread):
        self.count += 1
        thread.ever.add(text := f"Word{self.count:05d}x")
        return text

    def start(self, token, thread_id=None):
        made = self.clients[token].threads.create(thread_id=thread_id)
        self.threads.append(thread := Thread(made["thread_id"], token))
        self.send(thread)

    def run(self, thread, text, **options):
        """Whether the server reported the reply as stored."""
        client = self.clients[thread.token]
        options |= {"context": SOON, "stream_mode": "values", "input": {"messages": text}}
        stored = False
        with suppress(httpx.HTTPStatusError):
            for part in client.runs.stream(thread.id, "chatbot", **options):
                messages = part.data.get("messages", []) if part.event == "values" else []
                stored |= any(m["content"] == f"You said: {text}" for m in messages)
        return stored

    def send(self, thread, **options):
        text = self.text(thread)
        assert self.run(thread, text, **options)
        thread.said.append(text)
        state = self.clients[thread.token].threads.get_state(thread.id)
        thread.forks.append((state["checkpoint_id"], [*thread.said], [*thread.pins]))

    def overlap(self, thread):
        self.strategies = self.strategies or self.dice.sample(STRATEGIES, len(STRATEGIES))
        strategy, first, second = self.strategies.pop(), self.text(thread), self.text(thread)
        client, delay = self.clients[thread.token], self.dice.uniform(0, 0.6)
        runs = len(client.runs.list(thread.id, limit=1000))
        with ThreadPoolExecutor() as pool:
            earlier = pool.submit(self.run, thread, first)
            eventually(lambda: len(client.runs.list(thread.id, limit=1000)) > runs)
            with suppress(TimeoutError):
                earlier.result(delay)
            later = self.run(thread, second, multitask_strategy=strategy)
        if strategy in ("enqueue", "reject"):
            assert earlier.result()
        assert later or strategy == "reject"
        eventually(lambda: client.threads.get(thread.id)["status"] != "busy")
        kept = earlier.result() and strategy != "rollback"
        thread.said += [first] * kept + [second] * later
        thread.maybe |= set() if kept else {first}

    def edit(self, thread):
        summary = self.server.get(f"/{thread.id}/memory", thread.token).json()["summary"]
        edited = {"summary": f"{summary}\n## Notes\n- {self.text(thread)}", "replaces": summary}
        self.server.post(f"/{thread.id}/summary", thread.token, **edited).raise_for_status()

    def pin(self, thread):
        def one(text):
            self.server.post(f"/{thread.id}/pin", thread.token, text=text).raise_for_status()

        pins = [self.text(thread) for _ in range(3)]
        with ThreadPoolExecutor() as pool:
            list(pool.map(one, pins))
        thread.pins += pins

    def fork(self, thread):
        if thread.pruned:
            assert not self.run(thread, self.text(thread), checkpoint_id=thread.pruned.pop())
        if thread.forks:
            checkpoint, said, pins = self.dice.choice(thread.forks)
            thread.said, thread.pins = [*said], [*pins]
            self.send(thread, checkpoint_id=checkpoint)

    def copy(self, thread):
        made = self.clients[thread.token].threads.copy(thread.id)["thread_id"]
        parts = [*thread.said], {*thread.maybe}, [*thread.pins], {*thread.ever}
        self.threads.append(Thread(made, thread.token, *parts))

    def prune(self, thread):
        async def prune():
            async with open_database() as saver:
                await saver.aprune([thread.id])

        latest = self.clients[thread.token].threads.get_state(thread.id)["checkpoint_id"]
        asyncio.run(prune())
        thread.pruned = [fork[0] for fork in thread.forks if fork[0] != latest]
        thread.forks = []

    def delete(self, thread):
        self.clients[thread.token].threads.delete(thread.id)
        self.threads.remove(thread)
        self.deleted.append(thread)

    def reuse(self, thread):
        """The other user takes a deleted id."""
        self.delete(thread)
        self.start(BOB if thread.token == ANN else ANN, thread.id)

    def restart(self, thread):
        self.server.restart()

    def gone(self):
        held = set().union(*(thread.ever for thread in self.threads))
        return set().union(*(thread.ever for thread in self.deleted)) - held

    def check(self):
        for thread in self.threads:
            texts = self.server.transcript(thread.id, thread.token)
            assert len(texts) == len(set(texts))
            sure = [text for text in texts if text.removeprefix("You said: ") not in thread.maybe]
            assert sure == [line for text in thread.said for line in (text, f"You said: {text}")]
            summary = self.server.get(f"/{thread.id}/memory", thread.token).json()["summary"]
            assert all(pin in summary for pin in thread.pins)
            other = BOB if thread.token == ANN else ANN
            assert self.server.get(f"/{thread.id}/transcript", other).status_code == 404
            with pytest.raises(httpx.HTTPStatusError):
                self.clients[other].threads.get_state(thread.id)
        for token, client in self.clients.items():
            own = {thread.id for thread in self.threads if thread.token == token}
            records = client.threads.search(limit=1000)
            listed = self.server.get("", token, limit=1000).json()["threads"]
            assert {t["thread_id"] for t in records} == {t["thread_id"] for t in listed} == own
            assert not any(text in str(records) for text in self.gone())
        stored = self.server.stored()
        assert not [text for text in self.gone() if text in stored]
        assert all(thread.said[-1] in stored for thread in self.threads)

    def is_in_no_file(self):
        """The dev server writes its own files every ten seconds."""
        files = [*(self.server.folder / ".langgraph_api").glob("*.pckl"), self.server.log]
        content = b"".join(file.read_bytes() for file in files)
        return not any(text.encode() in content for text in self.gone())


@pytest.mark.timeout(7200)
def test_nothing_is_lost_or_leaked(database, tmp_path, model_env, request):
    seed, rounds = (request.config.getoption(name) for name in ("--seed", "--rounds"))
    dice = random.Random(f"{seed} {database}")
    with services.Server(tmp_path, {**model_env, **KEYS}) as server:
        world = World(server, dice)
        for round in range(rounds):
            for move in dice.sample(MOVES.split(), len(MOVES.split())):
                for token in sorted({ANN, BOB} - {thread.token for thread in world.threads}):
                    world.start(token)
                thread = dice.choice(world.threads)
                print(round, move, thread.id)
                getattr(world, move)(thread)
                world.check()
        eventually(world.is_in_no_file)
