"""The same tests on SQLite and on PostgreSQL."""

import asyncio
import multiprocessing
import os
import random
import re
import sqlite3
import time
from contextlib import closing

import pytest

from longthread import Record, builder
from longthread.archive import indexes, threads
from longthread.archive.chapters import Archive
from longthread.errors import SetupError
from longthread.runtime import locks
from longthread.storage import database as databases
from longthread.storage import sqlite
from longthread.storage.locks import lock_for
from tests.scripted import Scripted


class Thread:
    def __init__(self, saver, name, user=None, **context):
        self.graph = builder.compile(checkpointer=saver, store=saver.store)
        self.name, self.model = name, Scripted(reply=lambda prompt: f"Re: {prompt[-1].text}")
        self.context = {"model": self.model, "summarize_after_turns": 2, **context}
        identity = {"langgraph_auth_user": threads.LocalUser(user)} if user else {}
        self.config = {"configurable": {"thread_id": name, **identity}}

    async def say(self, *texts, **config):
        for text in texts:
            given = {"messages": text}
            state = await self.graph.ainvoke(given, self.config | config, context=self.context)
        return state

    async def read(self):
        def everything():
            record = Record.of(self.graph, self.name)
            pages = range(0, record.transcript(limit=1)["total"], 1000)
            entries = [entry for n in pages for entry in record.transcript(n, 1000)["messages"]]
            return [entry["text"] for entry in entries], record.audit()

        return await asyncio.to_thread(everything)

    async def checkpoints(self):
        return len([state async for state in self.graph.aget_state_history(self.config)])


async def test_any_text_comes_back_after_reopening(database):
    texts = ["Nul \0 inside.", "北京 😀", "'; DROP TABLE store; --", "Last."]
    async with databases.open_database() as saver:
        await Thread(saver, "a.b%*").say(*texts)
    indexes.forget("a.b%*")
    async with databases.open_database() as saver:
        thread = Thread(saver, "a.b%*")
        assert (await thread.read())[0][::2] == texts
        assert "北京 😀" in [line["text"] for line in (await thread.say("北京?"))["recalled"]]


async def test_two_writers_take_turns(database):
    async with databases.open_database() as one, databases.open_database() as other:
        writers = [Thread(saver, "shared") for saver in (one, other) * 3]
        for writer in writers:
            writer.model.summary_seconds = 0.1
        await asyncio.gather(*(writer.say(f"Line {n}") for n, writer in enumerate(writers)))
        assert sorted((await writers[0].read())[0][::2]) == [f"Line {n}" for n in range(6)]


async def test_a_thread_that_another_process_holds_is_waited_for(database, monkeypatch):
    monkeypatch.setattr(locks.limits, "THREAD_WAIT_SECONDS", 0.3)
    async with databases.open_database() as one, databases.open_database() as other:
        held = lock_for(other, "busy")
        assert await asyncio.to_thread(held.try_acquire)
        with pytest.raises(ValueError, match="Another run still holds this thread"):
            await Thread(one, "busy").say("Hello.")
        await asyncio.to_thread(held.release)
        assert len((await Thread(one, "busy").say("Hello."))["messages"]) == 2


async def test_a_caller_can_edit_from_inside_its_own_stream(database):
    async with databases.open_database() as saver:
        thread = Thread(saver, "nested")
        await thread.say("One.")
        options = {"context": thread.context, "interrupt_before": ["summarize"]}
        async for update in thread.graph.astream({"messages": "Two."}, thread.config, **options):
            if "__interrupt__" in update:
                await thread.graph.aupdate_state(thread.config, {"summary": "Typed."})
        assert (await thread.graph.aget_state(thread.config)).values["summary"] == "Typed."


async def test_deleting_a_thread_leaves_nothing_of_it(database, home):
    async with databases.open_database() as saver:
        gone, kept = Thread(saver, "gone", "ann"), Thread(saver, "gone-not", "ann")
        await gone.say(*["Xylophone secret."] * 5)
        await kept.say("One.", "Two.")
        await saver.adelete_thread("gone")
        assert await gone.checkpoints() == 0
        assert "Xylophone" not in str(await saver.store.asearch(("longthread",), limit=1000))
        assert ("gone", "") not in indexes._cache
        assert len((await kept.read())[0]) == 4
        for file in home.glob("*.sqlite*"):
            assert b"Xylophone" not in file.read_bytes()


@pytest.mark.parametrize("large", [False, True])
async def test_no_copy_stays_where_sqlite_moved_a_row_from(home, monkeypatch, large):
    if large:
        monkeypatch.setattr(sqlite, "_PAGES_REWRITTEN_AT_ONCE", 0)
    dice = random.Random(0)
    async with databases.open_database() as saver:
        for _ in range(3000):
            name = f"t{dice.randrange(40):02d}"
            text = {"text": f"Said-{name} " * dice.randrange(1, 300)}
            Archive(saver.store, name).write("notes", str(dice.randrange(10)), text)
        for n in range(30):
            await saver.adelete_thread(f"t{n:02d}")
    found = set(re.findall(rb"Said-t(\d\d)", (home / "store.sqlite").read_bytes()))
    assert sorted(map(int, found)) == list(range(30, 40))


async def test_pruning_keeps_the_transcript_and_the_audit_trail(database):
    async with databases.open_database() as saver:
        thread = Thread(saver, "old")
        await thread.say(*"abcde")
        before = await thread.read()
        await saver.aprune(["old"])
        assert await thread.checkpoints() == 1
        assert await thread.read() == before
        assert (await thread.say("f"))["trigger"] == "turns"


async def test_a_run_can_be_rolled_back(database):
    async with databases.open_database() as saver:
        thread = Thread(saver, "undo")
        await thread.say("Kept.")
        await thread.say("Undone.", metadata={"run_id": "second"})
        await saver.adelete_for_runs(["second"])
        assert (await thread.read())[0] == ["Kept.", "Re: Kept."]


async def test_the_nearest_earlier_ticket_is_recalled(database):
    async with databases.open_database() as saver:
        subjects = ["My boiler is a Vaillant.", "I fly to Rome.", "Tax is due.", "Pasta.", "A cat."]
        for n, subject in enumerate(subjects):
            await Thread(saver, f"ticket{n}", "ann").say(subject, "Thanks.")
        new = Thread(saver, "new", "ann", recall_across_threads=True)
        await new.say("Which heating system do I have?")
        assert "Vaillant" in new.model.last_prompt


def talk_until_killed(environment, round, pipe):
    os.environ.update(environment)

    async def talk():
        async with databases.open_database() as saver:
            thread = Thread(saver, "killed")
            for n in range(10_000):
                text = f"Round {round} line {n}"
                given = {"messages": text}
                async for state in thread.graph.astream(
                    given, thread.config, context=thread.context, stream_mode="values"
                ):
                    if state.get("messages") and state["messages"][-1].text == f"Re: {text}":
                        pipe.send(text)

    asyncio.run(talk())


@pytest.mark.timeout(3600)
async def test_kill_9_loses_and_duplicates_no_answered_message(database, request):
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__, "longthread.graph", "longthread.storage.postgres"])
    environment = {**os.environ, "LONGTHREAD_EMBEDDINGS": "none"}
    environment.setdefault("DATABASE_URL", "")
    dice, delivered = random.Random(0), {}
    for round in range(request.config.getoption("--kills")):
        ours, theirs = processes.Pipe(duplex=False)
        child = processes.Process(target=talk_until_killed, args=[environment, round, theirs])
        child.start()
        theirs.close()
        assert ours.poll(60), "the thread did not carry on"
        delivered[ours.recv()] = True
        time.sleep(dice.uniform(0, 0.15))
        child.kill()
        child.join()
        with pytest.raises(EOFError):
            while True:
                delivered[ours.recv()] = True
    async with databases.open_database() as saver:
        texts = (await Thread(saver, "killed").read())[0]
    assert len(texts) == len(set(texts))
    answered = [text for text in texts if text.removeprefix("Re: ") in delivered]
    assert answered == [line for text in delivered for line in (text, f"Re: {text}")]


async def test_a_file_from_a_newer_release_is_refused(home):
    home.mkdir()
    with closing(sqlite3.connect(home / "checkpoints.sqlite")) as connection:
        connection.execute("PRAGMA user_version=2")
    with pytest.raises(SetupError, match="newer Longthread"):
        async with databases.open_database():
            pass


async def test_a_deployed_server_never_opens_sqlite(home):
    with pytest.raises(SetupError, match=r"langgraph\.deploy\.json"):
        async with databases.checkpointer():
            pass
    assert not home.exists()
