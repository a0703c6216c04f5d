"""Writers take turns, on any checkpointer, and none starts from a checkpoint that is gone."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.memory import InMemoryStore

from longthread import create_graph
from longthread.cli.local import Local
from longthread.errors import InputError, NotFoundError
from longthread.runtime import edits, limits
from longthread.storage.database import open_database
from longthread.storage.locks import lock_for
from tests.integration_tests.test_storage import Thread

LINES = [f"Line {n}" for n in range(6)]


def with_store(saver):
    saver.store = InMemoryStore()
    return saver


def slow(saver, name="shared"):
    thread = Thread(saver, name)
    thread.model.reply_seconds = 0.05
    return thread


def invoke(thread, text):
    return thread.graph.invoke({"messages": text}, thread.config, context=thread.context)


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def stock_saver(request, tmp_path):
    with ExitStack() as stack:
        if request.param == "memory":
            saver = InMemorySaver()
        elif request.param == "sqlite":
            saver = stack.enter_context(SqliteSaver.from_conn_string(str(tmp_path / "db")))
        else:
            url = request.getfixturevalue("postgres").database()
            saver = stack.enter_context(PostgresSaver.from_conn_string(url))
            saver.setup()
        yield with_store(saver)


async def test_sync_runs_take_turns(stock_saver):
    thread = slow(stock_saver)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda text: invoke(thread, text), LINES))
    assert sorted((await thread.read())[0][::2]) == LINES


async def test_async_runs_take_turns_in_memory():
    thread, runs = slow(with_store(InMemorySaver())), []
    for text in LINES:
        runs.append(asyncio.create_task(thread.say(text)))
    await asyncio.gather(*runs)
    assert sorted((await thread.read())[0][::2]) == LINES


async def test_runs_of_both_kinds_and_pins_take_turns(database):
    async with open_database() as saver:
        thread, terminal = slow(saver), Local(saver, None)
        await thread.say("First.")
        await asyncio.gather(
            *(thread.say(text) for text in LINES[:3]),
            *(asyncio.to_thread(invoke, thread, text) for text in LINES[3:]),
            *(terminal.edit("shared", pin=f"Pin {n}.") for n in range(8)),
        )
        assert sorted((await thread.read())[0][2::2]) == LINES
        summary = (await thread.graph.aget_state(thread.config)).values["summary"]
        assert all(f"- Pin {n}." in summary for n in range(8))
        await terminal.edit("shared", summary="Mine.", replaces="An older summary.")
        merged = (await thread.graph.aget_state(thread.config)).values["summary"]
        assert sorted(merged.splitlines()) == sorted(["Mine.", *summary.splitlines()])


def test_a_sync_run_waits_for_another_process(postgres, monkeypatch):
    monkeypatch.setattr(limits, "THREAD_WAIT_SECONDS", 0.3)
    connect, url = PostgresSaver.from_conn_string, postgres.database()
    with connect(url) as one, connect(url) as other:
        one.setup()
        held = lock_for(other, "shared")
        assert held.try_acquire()
        with pytest.raises(InputError, match="Another run still holds"):
            invoke(slow(with_store(one)), "Hello.")
        held.release()
        assert len(invoke(slow(one), "Hello.")["messages"]) == 2


def test_a_sync_caller_and_a_node_can_edit_inside_their_own_run(chat, monkeypatch):
    monkeypatch.setattr(limits, "THREAD_WAIT_SECONDS", 5)
    chat.say("One.")
    stream = chat.graph.stream({"messages": "Two."}, chat.config, context=chat.context)
    for _ in stream:
        chat.edit("Typed.")
    assert chat.transcript[2] == "Two."

    edits, builder = [], create_graph()
    builder.add_node("mine", lambda _: edits.append(graph.update_state(chat.config, None)))
    graph = builder.add_edge("recall", "mine").compile(InMemorySaver(), store=InMemoryStore())
    graph.invoke({"messages": "One."}, chat.config, context=chat.context, durability="sync")
    assert len(edits) == 1


async def test_a_sync_call_that_would_stop_its_loop_is_refused():
    thread = Thread(with_store(InMemorySaver()), "shared")
    thread.model.reply_seconds = 60
    run = asyncio.create_task(thread.say("One."))
    while not await thread.checkpoints():
        await asyncio.sleep(0.01)
    with pytest.raises(InputError, match="event loop"):
        invoke(thread, "Two.")
    run.cancel()


async def test_a_pruned_checkpoint_and_an_unknown_strategy_are_refused(database):
    async with open_database() as saver:
        thread = Thread(saver, "old")
        await thread.say("One.")
        gone = (await thread.graph.aget_state(thread.config)).config
        await thread.say("Two.", "Three.")
        await saver.aprune(["old"])
        before = await thread.read()
        for write in (
            lambda: thread.say("Fork.", **gone),
            lambda: thread.graph.aupdate_state(gone, {"summary": "Fork."}),
            lambda: asyncio.to_thread(thread.graph.invoke, {"messages": "Fork."}, gone),
            lambda: asyncio.to_thread(thread.graph.update_state, gone, {"summary": "Fork."}),
        ):
            with pytest.raises(NotFoundError, match="pruned"):
                await write()
        with pytest.raises(InputError, match="keep_latest or delete"):
            await saver.aprune(["old"], strategy="keep-latest")
        assert await thread.read() == before


async def test_pruning_spares_a_thread_whose_messages_are_deltas(database):
    from deepagents import create_deep_agent

    from tests.scripted import Scripted

    async with open_database() as saver:
        agent = create_deep_agent(Scripted(), checkpointer=saver, store=saver.store)
        config = {"configurable": {"thread_id": "deltas"}}
        for text in LINES[:2]:
            await agent.ainvoke({"messages": [{"role": "user", "content": text}]}, config)
        await saver.aprune(["deltas"])
        assert len((await agent.aget_state(config)).values["messages"]) == 4


async def test_deleting_a_thread_stops_its_run(database):
    async with open_database() as saver:
        thread = Thread(saver, "busy")
        thread.model.reply_seconds = 3600
        run = asyncio.create_task(thread.say("Xylophone."))
        while not await thread.checkpoints():
            await asyncio.sleep(0.01)
        await saver.adelete_thread("busy")
        with pytest.raises(NotFoundError, match="was deleted"):
            await run
        assert await thread.checkpoints() == 0


@pytest.mark.parametrize("then", ["message", "pin"])
@pytest.mark.parametrize("shown", [["Two."], ["Two.", "Understood."]])
async def test_what_a_run_that_was_cut_short_has_shown_is_kept(chat, monkeypatch, shown, then):
    """As when a run is stopped after a step's writes are stored, and before its checkpoint is."""
    chat.say("One.")
    saver, expected = chat.graph.checkpointer, ["One.", "Understood.", *shown]
    put = saver.put

    def put_until_shown(config, checkpoint, *rest):
        if len(checkpoint["channel_values"]["messages"]) >= len(expected):
            raise OSError("cut")
        return put(config, checkpoint, *rest)

    with monkeypatch.context() as patched, pytest.raises(OSError, match="cut"):
        patched.setattr(saver, "put", put_until_shown)
        chat.say("Two.")
    assert chat.transcript == expected
    if then == "pin":
        await edits.apply(chat.graph, chat.config, {"pin": "Be brief."})
    chat.say("Three.")
    assert chat.transcript == [*expected, "Three.", "Understood."]
