import json

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from longthread import Context, LongthreadMiddleware, Record
from longthread.errors import InputError
from longthread.memory.text.messages import text_of
from longthread.memory.text.tokens import count_json, count_messages
from tests.harness import assert_calls_have_results
from tests.scripted import Scripted


@pytest.fixture
def config(request):
    return {"configurable": {"thread_id": request.node.name}}


def agent_of(model, tools=(), **settings):
    memory = LongthreadMiddleware(**{"max_prompt_tokens": 2000, **settings})
    stores = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
    return create_agent(model, tools, system_prompt="Be exact.", middleware=[memory], **stores)


def record_of(agent, config):
    return Record.of(agent, config["configurable"]["thread_id"])


def assert_valid(model, tools):
    schemas = count_json([convert_to_openai_tool(each) for each in tools])
    for prompt in model.prompts:
        assert_calls_have_results(prompt)
        assert count_messages(prompt) + schemas <= 2000
    assert all(count_messages(request) <= 2000 for request in model.summary_requests)


@pytest.mark.parametrize("sync", [True, False])
async def test_it_folds_recalls_and_hands_over(sync, config):
    model = Scripted()
    agent = agent_of(model, keep_last_k=0)
    for text in ["My order is AB-1234.", *["More on gardening."] * 7, "What is my order?"]:
        given = {"messages": text}
        state = agent.invoke(given, config) if sync else await agent.ainvoke(given, config)
        assert state["messages"][-1].text == "Understood."
    assert len(state["messages"]) == 3
    assert model.prompts[-1][0].text.startswith("Be exact.")
    assert "AB-1234" in model.last_prompt.partition("Earlier lines")[2]
    record = record_of(agent, config)
    assert (record.transcript()["total"], len(record.audit())) == (18, 2)
    assert "AB-1234" in record.handoff(Context(model=model)).markdown()


def test_a_long_tool_loop_is_folded_within_the_turn(config):
    @tool
    def read(page: int) -> str:
        """Read a page."""
        return f"Page {page}. " + "lorem ipsum " * (2000 if page == 7 else 120)

    def step(_):
        n = len(model.prompts)
        thought = [{"type": "thinking", "thinking": f"Thought {n}", "signature": "s" * 300}]
        calls = [{"name": "read", "args": {"page": n}, "id": f"{n}{side}"} for side in "ab"]
        return AIMessage(thought, tool_calls=calls) if n <= 20 else "Finished."

    model = Scripted(reply=step)
    agent = agent_of(model, [read])
    state = agent.invoke({"messages": "Read the whole book."}, config)
    assert_valid(model, [read])
    for n, prompt in enumerate(model.prompts[1:], 1):
        assert any(message.content == "Read the whole book." for message in prompt)
        assert prompt[-3].content == [
            {"type": "thinking", "thinking": f"Thought {n}", "signature": "s" * 300}
        ]
    assert len(state["messages"]) < 10
    roles = [entry["role"] for entry in record_of(agent, config).transcript()["messages"]]
    assert roles == ["user", *["assistant", "tool", "tool"] * 20, "assistant"]


def test_tool_schemas_count_against_the_budget(config):
    wordy = StructuredTool.from_function(lambda: "", name="wordy", description="word " * 2000)
    with pytest.raises(InputError, match="tools leave"):
        agent_of(Scripted(), [wordy]).invoke({"messages": "Hi"}, config)


def test_review_does_not_call_a_model_again(config):
    model = Scripted()
    agent = agent_of(model, review_summaries=True, summarize_after_turns=2)
    agent.invoke({"messages": "One."}, config)
    assert agent.invoke({"messages": "Two."}, config)["__interrupt__"]
    state = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
    assert "One." in state["summary"]
    assert (len(model.prompts), len(model.summary_requests)) == (2, 1)


def test_the_airline_tickets_replay_within_budget(airline, config):
    for ticket in airline:
        said = ticket["messages"]
        said = said[: max(n for n, m in enumerate(said) if m.type == "ai" and not m.tool_calls) + 1]
        replies = iter([m.model_copy() for m in said if m.type == "ai"])
        results = iter([m.text for m in said if m.type == "tool"])
        tools = [
            StructuredTool(
                name=name,
                description=f"Runs {name}.",
                args_schema={"type": "object", "properties": {}},
                func=lambda results=results, **_: next(results),
            )
            for name in {call["name"] for m in said for call in getattr(m, "tool_calls", [])}
        ]
        model = Scripted(reply=lambda _, replies=replies: next(replies))
        agent = agent_of(model, tools)
        for message in said:
            if message.type == "human":
                agent.invoke({"messages": [message]}, config)
        assert_valid(model, tools)
        entries = record_of(agent, config).transcript()["messages"]
        assert json.dumps([e["text"] for e in entries]) == json.dumps([*map(text_of, said)])
