"""A summary is drafted beside the reply, is paid for once, and gets around a refusal."""

import asyncio
import threading

import pytest
from langchain.agents import create_agent
from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from longthread import LongthreadMiddleware
from longthread.archive import threads
from longthread.archive.chapters import Archive
from longthread.runtime import drafts
from longthread.runtime.drafting import BATCHES_AT_ONCE
from tests.harness import Chat, Status, fail
from tests.scripted import note_each_user_line, notes


@pytest.fixture(params=["graph", "middleware"])
def bot(request):
    chat = Chat()
    if request.param == "middleware":
        memory = [LongthreadMiddleware(triggers=chat.context["triggers"])]
        stores = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
        chat.graph = create_agent(chat.model, middleware=memory, **stores)
    return chat


def held(chat):
    """The summary model waits for the event that this returns."""
    release = threading.Event()
    chat.model.summary = lambda asked: release.wait(60) and note_each_user_line(asked)
    return release


def settle():
    for job in list(drafts._running.values()):
        job.result.result(60)


@pytest.mark.parametrize("sync", [True, False])
async def test_the_two_calls_are_under_way_at_once(bot, sync):
    bot.fill(3)
    both = threading.Barrier(2, timeout=20)
    bot.model.reply = lambda _: str(both.wait())
    bot.model.summary = lambda asked: (both.wait(), note_each_user_line(asked))[1]
    given = ({"messages": "Fourth."}, bot.config)
    state = bot.run(*given) if sync else await bot.graph.ainvoke(*given, context=bot.context)
    assert (len(state["messages"]), len(bot.model.summary_requests)) == (2, 1)
    assert Archive(bot.graph.store, bot.id).read_all("drafts") == {}


async def test_messages_that_overtake_a_summary_waste_no_call(bot):
    bot.fill(3)
    release = held(bot)
    for n in range(4):
        given = {"messages": f"Quick {n}"}
        run = asyncio.create_task(bot.graph.ainvoke(given, bot.config, context=bot.context))
        while len(bot.model.prompts) < 4 + n:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        run.cancel()
        await asyncio.wait([run])
    release.set()
    settle()
    assert "Filler number 0" in bot.say("Last.")["summary"]
    assert len(bot.model.summary_requests) == 1
    assert [text for text in bot.transcript if "Quick" in text] == [f"Quick {n}" for n in range(4)]


def test_a_draft_outlasts_a_failed_reply_and_fold_now_goes_on_from_it(chat):
    chat.fill(3)
    chat.model.reply = fail(Status(500))
    with pytest.raises(Exception, match="server error"):
        chat.say("Fourth.")
    settle()
    state = chat.fold(AIMessage("Late."), "Fifth.", AIMessage("Yes."))
    assert [r[-1].text.count("user: ") for r in chat.model.summary_requests] == [3, 1]
    assert (state["summary"].count("Said:"), len(state["messages"])) == (4, 2)


@pytest.mark.parametrize(
    "pause", [{"interrupt_before": ["summarize"]}, {"interrupt_after": ["respond"]}]
)
def test_with_an_interrupt_no_call_is_made_early(chat, pause):
    chat.say(*"abcd", **pause)
    settle()
    assert chat.model.summary_requests == []


def test_a_draft_is_not_used_once_the_summary_was_edited(chat):
    chat.fill(3)
    chat.model.reply = fail(Status(500))
    with pytest.raises(Exception, match="server error"):
        chat.say("Fourth.")
    settle()
    chat.edit("Typed meanwhile.")
    chat.run({"summarize_now": True, "import_only": True})
    assert "Typed meanwhile." in chat.model.summary_requests[-1][-1].text


def test_a_draft_that_ends_after_its_thread_was_deleted_is_not_stored(chat):
    chat.fill(3)
    release, chat.model.reply = held(chat), fail(Status(500))
    with pytest.raises(Exception, match="server error"):
        chat.say("Fourth.")
    threads.erase(Archive(chat.graph.store, chat.id))
    release.set()
    settle()
    assert "Filler" not in str(chat.graph.store.search(("longthread",), limit=100))


def test_an_import_drafts_several_batches_at_once_within_a_bound():
    chat, running, most = Chat(max_prompt_tokens=1000), [], []

    def summary(asked):
        running.append(asked)
        threading.Event().wait(0.05)
        most.append(len(running))
        running.remove(asked)
        return notes()

    chat.model.summary = summary
    state = chat.fold(*(f"Line {n} " + "of ordinary words " * 30 for n in range(100)))
    assert (1 < max(most) <= BATCHES_AT_ONCE, len(state["messages"])) == (True, 2)


def test_the_summary_model_gets_the_useful_part_of_a_long_reply():
    chat, padding = Chat(keep_last_k=0), "This is general advice of little weight. " * 200
    reply = f"{padding}Your boiler warranty runs for 37 months. {padding}"
    chat.fold("How long is my boiler warranty?", AIMessage(reply))
    [request] = chat.model.summary_requests
    assert "37 months" in request[-1].text
    assert len(request[-1].text) < 2000


@pytest.mark.parametrize("refusal", [fail(ModelRefusalError()), fail(Status(400)), lambda _: "No."])
def test_a_refused_message_is_archived_without_notes_and_the_rest_goes_on(bot, refusal):
    bot.model.summary = lambda asked: (refusal if "Taboo" in asked else note_each_user_line)(asked)
    state = bot.say("One.", "Taboo.", *(f"Line {n}" for n in range(20)))
    assert ("One." in state["summary"], "Taboo" in state["summary"]) == (True, False)
    assert len(state["messages"]) < 10
    assert "message in turn 2 was archived without notes" in str(bot.record.audit()[0]["repairs"])
    assert bot.transcript[2] == "Taboo."
    assert len(bot.model.summary_requests) < 16


@pytest.mark.parametrize("error", [Status(500), Status(400)])
def test_a_model_that_fails_on_everything_is_tried_less_and_less_and_trims_nothing(bot, error):
    bot.model.summary = fail(error)
    assert len(bot.fill(60)["messages"]) == 120
    assert len(bot.model.summary_requests) < 14
    bot.model.summary = note_each_user_line
    assert len(bot.fill(10)["messages"]) < 10


def test_every_calls_tokens_are_recorded_beside_the_whole_historys(bot):
    def using(text, sent):
        usage = {"input_tokens": sent, "output_tokens": 7, "total_tokens": sent + 7}
        return AIMessage(text, usage_metadata={**usage, "input_token_details": {"cache_read": 20}})

    bot.model.reply = lambda _: using("Understood.", 30)
    bot.model.summary = lambda _: using(notes(), 50)
    bot.run({"messages": [HumanMessage("Imported."), AIMessage("Too.")], "import_only": True})
    bot.fill(10)
    usage, entries = bot.record.memory()["usage"], bot.record.transcript()["messages"]
    assert usage["replies"] == {"calls": 10, "input": 300, "cached": 200, "output": 70}
    assert usage["summaries"] == {"calls": 2, "input": 100, "cached": 40, "output": 14}
    assert usage["whole_history"] > sum(e["history_tokens"] for e in entries if "usage" in e) > 0
    assert bot.record.audit()[0]["calls"] == [{"calls": 1, "input": 50, "cached": 20, "output": 7}]
