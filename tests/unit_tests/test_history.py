"""A message that a thread already holds is known again: from a client, or from a parent graph."""

import random

import pytest
from deepagents import create_deep_agent
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore

from longthread import LongthreadMiddleware, Record, builder
from longthread.errors import InputError
from tests.harness import Chat
from tests.scripted import Scripted

TURNS = ["turns"]


def stores():
    return {"checkpointer": InMemorySaver(), "store": InMemoryStore()}


def agent(model, checkpointer=None, store=None, **settings):
    memory = LongthreadMiddleware(triggers=TURNS, **settings)
    return create_agent(model, middleware=[memory], checkpointer=checkpointer, store=store)


@pytest.fixture(params=["graph", "middleware"])
def bot(request):
    def make(**settings):
        chat = Chat(triggers=TURNS, **settings)
        if request.param == "middleware":
            chat.graph, chat.context = agent(chat.model, **stores(), **settings), None
        return chat

    return make


def resend(chat, texts, ids="", window=0):
    """As a client that sends its whole history. `ids` names the roles whose ids it keeps."""
    history = []
    for n, text in enumerate(texts):
        history.append({"role": "user", "content": text})
        history[-1] |= {"id": f"u{n}"} if "user" in ids else {}
        rule = {"role": "system", "content": "Be kind."}
        reply = chat.run({"messages": [rule, *history[-window:]]})["messages"][-1]
        history.append({"role": "assistant", "content": reply.text})
        history[-1] |= {"id": reply.id} if "assistant" in ids else {}
    return [message["content"] for message in history]


def said(chat):
    return [text for text in chat.transcript if text != "Be kind."]


@pytest.mark.parametrize("ids", ["", "user", "assistant", "user assistant"])
def test_a_resent_history_is_stored_once_and_yes_twice_is_heard_twice(bot, ids):
    chat = bot()
    history = resend(chat, ["yes", "yes", "One.", "Two.", "yes", "yes", *"abcd"], ids)
    assert said(chat) == history
    assert len(chat.chapters) == 2


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["yes", "no", "Hm."]), min_size=2, max_size=12), st.integers(0, 3))
def test_any_history_or_its_latest_part_is_stored_once(texts, exchanges):
    chat, dice = Chat(triggers=TURNS), random.Random(0)
    chat.model.reply = lambda _: dice.choice(["OK.", "Sure."])
    history = resend(chat, texts, window=exchanges and 2 * exchanges + 1)
    assert said(chat) == history


def test_one_message_at_a_time_is_never_taken_for_a_repeat(bot):
    chat = bot()
    chat.say(*["yes"] * 10)
    assert chat.transcript == ["yes", "Understood."] * 10


def test_a_client_that_regenerates_asks_again_and_copies_nothing_else(bot):
    chat = bot()
    history = resend(chat, "abcdef")
    chat.run({"messages": [(("user", "ai")[n % 2], t) for n, t in enumerate(history[:-1])]})
    assert said(chat) == [*history, "f", "Understood."]


def test_resending_keeps_the_dates():
    chat = Chat()
    resend(chat, "abcdef", "user assistant")
    entries = chat.record.transcript()["messages"]
    assert all("created_at" in entry for entry in entries if entry["role"] != "system")


def test_keep_transcript_leaves_messages_whole_and_the_prompt_small(bot):
    kept, trimmed = bot(keep_transcript=True), bot()
    texts = [f"Line {n}" for n in range(20)]
    for chat in (kept, trimmed):
        chat.say(*texts)
    assert [message.text for message in kept.state["messages"]] == kept.transcript
    assert kept.transcript == trimmed.transcript
    assert (len(kept.transcript), len(kept.chapters)) == (40, 5)
    assert kept.model.last_prompt == trimmed.model.last_prompt


def test_an_edit_of_a_folded_message_is_refused(bot):
    chat = bot()
    chat.run({"messages": [HumanMessage("Ship to Leeds.", id="first")]})
    chat.fill(4)
    with pytest.raises(InputError, match="already folded"):
        chat.graph.update_state(chat.config, {"messages": [HumanMessage("To York.", id="first")]})
        chat.say("Hello.")
    chat.say("Carry on.")
    assert "To York." not in chat.transcript
    assert chat.transcript[-2:] == ["Carry on.", "Understood."]


@pytest.fixture(params=["graph", "middleware"])
def inside(request):
    def make(checkpointer, **settings):
        chat = Chat(triggers=TURNS, **settings)
        inner = (
            builder.compile(checkpointer=checkpointer)
            if request.param == "graph"
            else agent(chat.model, checkpointer, **settings)
        )
        parent = StateGraph(MessagesState).add_node("bot", inner).add_edge(START, "bot")
        chat.graph = parent.compile(**stores())
        return chat

    return make


@pytest.mark.parametrize("keep", [0, 2])
@pytest.mark.parametrize("checkpointer", [None, True])
def test_as_a_node_of_a_parent_it_works_as_it_does_alone(inside, checkpointer, keep):
    chat, alone = (
        inside(checkpointer, keep_last_k=keep),
        Chat(triggers=TURNS, keep_last_k=keep or 1),
    )
    texts = ["My order is AB-1234.", *(f"Line {n}" for n in range(20)), "Which order?"]
    for each in (chat, alone):
        each.say(*texts)
    assert [message.text for message in chat.state["messages"]] == alone.transcript
    assert len(chat.model.summary_requests) == len(alone.model.summary_requests) == 5
    assert [m.text for m in chat.model.prompts[-1][1:]] == [
        m.text for m in alone.model.prompts[-1][1:]
    ]
    assert chat.record.memory()["summary"] == alone.state["summary"]
    assert chat.transcript == alone.transcript


def test_a_fork_of_the_parent_or_an_edit_there_takes_effect(inside):
    chat = inside(None)
    chat.run({"messages": [HumanMessage("My cat is Miso.", id="cat")]})
    chat.fill(3)
    between = chat.graph.get_state(chat.config).config
    chat.say("My parrot is Kiwi.")
    chat.fill(4)
    chat.say("Name my parrot and my cat.", config=between)
    assert ("Miso" in chat.model.last_prompt, "Kiwi" in chat.model.last_prompt) == (True, False)
    chat.graph.update_state(chat.config, {"messages": [HumanMessage("My cat is Tofu.", id="cat")]})
    chat.say("Name my cat.")
    assert ("Tofu" in chat.model.last_prompt, "Miso" in chat.model.last_prompt) == (True, False)


def test_the_middleware_added_to_an_existing_thread():
    chat, own = Chat(), stores()
    chat.graph, chat.context = create_agent(chat.model, **own), None
    chat.say(*["yes"] * 6)
    chat.graph = agent(chat.model, **own)
    assert len(chat.fill(4)["messages"]) == 2
    assert len(chat.transcript) == 20


def test_each_deep_agent_has_its_own_memory():
    def step(prompt):
        asked = next(m.text for m in reversed(prompt) if m.type == "human")
        if asked.startswith("Study"):
            steps[asked] = n = steps.get(asked, 0) + 1
            call = {"name": "read", "args": {"page": n}, "id": f"{asked}{n}"}
            return AIMessage("", tool_calls=[call]) if n < 8 else f"Done: {asked}"
        if asked != "Delegate." or prompt[-1].type == "tool":
            return "Understood."
        tasks = [{"description": f"Study {x}", "subagent_type": "reader"} for x in "AB"]
        calls = [{"name": "task", "args": task, "id": task["description"]} for task in tasks]
        return AIMessage("", tool_calls=calls)

    def read(page: int) -> str:
        """Read a page."""
        return f"Subagent's page {page}. " + "lorem ipsum " * 900

    chat, steps = Chat(), {}
    chat.model = Scripted(reply=step)
    memory = {"triggers": ["turns", "tokens"], "max_prompt_tokens": 12_000}
    reader = {"name": "reader", "description": "Reads.", "system_prompt": "Read.", "tools": [read]}
    chat.graph = create_deep_agent(
        chat.model,
        middleware=[LongthreadMiddleware(**memory)],
        subagents=[{**reader, "middleware": [LongthreadMiddleware(**memory)]}],
        **stores(),
    )
    for text in ["Parent's secret.", "b", "c", "d", "Delegate.", "e"]:
        state = chat.graph.invoke({"messages": text}, chat.config)
    record = Record.of(chat.graph, chat.id)
    texts = [entry["text"] for entry in record.transcript()["messages"]]
    assert (len(texts), texts.count("Parent's secret.")) == (15, 1)
    assert "Subagent's" not in str([texts, state["summary"]])
    assert len(chat.model.summary_requests) > 2
    for prompt in chat.model.prompts:
        if prompt[0].text.startswith("Read."):
            text = "".join(message.text for message in prompt[1:])
            assert "Parent's" not in text
            assert ("Study A" in text) != ("Study B" in text)
