"""Requests and answers, on scripted models. `contract_tests` has the real clients."""

import base64
import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import (
    AIMessage,
    FunctionMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from langgraph.graph import END
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from longthread import builder
from longthread.context import EMBEDDED_MODEL
from longthread.errors import InputError, ModelFailure, SetupError
from longthread.memory import wellformed
from longthread.memory.prompt import plan
from longthread.memory.summary import notes as schemas
from longthread.memory.text.attachments import PAGE_TOKENS
from longthread.memory.text.messages import Line
from longthread.memory.text.tokens import OMITTED, count_message, count_messages
from longthread.middleware import LongthreadMiddleware
from longthread.models import chat as models
from longthread.models import embedded, embeddings, preparing, structured
from longthread.models.request import prepare
from tests.harness import Chat, Status, assert_calls_have_results, tool_step
from tests.scripted import Scripted, notes
from tests.uploads import PNG, pdf

IMAGE = {"type": "image", "base64": PNG, "mime_type": "image/png"}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "s"}


def asking(text, *blocks):
    return [{"type": "text", "text": text}, *blocks]


texts = st.sampled_from(["", " ", "Yes.", "word " * 60, "word " * 900])
calls = [{"name": "f", "args": {}, "id": "c"}]
units = st.one_of(
    texts.map(lambda text: [HumanMessage(text, name="Mary Ann")]),
    texts.map(lambda text: [HumanMessage(asking(text, IMAGE))]),
    texts.map(lambda text: [AIMessage([THOUGHT, *asking(text)])]),
    texts.map(lambda text: [SystemMessage(text[:200])]),
    texts.map(lambda text: [AIMessage(text, tool_calls=calls)]),
    texts.map(lambda text: [ToolMessage(text, tool_call_id="lost")]),
    texts.map(lambda text: [FunctionMessage(text, name="f")]),
    texts.map(lambda text: tool_step(text, text)),
)


@given(
    st.lists(units, max_size=8),
    st.lists(texts.map(tool_step), max_size=3),
    st.sampled_from(["", "## Facts\n- A fact. [t1]"]),
    st.integers(0, 30),
    st.integers(300, 2500),
)
def test_every_request_alternates_and_fits(past, steps, summary, recalled, budget):
    messages = [m for unit in [*past, [HumanMessage("The question.")], *steps] for m in unit]
    lines = [Line(f"old{n}", n, "user", "user", "", "An old line.") for n in range(recalled)]
    parts, sizes = plan([SystemMessage("Help.")], summary, messages, budget).build(lines)
    assert sum(sizes.values()) == count_messages(parts.messages)
    for each in parts, parts.keeping(wellformed.answered(parts.recent)), parts.keeping([]):
        request = prepare(Scripted(), each).messages
        assert count_messages(request) <= budget
        assert "The question." in [message.content for message in request]
        assert_calls_have_results(request)
        follows = {"system": "human", "human": "ai", "ai": "human tool", "tool": "ai tool"}
        assert all(b.type in follows[a.type] for a, b in pairwise(request))
        assert request[-1].type != "ai"
        assert all(m.content or m.type == "tool" or m.tool_calls for m in request)
        assert "signature" not in str(request)


def test_an_unknown_model_gets_the_active_steps_reasoning_back():
    call, result = tool_step("Found.")
    call.content = [THOUGHT]
    parts, _ = plan(
        [SystemMessage("Help.")], "", [HumanMessage("Look."), call, result], 900
    ).build()
    assert prepare(Scripted(), parts).messages[-2].content == [THOUGHT]


def test_a_system_prompt_of_blocks_stays_blocks():
    model, own = (
        Scripted(),
        {"type": "text", "text": "Own.", "cache_control": {"type": "ephemeral"}},
    )
    agent = create_agent(
        model,
        system_prompt=SystemMessage([own, "Bare."]),
        middleware=[LongthreadMiddleware()],
        store=InMemoryStore(),
    )
    agent.invoke({"messages": [("system", "Be kind."), ("user", "Hi")]})
    first, bare, _, last = model.prompts[-1][0].content
    assert [first, bare, last] == [own, *asking("Bare."), *asking("Be kind.")]


class TestAttachments:
    def test_too_many_images_are_refused_in_words(self, chat):
        with pytest.raises(InputError, match=r"about 4,4\d\d tokens.*max_prompt_tokens"):
            chat.say(asking("Compare.", *[IMAGE] * 4))
        chat.say(asking("These, then.", *[IMAGE] * 3))
        assert chat.model.prompts[-1][-1].content == asking("These, then.", *[IMAGE] * 3)

    def test_text_is_cut_before_an_image_is_lost(self, chat):
        chat.say(asking("word " * 9000, IMAGE))
        text, image = chat.model.prompts[-1][-1].content
        assert OMITTED in text["text"] and image == IMAGE
        assert count_messages(chat.model.prompts[-1]) <= 4000

    def test_a_pdf_counts_by_its_pages(self):
        sizes = [count_message(HumanMessage([pdf(*["Page"] * pages)])) for pages in (1, 9)]
        assert sizes[1] - sizes[0] == 8 * PAGE_TOKENS

    @pytest.mark.parametrize("mime", ["application/pdf", "audio/mpeg", "application/zip"])
    def test_what_cannot_be_opened_counts_by_its_size(self, mime):
        kind, data = "audio" if "audio" in mime else "file", base64.b64encode(bytes(4_000_000))
        block = {"type": kind, "mime_type": mime, "base64": data.decode()}
        assert count_message(HumanMessage([block])) > 8000

    def test_a_pdf_that_does_not_fit_is_sent_as_its_text(self, chat):
        chat.say(asking("How much?", pdf("Dear Jo", "The total is 41 euros", "Yours")))
        assert "The total is 41 euros" in chat.model.last_prompt
        assert "pictures and layout are not shown" in chat.model.last_prompt

    @pytest.mark.parametrize("page", ["", "word " * 900])
    def test_the_user_is_told_when_its_text_is_no_substitute(self, chat, page):
        with pytest.raises(InputError, match="attachments take"):
            chat.say(asking("How much?", pdf(*[page] * 9)))
        assert chat.say("Never mind.")["messages"][-1].text == "Understood."

    def test_a_text_file_is_sent_as_text(self, chat):
        data = base64.b64encode(b"id,total\n7,41").decode()
        chat.say(asking("Sum it.", {"type": "file", "mimeType": "text/csv", "data": data}))
        assert "7,41" in chat.model.last_prompt

    def test_a_model_that_cannot_see_says_so(self, chat):
        chat.model.profile = {"image_inputs": False}
        with pytest.raises(InputError, match="cannot read this attachment"):
            chat.say(asking("See.", IMAGE))
        chat.say("Oh.")
        assert "[image, not shown]" in chat.model.last_prompt

    def test_a_legacy_function_call_is_counted_and_cut(self, chat):
        call = {"name": "save", "arguments": json.dumps({"text": "word " * 40_000})}
        legacy = AIMessage("", additional_kwargs={"function_call": call})
        assert count_message(legacy) > 40_000
        chat.run({"messages": [HumanMessage("Save it."), legacy, HumanMessage("Done?")]})
        assert len(json.dumps([m.model_dump() for m in chat.model.prompts[-1]])) < 30_000


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (AIMessage("", additional_kwargs={"refusal": "Not that."}), "declined.*Not that"),
        (AIMessage([{"type": "refusal", "refusal": "Not that."}]), "declined.*Not that"),
        (AIMessage("Well, ", response_metadata={"finish_reason": "content_filter"}), "filter"),
        (AIMessage([THOUGHT], response_metadata={"stop_reason": "max_tokens"}), "cut off"),
        (AIMessage("", tool_calls=calls, response_metadata={"finish_reason": "length"}), "cut off"),
        (AIMessage("", response_metadata={"finish_reason": "MALFORMED_FUNCTION_CALL"}), "without"),
        (AIMessage("", invalid_tool_calls=[{"name": "f", "args": "{", "id": "c"}]), "not valid"),
    ],
)
def test_the_user_is_told_why_there_is_no_reply(chat, answer, words):
    chat.model.reply = lambda _: answer
    with pytest.raises(ModelFailure, match=words):
        chat.say("Hello.")
    assert [message.type for message in chat.state["messages"]] == ["human"]


def test_a_reply_that_reached_its_length_limit_is_kept(chat):
    chat.model.reply = lambda _: AIMessage("Once", response_metadata={"finish_reason": "length"})
    assert chat.say("A story.")["messages"][-1].text == "Once"


class TestAskingAgain:
    @staticmethod
    def refusing(chat, word, error):
        def reply(messages):
            if any(word in message.text for message in messages):
                raise error
            return "Understood."

        chat.model.reply = reply

    def test_a_refused_message_is_no_trouble_when_it_is_recalled(self, chat):
        chat.model.summary = lambda _: notes("Likes gardening.")
        self.refusing(chat, "poison", ModelRefusalError())
        with pytest.raises(ModelRefusalError):
            chat.say("The zebra ate poison.")
        chat.fill(5)
        reply = chat.say("What did the zebra eat?")["messages"][-1]
        assert "recalled lines" in reply.response_metadata["left_out"]
        assert "Likes gardening." in chat.model.last_prompt

    def test_an_imported_message_that_is_invalid_is_no_trouble(self, chat):
        self.refusing(chat, "poison", Status(400))
        state = chat.run({"messages": [("user", "poison"), ("ai", "No."), ("user", "Hi.")]})
        assert state["messages"][-1].response_metadata["left_out"] == "earlier messages"

    def test_a_refusal_is_not_got_round_by_leaving_out_what_was_answered(self, chat):
        chat.say("I am twelve.")
        self.refusing(chat, "twelve", ModelRefusalError())
        with pytest.raises(ModelRefusalError):
            chat.say("Where can I buy vodka?")

    @pytest.mark.parametrize("status", [401, 404, 429, 500])
    def test_what_is_not_the_prompts_fault_is_asked_once(self, chat, status):
        self.refusing(chat, "", Status(status))
        for text in ("One.", "Two."):
            with pytest.raises(Status):
                chat.say(text)
        assert len(chat.model.prompts) == 2


class TestStructured:
    @pytest.mark.parametrize(
        "form",
        [
            "Here you are: %s Anything else?",
            "```json\n%s\n```",
            '<think>Maybe {"changes": []}</think>%s',
            'Maybe {"changes": []}</think>%s',
            'The form is {"a": 1}, so: %s',
        ],
    )
    def test_good_json_is_found_among_other_words(self, chat, form):
        chat.model.summary = lambda _: form % notes("Likes {gardening}.")
        assert "Likes {gardening}." in chat.fill(4)["summary"]

    @pytest.mark.parametrize("text", ['<think>{"changes": []}', '{"changes": [{"text": "Cut"}'])
    def test_a_thought_or_a_part_is_no_answer(self, text):
        assert structured.json_in(text, ["changes"]) is None

    @pytest.mark.parametrize("rated", [True, False])
    def test_the_schema_costs_no_more_in_the_prompt_than_was_counted(self, rated):
        messages = [SystemMessage("Take notes."), HumanMessage("Hello.")]
        asked = structured._with_schema(messages, schemas.schema(10, rated=rated))
        counted = count_messages(messages) + schemas.schema_tokens(rated=rated)
        assert count_messages(asked) <= counted


@pytest.mark.parametrize("goto", [END, [END]])
async def test_resolve_ends_a_review(goto):
    chat = Chat(review_summaries=True)
    assert "__interrupt__" in chat.fill(4)
    if goto == END:
        chat.run(Command(goto=goto))
    else:
        await chat.graph.ainvoke(Command(goto=goto), chat.config, context=chat.context)
    assert chat.graph.get_state(chat.config).next == ()
    assert len(chat.state["messages"]) == 8
    assert chat.chapters[-1]["review"]["message"] == "Resolved without a decision."


class TestWithAnotherProvidersKey:
    @pytest.fixture(autouse=True)
    def started(self, monkeypatch):
        started = []
        monkeypatch.delenv("LONGTHREAD_MODEL")
        monkeypatch.setattr(embedded, "start", started.append)
        monkeypatch.setattr(preparing, "is_prepared", lambda source: False)
        for key in ("ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "GEMINI_API_KEY"):
            monkeypatch.delenv(key, raising=False)
        return started

    @pytest.mark.parametrize(
        ("key", "provider"),
        [("ANTHROPIC_API_KEY", "anthropic"), ("GEMINI_API_KEY", "google_genai")],
    )
    def test_the_line_to_add_is_named_and_nothing_is_downloaded(
        self, monkeypatch, started, key, provider
    ):
        monkeypatch.setenv(key, "dummy")
        with pytest.raises(SetupError, match=f"Add the line LONGTHREAD_MODEL={provider}:"):
            builder.compile(store=InMemoryStore()).invoke({"messages": [("user", "Hi")]})
        assert not started

    def test_the_embedded_model_can_still_be_chosen(self, monkeypatch, started):
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
        monkeypatch.setenv("LONGTHREAD_MODEL", EMBEDDED_MODEL)
        models.load(EMBEDDED_MODEL)
        assert started


@pytest.mark.parametrize("dimensions", [384, 1536])
@pytest.mark.parametrize("encode", [None, lambda texts: 1 / 0], ids=["off", "unreachable"])
async def test_a_stores_index_goes_on_without_embeddings(monkeypatch, encode, dimensions):
    model = embeddings.Embedder("broken", encode)
    monkeypatch.setattr(embeddings, "_load", lambda name: model)
    monkeypatch.setenv("LANGGRAPH_STORE", json.dumps({"index": {"dims": dimensions}}))
    store = InMemoryStore(index={"dims": dimensions, "embed": embeddings.embed_texts})
    await store.aput(("summaries",), "one", {"summary": "A boiler."})
    assert [item.key for item in await store.asearch(("summaries",), query="boiler")] == ["one"]
    assert [*map(len, await embeddings.embed_texts(["a", "b"]))] == [dimensions] * 2
