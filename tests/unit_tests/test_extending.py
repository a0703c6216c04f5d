"""Making the bot one's own: tools, schemas, retries, and searching memory."""

import threading
from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain_core.exceptions import ModelAuthenticationError, ModelRateLimitError
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, RetryPolicy, interrupt

from longthread import ChatState, Context, LongthreadMiddleware, create_graph, search_memory
from longthread.errors import InputError, ModelFailure
from longthread.memory.text.tokens import count_messages, count_tools
from longthread.models import chat as models
from tests.harness import Chat, Status, assert_calls_have_results, fail
from tests.scripted import notes


def own(builder, **context):
    chat = Chat(**context)
    chat.graph = builder.compile(checkpointer=InMemorySaver(), store=InMemoryStore())
    return chat


def calling(name, **args):
    def reply(prompt):
        call = {"name": name, "args": args, "id": f"call{id(prompt)}"}
        return prompt[-1].text if prompt[-1].type == "tool" else AIMessage("", tool_calls=[call])

    return reply


def read(page: int) -> str:
    """Read a page."""
    return f"Page {page}. " + "lorem ipsum " * 150


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize("keep", [0, 2])
async def test_a_long_tool_loop_is_one_turn_and_is_folded_on_the_way(sync, keep):
    chat = own(create_graph([read]), max_prompt_tokens=2000, keep_last_k=keep)

    def step(_):
        n = len(chat.model.prompts)
        call = {"name": "read", "args": {"page": n}, "id": str(n)}
        return AIMessage("", tool_calls=[call]) if n <= 20 else "Finished."

    chat.model.reply, given = step, ({"messages": "Read the whole book."}, chat.config)
    state = chat.run(*given) if sync else await chat.graph.ainvoke(*given, context=chat.context)
    for prompt in chat.model.prompts:
        assert_calls_have_results(prompt)
        assert count_messages(prompt) + count_tools([read]) <= 2000
        assert any("Read the whole book." in message.text for message in prompt[-12:])
    assert len(state["messages"]) < 10
    assert state["turn_count"] <= 1
    roles = [entry["role"] for entry in chat.record.transcript()["messages"]]
    assert roles == ["user", *["assistant", "tool"] * 20, "assistant"]


def test_an_approval_resumes_with_the_model_that_the_run_had(monkeypatch):
    def refund(amount: int) -> str:
        """Refund an order."""
        return "Refunded." if interrupt(f"Refund {amount}?") else "Declined."

    chat, loaded = own(create_graph([refund]), model="openai:chosen", user_profile="Gold"), []
    monkeypatch.setattr(models, "load", lambda name: loaded.append(name) or chat.model)
    chat.model.reply = calling("refund", amount=40)
    assert chat.say("Refund me.")["__interrupt__"][0].value == "Refund 40?"
    state = chat.graph.invoke(Command(resume=True), chat.config)
    assert (state["messages"][-1].text, state["turn_count"]) == ("Refunded.", 1)
    assert (set(loaded), "Gold" in chat.model.last_prompt) == ({"openai:chosen"}, True)


def test_calls_in_an_import_are_not_made():
    chat = own(create_graph([read]))
    call = AIMessage("", tool_calls=[{"name": "read", "args": {"page": 1}, "id": "1"}])
    assert len(chat.run({"messages": [HumanMessage("Read."), call]})["messages"]) == 2


def test_subclasses_of_the_state_and_the_context_last_through_a_summary(monkeypatch):
    class State(ChatState):
        plan: str

    class Settings(Context):
        shop: str = "Lamps"
        system_prompt: str = "Sell lamps."

    builder = create_graph(state_schema=State, context_schema=Settings)
    builder.add_node("tag", lambda state, runtime: {"plan": state["plan"] + runtime.context.shop})
    chat = own(builder.add_edge("commit", "tag"))
    monkeypatch.setattr(models, "load", lambda name: chat.model)
    for text in "abcd":
        state = chat.graph.invoke({"messages": text, "plan": "gold "}, chat.config)
    assert (state["plan"], len(state["messages"])) == ("gold Lamps", 2)
    assert chat.model.last_prompt.startswith("Sell lamps.")
    assert Settings.model_json_schema()["properties"]["system_prompt"]["default"] == "Sell lamps."
    with pytest.raises(InputError, match="must extend ChatState"):
        create_graph(state_schema=dict)


@pytest.mark.parametrize(
    ("error", "calls"),
    [(ModelRateLimitError(), 3), (Status(503), 3), (ModelAuthenticationError(), 1)],
)
def test_a_failure_keeps_its_type_and_the_default_policy_retries_what_may_pass(error, calls):
    policy = RetryPolicy(initial_interval=0, jitter=False)
    chat = own(create_graph().set_node_defaults(retry_policy=policy))
    chat.model.reply = fail(error)
    with pytest.raises(type(error)) as raised:
        chat.say("Hello.")
    assert isinstance(raised.value, ModelFailure)
    assert (len(chat.model.prompts), chat.transcript) == (calls, ["Hello."])


def test_a_runs_profile_reaches_an_agents_prompt_from_any_kind_of_context():
    @dataclass
    class Theirs:
        user_profile: str
        model: str = "not/ours"

    chat, memory = Chat(), [LongthreadMiddleware(user_profile="Default")]
    agent = create_agent(chat.model, middleware=memory, store=InMemoryStore())
    for context in ({"user_profile": "Gold"}, Context(user_profile="Gold"), Theirs("Gold")):
        agent.invoke({"messages": "Hi"}, context=context)
        assert "Gold" in chat.model.last_prompt


@pytest.mark.parametrize("where", ["graph", "middleware"])
@pytest.mark.parametrize(
    ("args", "found"),
    [
        ({"query": "boiler"}, {"Vaillant", "serviced", "Worcester"}),
        ({"query": "boiler", "speaker": "assistant"}, {"serviced"}),
        ({"query": "boiler", "speaker": "ann", "since": "2026-02-01"}, {"Worcester"}),
        ({"until": "2026-01-31"}, {"Vaillant", "serviced"}),
        ({"query": "boiler", "speaker": "nobody"}, set()),
    ],
)
def test_the_model_searches_memory_by_words_speaker_and_date(where, args, found):
    chat = own(create_graph([search_memory]))
    if where == "middleware":
        stores = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
        memory = [LongthreadMiddleware()]
        chat.graph = create_agent(chat.model, [search_memory], middleware=memory, **stores)
    chat.model.summary = lambda _: notes()
    ann = {"role": "user", "name": "Ann Lee"}
    chat.fold(
        {**ann, "content": "My boiler is a Vaillant.", "created_at": "2026-01-05"},
        AIMessage("Have the boiler serviced."),
        {**ann, "content": "The new boiler is a Worcester.", "created_at": "2026-03-05"},
        AIMessage("Good."),
    )
    chat.model.reply = calling("search_memory", **args)
    result = chat.say("Look it up.")["messages"][-1].text
    assert {word for word in ("Vaillant", "serviced", "Worcester") if word in result} == found


@pytest.mark.parametrize("where", ["graph", "middleware"])
async def test_no_step_waits_on_the_store_in_the_default_pool(where):
    """A PostgreSQL checkpointer needs that pool while it holds a connection."""

    class Watched(InMemoryStore):
        def batch(self, ops):
            users.add(threading.current_thread().name)
            return super().batch(ops)

    chat, users = Chat(), set()
    stores = {"checkpointer": InMemorySaver(), "store": Watched()}
    memory = [LongthreadMiddleware()]
    graph = create_graph([search_memory]).compile(**stores)
    if where == "middleware":
        graph = create_agent(chat.model, [search_memory], middleware=memory, **stores)
    chat.model.reply = calling("search_memory", query="lamp")
    for text in "abcdef":
        state = await graph.ainvoke({"messages": f"Lamp {text}"}, chat.config, context=chat.context)
    assert state["chapter"] and "Lamp a" in state["messages"][-1].text
    assert not [name for name in users if name.startswith("asyncio")]
