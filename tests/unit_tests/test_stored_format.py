"""What a release stored must open, whole, in every later one. Add a folder for each new format."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from longthread import Record, builder
from longthread.storage import sqlite
from tests.scripted import Scripted


@pytest.mark.parametrize("dumps", sorted(Path(__file__).with_name("stored").iterdir()))
def test_a_stored_thread_opens_and_carries_on(dumps, home):
    home.mkdir()
    for dump in dumps.iterdir():
        with closing(sqlite3.connect(home / f"{dump.stem}.sqlite")) as connection:
            connection.executescript(dump.read_text(encoding="utf-8"))
    with closing(sqlite.Saver(home)) as saver:
        graph = builder.compile(checkpointer=saver, store=saver.store)
        record = Record.of(graph, "stored")
        texts = [entry["text"] for entry in record.transcript()["messages"]]
        assert texts == ["My order is AB-1234.", "Understood.", "It is late.", "Understood."]
        assert record.audit()[0]["difference"] == ["+ Said: My order is AB-1234. [t1]"]
        config = {"configurable": {"thread_id": "stored"}}
        state = graph.invoke({"messages": "Which order?"}, config, context={"model": Scripted()})
        assert state["recalled"][0]["text"] == "My order is AB-1234."
