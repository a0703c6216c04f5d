"""What a release stored must open, whole, in every later one. Add a folder for each new format."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langgraph.types import Command

from longthread import LongthreadMiddleware, Record, builder
from longthread.cli.local import Local
from longthread.storage import sqlite
from tests.scripted import Scripted


def restore(name, home):
    home.mkdir()
    for dump in (Path(__file__).with_name("stored") / name).iterdir():
        with closing(sqlite3.connect(home / f"{dump.stem}.sqlite")) as connection:
            connection.executescript(dump.read_text(encoding="utf-8"))


def test_a_stored_thread_opens_and_carries_on(home):
    restore("format-1", home)
    with closing(sqlite.Saver(home)) as saver:
        graph = builder.compile(checkpointer=saver, store=saver.store)
        record = Record.of(graph, "stored")
        texts = [entry["text"] for entry in record.transcript()["messages"]]
        assert texts == ["My order is AB-1234.", "Understood.", "It is late.", "Understood."]
        assert record.audit()[0]["difference"] == ["+ Said: My order is AB-1234. [t1]"]
        config = {"configurable": {"thread_id": "stored"}}
        state = graph.invoke({"messages": "Which order?"}, config, context={"model": Scripted()})
        assert state["recalled"][0]["text"] == "My order is AB-1234."
        # Its index was saved for another ranking, and is built again.
        [index] = saver.store.search(("longthread", "thread", "stored", "index"))
        assert index.value["rules"] > 1


async def test_a_stored_thread_is_searchable_folded_or_not(home):
    restore("format-1", home)
    with closing(sqlite.Saver(home)) as saver:
        terminal = Local(saver, None)
        before = await terminal.threads(10)
        for words, turn in ("AB-1234", 1), ("late", 2):
            best, *_ = await terminal.search(words, "", 5)
            assert (best["thread_id"], best["turn"]) == ("stored", turn)
        assert await terminal.threads(10) == before


@pytest.mark.parametrize("thread", ["summarize", "review", "agent"])
def test_a_thread_that_was_left_paused_resumes(thread, home):
    restore("format-1-paused", home)
    with closing(sqlite.Saver(home)) as saver:
        stores, model = {"checkpointer": saver, "store": saver.store}, Scripted()
        graph = builder.compile(**stores)
        if thread == "agent":
            graph = create_agent(model, middleware=[LongthreadMiddleware()], **stores)
        approval = Command(resume={"decisions": [{"type": "approve"}]})
        given = None if thread == "summarize" else approval
        state = graph.invoke(
            given, {"configurable": {"thread_id": thread}}, context={"model": model}
        )
        assert state["summary"] == "## Facts\n- Said: My order is AB-1234. [t1]"
        assert (len(state["messages"]), Record.of(graph, thread).transcript()["total"]) == (2, 4)
