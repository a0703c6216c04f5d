"""Each way in which a provider's rules or answers could end a thread, on its real client."""

import pytest
from langchain.agents.middleware import wrap_model_call
from langchain_core import exceptions as kinds
from langchain_core.messages import HumanMessage, SystemMessage

from longthread.errors import InputError, ModelFailure
from longthread.memory.summary.notes import schema
from longthread.models import chat, embeddings
from longthread.models.dialects import dialect_of
from longthread.models.failures import CutOffError
from longthread.models.structured import structured
from tests.contract_tests.providers.anthropic import Anthropic
from tests.contract_tests.providers.bedrock import Bedrock
from tests.contract_tests.providers.gemini import Gemini
from tests.contract_tests.providers.ollama import Ollama
from tests.contract_tests.providers.openai import (
    Azure,
    ChatCompletions,
    Mistral,
    Responses,
    Template,
)
from tests.contract_tests.server import KEY, serving
from tests.contract_tests.talking import IMAGE, Talk, on
from tests.uploads import pdf

HOSTED = (ChatCompletions, Responses, Azure, Anthropic, Gemini, Bedrock)


def with_text(text, *blocks):
    return [{"type": "text", "text": text}, *blocks]


@pytest.fixture
def no_retries(monkeypatch):
    """Clients wait for seconds between them."""
    monkeypatch.setattr("longthread.models.clients._RETRIES", 0)


@on(Anthropic, Bedrock, Responses, Gemini)
@pytest.mark.parametrize("agent", [False, True])
def test_reasoning_is_replayed_within_its_turn_and_never_after(provider, agent):
    talk = Talk(provider.model(), agent=agent)
    talk.say("The weather, and then the weather.")
    assert [turn.reasoned for turn in provider.replies[-1].turns if turn.calls] == [True, True]
    talk.say("Thanks.")
    assert [turn.reasoned for turn in provider.replies[-1].turns if turn.calls] == [False, False]
    assert provider.invalid == []


@on(Anthropic, Bedrock, Gemini)
def test_a_tool_loop_goes_on_when_its_start_is_summarized(provider):
    talk = Talk(provider.model(), max_prompt_tokens=1200)
    assert talk.say("weather " * 7).startswith("Heard")
    assert any("<notes>" in asked.turns[0].text for asked in provider.replies)
    assert provider.invalid == []


@on(Anthropic)
def test_a_fixed_thinking_budget_gets_its_reasoning_back_whatever_changed(provider):
    from langchain_anthropic import ChatAnthropic

    thinking = {"type": "enabled", "budget_tokens": 1024}
    model = ChatAnthropic(model="claude-haiku-4-5", thinking=thinking, timeout=20)
    assert Talk(model, max_prompt_tokens=1200).say("weather " * 7).startswith("Heard")
    assert provider.invalid == []


@on(Anthropic)
def test_it_shares_the_cache_breakpoints_with_anthropics_middleware(provider):
    from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware

    talk = Talk(provider.model(), agent=True, middleware=[AnthropicPromptCachingMiddleware()])
    talk.say("One.")
    assert talk.say("The weather?") == "Heard: The weather?"
    assert provider.invalid == []


@on(Anthropic)
def test_it_gives_way_when_other_middleware_uses_every_breakpoint(provider):
    @wrap_model_call
    def four_marks(request, handler):
        mark = {"type": "text", "text": "Rule.", "cache_control": {"type": "ephemeral"}}
        system = SystemMessage([*request.system_message.content_blocks, *[mark] * 4])
        return handler(request.override(system_message=system))

    talk = Talk(provider.model(), agent=True, middleware=[four_marks])
    assert [talk.say(text) for text in "abc"] == ["Heard: a", "Heard: b", "Heard: c"]
    assert len(provider.invalid) == 1


@pytest.mark.parametrize(("address", "keyed"), [(None, True), ("http://127.0.0.1:9/v1", False)])
def test_only_openais_own_address_gets_a_cache_key(address, keyed):
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="gpt-5.4-mini", base_url=address, api_key=KEY)  # which is never called
    assert (dialect_of(model).cache == "key") == keyed


@on(ChatCompletions, Gemini, Bedrock, Ollama)
def test_embeddings_that_never_answer_give_way_to_keywords(provider, no_retries, monkeypatch):
    monkeypatch.setattr(embeddings, "_TIMEOUT", 1)
    calls = []

    def never(*request):
        calls.append(request)
        provider.closing.wait()
        return 400, {}, []

    provider.respond = never
    prefix = provider.name.partition(":")[0].removesuffix("_converse")
    model = embeddings._load.__wrapped__(f"{prefix}:amazon.titan-embed-text-v2")
    assert [model(["A boiler."]), model(["A boiler."])] == [None, None]
    assert len(calls) == 1


@on(Anthropic)
def test_a_thread_can_change_provider_after_a_tool_call(provider):
    from langchain_openai import ChatOpenAI

    talk = Talk(provider.model())
    talk.say("The weather?")
    with serving(Template()) as other:
        talk.context["model"] = ChatOpenAI(model="m", base_url=other.url, api_key=KEY, timeout=20)
        assert talk.say("Thanks.") == "Heard: Thanks."
        assert other.invalid == []


@on(*HOSTED)
def test_an_uploaded_pdf_reaches_the_model_twice_over(provider):
    talk = Talk(provider.model(), max_prompt_tokens=30_000)
    talk.say(
        with_text("Compare.", pdf("One", name="Jo's bill.pdf"), pdf("Two", name="Jo's bill.pdf"))
    )
    assert provider.replies[-1].turns[-1].files == ["application/pdf"] * 2
    assert provider.invalid == []


@on(Ollama)
def test_a_model_that_reads_no_pdf_gets_its_text_or_the_user_is_told(provider):
    talk = Talk(provider.model())
    talk.say(with_text("How much?", pdf("The total is 41 euros")))
    assert "The total is 41 euros" in provider.replies[-1].turns[-1].text
    with pytest.raises(InputError, match="cannot read this attachment"):
        talk.say(with_text("And this scan?", pdf("")))
    assert talk.say("Never mind.") == "Heard: Never mind."


@on(*HOSTED, Ollama)
def test_a_refused_attachment_costs_one_turn(provider):
    link = {"type": "file", "url": f"{provider.url}/expired.pdf", "mime_type": "application/pdf"}
    broken = {**IMAGE, "data": "AAAA"}
    talk = Talk(provider.model(), triggers=[])
    with pytest.raises(ModelFailure):
        talk.say(with_text("Order AB-1234.", broken if isinstance(provider, Ollama) else link))
    for text in ("Hello?", "Still there?"):
        assert talk.say(text) == f"Heard: {text}"
        assert "Order AB-1234." in provider.replies[-1].text


@on(Gemini)
def test_a_link_is_fetched_by_the_provider_and_not_by_this_machine(provider):
    url = f"{provider.url}/private.png"
    Talk(provider.model()).say(with_text("See.", {"type": "image_url", "image_url": {"url": url}}))
    assert provider.replies[-1].turns[-1].files == [url]


@on(*HOSTED, Ollama, Mistral)
def test_an_answer_that_is_none_is_never_stored(provider, no_retries):
    talk = Talk(provider.model())
    for trouble, kind, streams in [
        ("length", CutOffError, False),
        ("length", CutOffError, True),
        ("dropped", kinds.IncompleteStreamError, True),
        ("reset", (kinds.IncompleteStreamError, kinds.ModelConnectionError), True),
    ]:
        provider.trouble, talk.modes = trouble, ["messages" if streams else "values"]
        with pytest.raises(kind):
            talk.say("Hello.")
    provider.trouble = None
    talk.say("Hello.")
    assert [message.type for message in talk.state["messages"]] == ["human"] * 5 + ["ai"]
    assert provider.invalid == []


@on(ChatCompletions, Azure, Anthropic, Gemini, Bedrock, Ollama, Mistral)
def test_each_failure_has_langchains_type_and_names_its_cause(provider, no_retries):
    talk = Talk(provider.name)
    for status, kind, words in [
        (404, kinds.ModelNotFoundError, "not a model"),
        (429, kinds.ModelRateLimitError, "rate limit"),
        (500, kinds.ModelAPIError, "server error"),
    ]:
        provider.trouble = status
        with pytest.raises(kind, match=words) as caught:
            talk.say("Hello.")
        assert (
            isinstance(caught.value, ConnectionError) == caught.value.is_retryable == (status > 404)
        )
    provider.key = "another"
    refused = (kinds.ModelAuthenticationError, kinds.ModelPermissionDeniedError)
    with pytest.raises(refused, match=f"refused the key.*{provider.key_name}"):
        talk.say("Hello.")


@on(ChatCompletions, Azure, Anthropic, Gemini, Bedrock, Ollama, Mistral)
def test_a_provider_that_never_answers_times_out(provider, no_retries, monkeypatch):
    monkeypatch.setenv("LONGTHREAD_MODEL_TIMEOUT", "1")
    provider.trouble = "silence"
    with pytest.raises(kinds.ModelTimeoutError, match="timed out"):
        Talk(provider.name).say("Hello.")


@on(Template, Mistral)
def test_a_strict_template_gets_a_valid_prompt_after_any_history(provider):
    call = {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"id": "a", "name": "f", "args": {}}],
    }
    result = {"role": "tool", "content": "Found.", "tool_call_id": "a"}
    for history in [
        [("assistant", "Welcome."), ("assistant", "Anyone there?")],
        [("user", "Hi."), ("assistant", ""), ("system", "Be brief."), ("system", "Be kind.")],
        [("user", "Look."), call, result],
        [("user", "Look."), call],
        [result],
    ]:
        assert Talk(provider.model()).say("Hello.", history) == "Heard: Hello."
    assert provider.invalid == []


@on(Template)
def test_an_endpoint_that_refuses_the_schema_is_asked_for_it_once(provider):
    talk = Talk(provider.model(), summarize_after_turns=2)
    for n in range(6):
        talk.say(f"Fact {n}.")
    assert "Fact 0." in talk.state["summary"] and "Fact 4." in talk.state["summary"]
    assert sum(bool(asked.schema) for asked in provider.asked) == 1


@on(ChatCompletions, Azure, Anthropic, Gemini, Bedrock)
def test_a_refused_summary_is_a_refusal(provider):
    asked = [SystemMessage("Take notes."), HumanMessage("<messages>\nuser: FORBIDDEN")]
    with pytest.raises(kinds.ModelRefusalError):
        structured(chat.load(provider.model()), schema(5)).invoke(asked)


@on(ChatCompletions, Anthropic)
@pytest.mark.parametrize("agent", [False, True])
async def test_astream_events_carries_no_summary_tokens(provider, agent):
    talk, heard = Talk(provider.model(), agent=agent, summarize_after_turns=2), ""
    for text in ("One.", "Two."):
        given = {"messages": [("user", text)]}
        async for event in talk.graph.astream_events(given, talk.config, context=talk.context):
            heard += event["data"]["chunk"].text if event["event"] == "on_chat_model_stream" else ""
    assert heard == "Heard: One.Heard: Two."
    assert "One." in talk.state["summary"]
