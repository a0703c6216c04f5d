"""A scripted chat model that records its requests. The benchmarks use it too."""

import asyncio
import json
import re
import time
from collections.abc import Callable
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field


def note(text, kind="fact", replaces=None):
    return {"text": text, "kind": kind, "replaces": replaces}


def notes(*changes):
    return json.dumps({"changes": [note(c) if isinstance(c, str) else c for c in changes]})


def number_of(text, request):
    """The number under which a summary request lists the item that contains `text`."""
    return int(re.search(rf"^(\d+)\. .*{re.escape(text)}", request, re.MULTILINE)[1])


def note_each_user_line(request):
    said = re.findall(r"^user: (.+)", request.partition("<messages>")[2], re.MULTILINE)
    return notes(*(f"Said: {line[:100]}" for line in said[:6]))


class Scripted(BaseChatModel):
    """`reply` gets the prompt's messages, and `summary` the text of the request."""

    reply: Callable[[list], Any] = lambda messages: "Understood."
    summary: Callable[[str], Any] = note_each_user_line
    reply_seconds: float = 0
    summary_seconds: float = 0
    prompts: Any = Field(default_factory=list)
    summary_requests: Any = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "scripted"

    def _answer(self, messages, structured):
        (self.summary_requests if structured else self.prompts).append(messages)
        answer = self.summary(messages[-1].text) if structured else self.reply(messages)
        message = AIMessage(answer) if isinstance(answer, str) else answer
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _generate(self, messages, stop=None, run_manager=None, structured=False, **kwargs):
        time.sleep(self.summary_seconds if structured else self.reply_seconds)
        return self._answer(messages, structured)

    async def _agenerate(self, messages, stop=None, run_manager=None, structured=False, **kwargs):
        await asyncio.sleep(self.summary_seconds if structured else self.reply_seconds)
        return self._answer(messages, structured)

    def bind_tools(self, tools, **kwargs):
        return self

    def with_structured_output(self, schema, *, include_raw=False, **kwargs):
        def parse(raw):
            try:
                return {"raw": raw, "parsed": json.loads(raw.text), "parsing_error": None}
            except ValueError as error:
                return {"raw": raw, "parsed": None, "parsing_error": error}

        return self.bind(structured=True) | parse

    @property
    def last_prompt(self):
        return "\n".join(message.text for message in self.prompts[-1])
