"""Erasing a text, on storage in memory. Databases and servers are in the integration tests."""

import json
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt

from longthread import ChatState, LongthreadMiddleware, builder, create_graph, forget
from longthread.archive import indexes, threads
from longthread.archive.chapters import Archive
from longthread.errors import InputError, NotFoundError
from longthread.runtime import drafts
from tests.harness import Chat
from tests.scripted import note, notes
from tests.unit_tests import test_hiding as hiding
from tests.unit_tests.test_across import Desk

TEXT = "my divorce from Zoë Quillfeather"
SAID = f"Order AB-1234 is late because of {TEXT}, sorry."
LEFT = SAID.replace(TEXT, "[erased]")
APPROVE = Command(resume={"decisions": [{"type": "approve"}]})


def stored(graph):
    """Every byte that the checkpointer and the store hold."""
    saver = getattr(graph.checkpointer, "own", graph.checkpointer)
    tables = [saver.blobs, saver.writes, [*saver.storage.values()], graph.store._data]
    return pickle.dumps([repr(table) for table in tables]).decode("latin-1").lower()


def around(held, *words):
    return [held[max(at - 150, 0) : at + 60] for word in words if (at := held.find(word)) >= 0]


def assert_gone(chat, *words):
    chat.say("What did I say about why the order is late?")
    held = stored(chat.graph) + chat.model.last_prompt.lower()
    assert not around(held, *words or ("divorce", "quillf"))


def echoing(**context):
    chat = Chat(**context)
    chat.model.reply = lambda prompt: f"You said: {prompt[-1].text[-200:].splitlines()[-1]}"
    return chat


def of_kind(kind):
    chat = echoing(summarize_after_turns=2, keep_transcript=kind == "transcript")
    storage = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
    memory = [LongthreadMiddleware(summarize_after_turns=2)]
    if kind in ("agent", "deep"):
        make = create_agent if kind == "agent" else create_deep_agent
        chat.graph, chat.context = make(chat.model, middleware=memory, **storage), None
    elif kind.startswith("inner"):
        inner = builder.compile(checkpointer=True if kind == "inner with state" else None)
        inner = create_agent(chat.model, middleware=memory) if kind == "inner agent" else inner
        parent = StateGraph(MessagesState).add_node("bot", inner).add_edge(START, "bot")
        chat.graph = parent.compile(**storage)
    return chat


@pytest.mark.parametrize("later", [0, 5])
@pytest.mark.parametrize(
    "kind", ["graph", "transcript", "agent", "deep", "inner", "inner with state", "inner agent"]
)
def test_the_text_goes_and_the_rest_goes_on(kind, later):
    chat = of_kind(kind)
    chat.say("Hello there.", SAID, *(f"Filler {n}." for n in range(later)))
    before, history = chat.transcript, [*chat.graph.get_state_history(chat.config)]
    found = forget(chat.graph, chat.id, TEXT.upper(), who="ann")
    assert chat.transcript == [text.replace(TEXT, "[erased]") for text in before]
    assert {"where": "user message", "turn": 2, "text": LEFT} in found["matches"]
    assert "divorce" not in str(found) + stored(chat.graph) and not found["unreached"]
    after = chat.graph.get_state_history(chat.config)
    assert [(s.config, s.next) for s in after] == [(s.config, s.next) for s in history]
    [entry] = Archive(chat.graph.store, chat.id).read_all("erasures").values()
    assert (entry["who"], entry["turn"], entry["count"]) == ("ann", 2 + later, found["count"])
    chat.fill(3)
    assert_gone(chat)
    assert "AB-1234" in chat.model.last_prompt and len(chat.transcript) == len(before) + 8
    assert chat.record.cited("AB-1234")[0]["text"] == LEFT
    assert "(edited)" not in chat.record.memory()["summary"]


def test_a_dry_run_shows_each_match_once_and_changes_nothing(chat):
    chat.say(SAID)
    chat.fill(4)
    before = stored(chat.graph)
    assert forget(chat.graph, chat.id, TEXT, dry_run=True)["matches"] == [
        {"where": "user message", "turn": 1, "text": SAID},
        {"where": "note", "turn": 1, "text": f"Said: {SAID}"},
        {"where": "title", "turn": None, "text": SAID},
    ]
    assert forget(chat.graph, chat.id, "never said")["count"] == 0
    assert stored(chat.graph) == before
    with pytest.raises(NotFoundError):
        forget(chat.graph, "another", TEXT)


def test_notes_that_restate_it_go_and_keep_their_citations():
    chat = Chat(keep_last_k=0)
    drafted = ["Is divorcing Zoë", "Order AB-1234 is late", "Marriage has broken down"]
    chat.model.summary = lambda _: notes(*drafted, drafted[0], note("Prefers tea", "standing"))
    chat.fold(("user", SAID), ("ai", "I am sad to hear of the divorce, and of Zoë."))
    chat.model.summary = lambda _: notes("Zoë in billing has the parcel")
    chat.fold(("user", "Zoë in billing has the parcel."), ("ai", "Noted."))
    assert "divorcing" in chat.state["summary"]
    found = forget(chat.graph, chat.id, TEXT)
    assert found["unreached"] == ["Similar words stay in these turns: 1."]
    for line in [
        "[erased] [t1]",
        "Order AB-1234 is late [t1]",
        "Zoë in billing has the parcel [t2]",
    ]:
        assert f"- {line}" in chat.state["summary"].splitlines()
    assert_gone(chat, "divorcing", "marriage", "quillf")


def test_what_was_cut_from_it_goes_too():
    secret = "Xanthippe left me in Ouagadougou. Reference QZ-99812 is the court case"
    chat = Chat(summarize_after_turns=2)
    chat.say(
        f"I must tell you of one more thing before we go on to the order: {secret}. " + "Hm. " * 200
    )
    chat.fill(3)
    chat.say("Who left me, and what is the court case?")
    assert "Xanthippe" in str(chat.state["recalled"]) and chat.chapters[0]["given"]
    forget(chat.graph, chat.id, secret)
    assert threads.listed(chat.graph.store, None)[0]["title"].endswith("the order: [erased]")
    assert_gone(chat, "xanth", "ouaga", "qz-99")


def test_a_copy_with_a_secret_masked_goes_too():
    chat, text = Chat(summarize_after_turns=2), "password is hunter2222 at Quillfeather Bank"
    chat.say(f"My card is 4111 1111 1111 1111 and my {text}.")
    chat.fill(3)
    assert "[secret] at Quillfeather" in str(chat.say("Which bank?")["recalled"])
    forget(chat.graph, chat.id, text)
    assert_gone(chat, "hunter", "quillf")


def test_tool_calls_results_and_blocks_stay_well_formed(chat):
    call = {"name": "find", "id": "call_1", "args": {"id": "Zoë\nQuillfeather", "pin": 447_112}}
    result = json.dumps({"Zoë Quillfeather": {"pin": 447_112, "type": "find"}})
    image = {"type": "image", "mime_type": "image/png", "base64": "AAAA+447112+AAAA"}
    chat.fold(
        HumanMessage(
            [{"type": "text", "text": "I am Zoë"}, "Quillfeather.", image], name="Zoë Quillfeather"
        ),
        AIMessage("", tool_calls=[call]),
        ToolMessage(
            result, tool_call_id="call_1", name="find", artifact={"type": "Zoë Quillfeather"}
        ),
        AIMessage("Done."),
    )
    for text in ("zoe quillfeather", "447112", "find", "call_1", "image/png", "human"):
        assert "not searched" in forget(chat.graph, chat.id, text)["unreached"][0]
    asked, called, answered, _ = chat.record.transcript()["messages"]
    assert asked["content"] == [{"type": "text", "text": "I am [erased]"}, "[erased].", image]
    assert called["text"] == 'find({"id": "[erased]", "pin": "[erased]"})'
    assert json.loads(answered["text"]) == {"[erased]": {"pin": "[erased]", "type": "[erased]"}}
    assert (answered["name"], answered["tool_call_id"], asked["name"]) == (
        "find",
        "call_1",
        "erased",
    )
    assert_gone(chat, "quillf")


@pytest.mark.parametrize(
    "text", ["Facts", "action items", "closed", "chapter", "turns", "scripted"]
)
def test_words_of_our_own_structure_are_safe_to_erase(chat, text):
    chat.model.summary = lambda _: notes("Likes tea", note("Send the tea", "task_done"))
    chat.say(f"I like tea, so send the tea. {text}")
    chat.fill(4)
    before = chat.state
    assert forget(chat.graph, chat.id, text)["count"]
    assert [chat.state[key] for key in ("summary", "chapter")] == [
        before["summary"],
        before["chapter"],
    ]
    assert chat.record.audit()[0]["trigger"] == "turns"
    assert chat.fill(4)["chapter"].startswith("000002")


@dataclass(frozen=True)
class Customer:
    id: str
    tags: tuple[str, ...]


class DeskState(ChatState, total=False):
    customer: Customer


def test_an_applications_state_a_pin_the_profile_and_metadata():
    chat = Chat(user_profile=f"Upset by {TEXT}")
    graph = create_graph(state_schema=DeskState)
    chat.graph = graph.compile(checkpointer=InMemorySaver(), store=InMemoryStore())
    given = {"messages": "Hello.", "customer": Customer(TEXT, ("vip", TEXT))}
    chat.run(given, {**chat.config, "metadata": {"topic": TEXT}})
    chat.edit(f"## Pinned\n- Never mention {TEXT}\n- Be brief")
    forget(chat.graph, chat.id, TEXT)
    assert chat.state["summary"] == "## Pinned\n- Never mention [erased]\n- Be brief"
    assert chat.state["customer"].id == "[erased]" and "divorce" not in stored(chat.graph)


def test_every_fork_is_erased_and_still_runs():
    chat = echoing(summarize_after_turns=2)
    chat.say("Hello there.")
    fork = chat.graph.get_state(chat.config).config
    chat.say(SAID, "More.", "And more.")
    abandoned = chat.graph.get_state(chat.config).config
    chat.say("Another way.", config=fork)
    assert forget(chat.graph, chat.id, TEXT)["count"] and "divorce" not in stored(chat.graph)
    chat.say("Back again.", config=abandoned)
    assert chat.transcript[2] == LEFT
    assert_gone(chat)


def test_a_waiting_review_can_still_be_approved():
    chat = Chat(review_summaries=True, summarize_after_turns=2)
    chat.model.summary = lambda _: notes("Is divorcing Zoë", "Order AB-1234 is late")
    assert "divorcing" in str(chat.say(SAID, "More.")["__interrupt__"])
    forget(chat.graph, chat.id, TEXT)
    assert "divorc" not in stored(chat.graph)
    assert chat.run(APPROVE)["summary"] == "## Facts\n- [erased] [t1]\n- Order AB-1234 is late [t1]"


def test_another_process_drops_its_cached_index(chat):
    chat.say(SAID)
    chat.fill(5)
    theirs = dict(indexes._cache)
    forget(chat.graph, chat.id, TEXT)
    indexes._cache.update(theirs)
    assert_gone(chat)


def test_a_draft_that_outlives_its_run_is_not_stored():
    chat, go = Chat(summarize_after_turns=2), threading.Event()
    chat.say(SAID)
    chat.model.summary = lambda _: go.wait() and notes(SAID)
    chat.model.reply = lambda _: 1 / 0
    with pytest.raises(Exception, match="division by zero"):
        chat.say("More.")
    [job] = [job for (thread, _), job in drafts._running.items() if thread == chat.id]
    theirs = dict(drafts._running)
    forget(chat.graph, chat.id, TEXT)
    drafts._running.update(theirs)  # as in another process
    go.set()
    assert "divorce" in str(job.result.result())
    assert "divorce" not in stored(chat.graph)


@pytest.mark.parametrize("kind", ["graph", "agent", "inner"])
def test_it_waits_for_a_run(kind):
    chat, replying, go = of_kind(kind), threading.Event(), threading.Event()
    chat.say(SAID)
    chat.model.reply = lambda _: replying.set() or (go.wait() and f"About {TEXT}.")
    with ThreadPoolExecutor() as pool:
        run = pool.submit(chat.say, "More.", durability="sync")
        replying.wait()
        erasure = pool.submit(forget, chat.graph, chat.id, TEXT)
        with pytest.raises(TimeoutError):
            erasure.result(0.3)
        go.set()
        assert run.result() and not erasure.result()["unreached"]
    assert chat.transcript[-1] == "About [erased]." and "divorce" not in stored(chat.graph)


def test_a_run_cannot_erase_its_own_thread(chat):
    def reply(_):
        with pytest.raises(InputError, match="Call forget after it"):
            forget(chat.graph, chat.id, TEXT)
        return "Refused."

    chat.model.reply = reply
    assert chat.say(SAID)["messages"][-1].text == "Refused."


@pytest.mark.parametrize("kind", ["graph", "agent"])
@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize(("later", "text"), [(0, TEXT), (0, SAID), (1, TEXT), (4, SAID)])
def test_a_client_that_resends_its_history_does_not_bring_it_back(kind, with_ids, later, text):
    chat, history = of_kind(kind), []

    def send(said):
        history.append({"role": "user", "content": said, "id": f"m{len(history)}"})
        sent = history if with_ids else [(m["role"], m["content"]) for m in history]
        reply = chat.run({"messages": sent})["messages"][-1]
        history.append({"role": "assistant", "content": reply.text, "id": reply.id})

    for said in [SAID, *(f"Filler {n}." for n in range(later))]:
        send(said)
    forget(chat.graph, chat.id, text)
    asked = len(chat.model.prompts), len(chat.model.summary_requests)
    for n in range(3):
        send(f"Why is the order late? ({n})")
    seen = chat.model.prompts[asked[0] :], chat.model.summary_requests[asked[1] :]
    assert not around(str([seen, chat.transcript, chat.graph.store._data]), "divorce")
    assert len(chat.transcript) == len(history)
    assert kind == "agent" or "divorce" not in stored(chat.graph)  # an agent stores its input first
    send(SAID)
    assert chat.transcript[-2] == SAID


@pytest.mark.parametrize("fold", [False, True])
@pytest.mark.parametrize("kind", ["graph", "agent"])
def test_the_users_other_threads_lose_what_they_recalled(kind, fold):
    desk, asked = Desk(kind), "Why was my order late?"
    first = desk.say("ann", f"{'So. ' * 12}{SAID}", "More.", fold=fold)
    assert TEXT in desk.asks("ann", asked) and desk.search("divorce")
    his = desk.say("bob", "My order AB-1234 is fine.")
    assert not forget(desk.graph, first, TEXT)["unreached"]
    assert not around(stored(desk.graph), "divor") and "divor" not in str(desk.search("divorce"))
    assert LEFT in desk.asks("ann", asked) and "divor" not in stored(desk.graph)
    again = desk.say("ann", "Order AB-1234 again.")
    [left] = forget(desk.graph, first, "AB-1234")["unreached"]
    assert left == f"Other threads have it in their own messages: {again}."
    assert {line["thread_id"] for line in desk.search("AB-1234") if "AB" in line["text"]} == {
        his,
        again,
    }


def test_a_standing_note_goes_from_the_thread_that_replaced_it():
    desk = Desk()
    first = desk.notes("ann", "Call me Madame Quillfeather.", "Is addressed as Quillfeather")
    desk.notes("ann", "Address me as Zo now.", "Is addressed as Zo", "Quillfeather")
    assert "'replaces': 'is addressed as quillfeather'" in stored(desk.graph).replace("\\", "")
    forget(desk.graph, first, "Madame Quillfeather")
    prompt = desk.asks("ann", "What am I called?")
    assert "Is addressed as Zo" in prompt and not around(stored(desk.graph) + prompt, "uillf")


def test_what_is_hidden_stays_hidden():
    chat = Chat()
    chat.model.summary, chat.model.reply = hiding.summary, hiding.reply
    chat.say(hiding.SAID, "My order number is FB-20417.", hiding.REQUEST)
    forget(chat.graph, chat.id, "I am going through a divorce")
    assert "going through" not in stored(chat.graph)
    assert "- Asked to forget: divorce [" in chat.state["summary"]
    assert "- Facts: [erased] [t1]" in chat.state["summary"]
    forget(chat.graph, chat.id, "divorce")
    chat.model.reply = lambda _: "Understood."
    chat.say("Who moved out in May?")
    assert "divorce" not in stored(chat.graph) and "Mark" not in chat.model.last_prompt


def test_an_applications_interrupt_and_an_id_that_has_to_stay():
    def ask(_):
        return {"messages": [("ai", interrupt({"user": "zoe@example.com"})["id"])]}

    graph = StateGraph(MessagesState).add_node("bot", builder.compile()).add_node("ask", ask)
    chat = Chat(user_id="zoe@example.com")
    graph.add_edge(START, "bot").add_edge("bot", "ask")
    chat.graph = graph.compile(InMemorySaver(), store=InMemoryStore())
    chat.say("Hello.")
    chat.run(
        Command(resume={"id": "zoe@example.com"}),
        {**chat.config, "metadata": {"user": "zoe@example.com"}},
    )
    chat.say("Again.")
    found = forget(chat.graph, chat.id, "zoe@example.com")
    assert found["unreached"] == ["The thread depends on it, so it stays, as: user."]
    assert "zoe@" not in str([*chat.graph.checkpointer.list(None)])
    assert chat.run(Command(resume={"id": "Done."}))["messages"][-1].text == "Done."


class Foreign(BaseCheckpointSaver):
    """Has nothing but the public interface."""

    def __init__(self):
        super().__init__()
        self.own = InMemorySaver()
        for name in ("get_tuple", "list", "put", "put_writes", "get_next_version"):
            setattr(self, name, getattr(self.own, name))


def test_on_another_checkpointer_it_says_what_stays(chat):
    chat.graph = builder.compile(checkpointer=Foreign(), store=InMemoryStore())
    chat.say(SAID)
    chat.fill(3)
    chat.say(SAID)
    [left] = forget(chat.graph, chat.id, TEXT)["unreached"]
    assert "past checkpoints" in left and chat.transcript.count(LEFT) == 2
    chat.say("Why is the order late?")
    assert "divorce" not in chat.model.last_prompt
