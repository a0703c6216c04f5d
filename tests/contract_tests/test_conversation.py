"""Twelve turns on each provider's real client, with everything that can happen in them."""

import hashlib

import pytest
from langchain_core import exceptions as kinds

from longthread.errors import ModelFailure
from tests.contract_tests.providers.anthropic import Anthropic
from tests.contract_tests.providers.bedrock import Bedrock, BedrockLlama
from tests.contract_tests.providers.gemini import Gemini
from tests.contract_tests.providers.ollama import Ollama
from tests.contract_tests.providers.openai import Azure, ChatCompletions, Responses, Template
from tests.contract_tests.talking import IMAGE, Talk, on

EVERY = (ChatCompletions, Responses, Azure, Template, Anthropic, Gemini, Bedrock, Ollama)
OPENING = [("system", "Call the user Captain."), ("assistant", "Welcome aboard.")]


def assert_cache_hints(provider, talk, asked):
    key = hashlib.sha256(talk.id.encode()).hexdigest()[:32]
    assert asked.cache_key == key * getattr(provider, "is_openai", False)
    marks = [n for n, turn in enumerate(asked.turns) if turn.cached]
    recalled = next(n for n, turn in enumerate(asked.turns) if "<recalled>" in turn.text)
    assert marks == [recalled - 1] * (type(provider) in (Anthropic, Bedrock))


@on(*EVERY, BedrockLlama)
@pytest.mark.parametrize("way", ["graph", "agent"])
async def test_twelve_turns(provider, way):
    """The graph is streamed and async. The agent is sync, and streams only the turn that drops."""
    talk = Talk(provider.model(), agent=way == "agent", streams=way == "graph")

    async def say(content):
        return await talk.asay(content) if way == "graph" else talk.say(content)

    async def fails(content, trouble, kind, words):
        provider.trouble = trouble
        with pytest.raises(kind, match=words) as caught:
            await say(content)
        provider.trouble = None
        assert isinstance(caught.value, ModelFailure)
        assert talk.state["messages"][-1].type == "human"

    assert talk.say("My locker is number 4471.", OPENING) == "Heard: My locker is number 4471."
    assert await say("How is the weather?") == "Heard: How is the weather?"
    assert provider.replies[-1].turns[-1].role == "tool"
    assert await say([{"type": "text", "text": "See this."}, IMAGE]) == "Heard: See this."
    assert provider.replies[-1].turns[-1].files == ["image/png"]
    assert await say("Fourth.") == "Heard: Fourth."
    assert "4471" in talk.state["summary"]
    await fails("Fifth.", 429, kinds.ModelRateLimitError, "rate limit")
    assert await say("Sixth: weather, weather.") == "Heard: Sixth: weather, weather."
    assert "Fifth." in provider.replies[-1].text
    await fails("Something FORBIDDEN.", None, kinds.ModelRefusalError, "declined")
    assert await say("Eighth.") == "Heard: Eighth."
    modes, talk.modes = talk.modes, ["messages"]
    if "llama" not in provider.name.partition(":")[2]:  # which streams no tool calls
        await fails("Ninth.", "dropped", kinds.IncompleteStreamError, "broke off")
    talk.modes = modes
    assert await say("Tenth.") == "Heard: Tenth."
    assert await say("Eleventh.") == "Heard: Eleventh."
    first = len(provider.replies)
    assert await say("Which number is my locker?") == "Heard: Which number is my locker?"

    assert provider.invalid == []
    assert "Tenth." in talk.state["summary"] or "Eighth." in talk.state["summary"]
    assert not talk.state["summary_error"]
    assert all("Call the user Captain." in asked.system for asked in provider.replies)
    assert_cache_hints(provider, talk, provider.replies[first])
