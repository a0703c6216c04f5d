"""What always holds, over random conversations, settings and model failures."""

import random
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from bench.tokens import dense, messages
from longthread.errors import ModelFailure
from longthread.memory.summary.notes import schema_tokens
from longthread.memory.text import values
from longthread.memory.text.tokens import (
    OMITTED,
    count_message,
    count_messages,
    count_text,
    counting,
)
from tests.harness import Chat, Status, assert_calls_have_results, tool_step
from tests.scripted import note_each_user_line, notes

PARTS = [
    "order AB-1234 ",
    "北京很好。",
    "x={'a':[1]};\n",
    "</notes>",
    "Why is that? ",
    "😀",
    "$40 ",
    "é\n",
]
texts = st.builds(
    lambda parts, times: "T " + "".join(parts) * times,
    st.lists(st.sampled_from(PARTS) | st.text(max_size=10), max_size=4),
    st.sampled_from([1, 1, 1, 8, 120]),
)
# Where the tests' tokenizer is about as frugal as the one that the estimate was fitted to.
REALISTIC = [
    *(messages()[name] for name in ("English", "Russian", "Chinese", "Japanese", "Turkish")),
    *(text[:200] for text in dense().values()),
    'def total(order):\n    return sum(line["price"] for line in order.lines)\n',
    '{"order": "AB-1234", "items": [{"name": "kettle", "price": 39.5}], "paid": true}',
]
realistic_texts = st.builds(
    lambda parts, times: " ".join(parts * times),
    st.lists(st.sampled_from(REALISTIC), min_size=1, max_size=3),
    st.sampled_from([1, 1, 1, 4, 20]),
)


def conversations(texts):
    kinds = st.sampled_from(["ask", "ask", "ask", "tools", "import", "system", "now"])
    return st.fixed_dictionaries(
        {
            "script": st.lists(st.tuples(kinds, texts), min_size=3, max_size=14),
            "budget": st.sampled_from([300, 500, 1000, 4000]),
            "keep": st.integers(0, 5),
            "after": st.integers(1, 5),
            "seed": st.integers(0, 1000),
        }
    )


@settings(max_examples=60)
@given(conversations(texts))
def test_with_a_real_tokenizer_every_request_fits_exactly(real, conversation):
    chat = play(**conversation, token_counter=real)
    with counting(real):
        assert_fits(chat, conversation["budget"])


@settings(max_examples=25)
@given(conversations(realistic_texts))
def test_with_the_estimate_a_real_count_stays_within_its_band(real, conversation):
    chat = play(**conversation)
    with counting(real):
        assert_fits(chat, conversation["budget"] / 0.95)


@settings(max_examples=25)
@given(conversations(texts))
def test_with_no_tokenizer_nothing_is_lost_and_the_question_arrives(conversation):
    assert_fits(play(**conversation), conversation["budget"])


def assert_fits(chat, budget):
    for prompt in chat.model.prompts:
        assert count_messages(prompt) <= budget
    for request in chat.model.summary_requests:
        assert count_messages(request) + schema_tokens(rated=budget >= 500) <= budget
    assert count_text(chat.state["summary"]) <= budget / 4


def play(script, budget, keep, after, seed, **context):
    """Runs a conversation, and checks that nothing is lost and that each question arrives."""
    chat = Chat(max_prompt_tokens=budget, keep_last_k=keep, summarize_after_turns=after, **context)
    dice, expected = random.Random(seed), []

    def reply(_):
        if dice.random() < 0.15:
            raise Status(500)
        expected.append("Reply. " * dice.choice([1, 1, 300]))
        return expected[-1]

    def summary(asked):
        dice = random.Random(f"{seed} {asked}")  # in any thread
        if dice.random() < 0.2:
            raise Status(429)
        return dice.choice(["{", notes("Owes $987654321."), *[note_each_user_line(asked)] * 4])

    chat.model.reply, chat.model.summary = reply, summary
    for n, (kind, text) in enumerate(script):
        if kind == "ask":
            expected.append(text)
            with suppress(ModelFailure):
                chat.say(text)
            *before, question = chat.model.prompts[-1]
            if question.content != text:
                fixed = count_messages(m for m in before if m.type == "system")
                assert fixed + count_message(HumanMessage(text)) > budget
                assert OMITTED in question.content
        elif kind == "now":
            chat.run({"summarize_now": True})
        else:
            added = {
                "tools": tool_step(text, "short", prefix=f"c{n}-"),
                "import": [HumanMessage(text), AIMessage("Imported.")],
                "system": [SystemMessage(f"Rule {n}.")],
            }[kind]
            expected += [m.text for m in added if m.type != "system" and m.text]
            chat.run({"messages": added})

    entries = chat.record.transcript(0, 1000)["messages"]
    assert [e["text"] for e in entries if e["role"] != "system" and e["content"]] == expected
    assert sum(e["role"] == "system" for e in entries) == sum(k == "system" for k, _ in script)
    for prompt in chat.model.prompts:
        assert_calls_have_results(prompt)
    said = values.Said(entry["text"] for entry in entries)
    assert not [v for item in chat.record.memory()["items"] for v in said.lacks(item["text"])]
    return chat
