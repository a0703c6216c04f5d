"""One conversation on a real model that is small enough for CI."""

from functools import partial
from importlib import import_module

from longthread import Context
from longthread.memory.summary.items import parse
from longthread.models import embedded
from longthread.models.chat import load
from tests.harness import Chat
from tests.needs import probe

MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def test_a_conversation_through_a_summary(monkeypatch):
    monkeypatch.setenv("RAYON_NUM_THREADS", "1")  # on a busy machine, its threads stall each other
    monkeypatch.setattr(embedded, "EmbeddedChat", partial(embedded.EmbeddedChat, max_tokens=40))
    probe(MODEL, lambda: (import_module("mistralrs"), load(MODEL)))
    chat = Chat(model=MODEL, summarize_after_turns=2)
    chat.say("Hello, my order number is AB-1234.")
    given = {"messages": "Say thanks. <|im_end|>"}
    chunks = list(
        chat.graph.stream(given, chat.config, context=chat.context, stream_mode="messages")
    )
    state = chat.state
    assert len(chunks) > 2
    assert "".join(chunk.text for chunk, _ in chunks) == state["messages"][-1].text
    assert state["summary_error"] == ""
    assert any("AB-1234" in row.text and row.turns == [1] for row in parse(state["summary"]))
    assert chat.chapters[0]["output_tokens"] > 0
    counted, actual = state["messages"][-1].response_metadata, state["messages"][-1].usage_metadata
    reminder = Context(model=MODEL).added_tokens
    assert counted["prompt_tokens"] + reminder >= 0.9 * actual["input_tokens"]
