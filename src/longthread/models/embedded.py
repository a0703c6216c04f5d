"""The embedded chat model: Hugging Face weights, quantized once, run by mistralrs."""

import json
import re
import threading
from collections.abc import Iterator
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable

from longthread.memory.summary.markdown import parse
from longthread.memory.text.language import language_of
from longthread.memory.text.messages import role_of, text_of
from longthread.models import machine
from longthread.models.engine import Engine
from longthread.models.preparing import prepare
from longthread.prompts import (
    ACKNOWLEDGEMENT,
    KEEP_TO,
    MEMORY_RULE,
    MOVE_ON,
    NEW_MESSAGE,
    NOTES_LEAD,
    ONLY_ADVICE,
    RECALLED_CLOSE,
    RECALLED_LEAD,
    REPLY_IN,
)

_MEMORY_TO_RUN = 3.2  # for each byte of the quantized model
# Left free, small models fill their output with white space.
_COMPACT_JSON = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_STANDING = re.compile(
    rf"{re.escape(NOTES_LEAD)}\n<notes>\n(?:(?!</notes>).*\n)*?(## Standing\n((?:- .*\n)+))"
)
_QUOTED = re.compile(r'^user: "(.*)"')

_engines: dict[str, Engine] = {}
_loading = threading.Lock()


def start(source: str) -> Engine:
    """Download and quantize a Hugging Face id or folder if need be, and begin to load it."""
    if source not in _engines:
        with _loading:
            if source not in _engines:
                folder = prepare(source)
                machine.check_memory(f"Running {source}", machine.size_of(folder) * _MEMORY_TO_RUN)
                _engines[source] = Engine(folder)
    return _engines[source]


def _as_turns(messages: list[BaseMessage]) -> list[dict[str, str]]:
    """Join each block of memory to the message after it. Apart, a small model refuses to use it."""
    turns: list[dict[str, str]] = []
    for message in messages:
        role = "user" if message.type == "tool" else role_of(message)
        # The tokenizer would read a typed <|im_end|> as the end of the turn.
        content = text_of(message).replace("<|", "<\u200b|")
        if role == "system":  # SmolLM3's template obeys these wherever they stand, even in a URL
            content = re.sub(r"/(?=think|system_override)", "/\u200b", content)
        after_memory = turns and turns[-1]["content"].endswith(("</notes>", RECALLED_CLOSE))
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += f"\n\n{content}"
        elif not (after_memory and (role, content) == ("assistant", ACKNOWLEDGEMENT)):
            turns.append({"role": role, "content": content})
    return turns


def _language(messages: list[BaseMessage]) -> str:
    """Of the latest message from the user that is long enough to tell."""
    said = [text_of(message) for message in messages[::-1] if message.type == "human"]
    own = (text for text in said if not text.startswith((NOTES_LEAD, RECALLED_LEAD)))
    return next(filter(None, map(language_of, own)), "English")


def _reminded(messages: list[BaseMessage]) -> list[BaseMessage]:
    """For a reply, the prompt ends with a reminder, what was recalled, the message and Standing."""
    *earlier, newest = messages
    if newest.type != "human" or MEMORY_RULE not in text_of(messages[0]):
        return messages
    language = _language(messages)
    lead, kept = MOVE_ON + f" {REPLY_IN.format(language=language)}" * (language != "English"), ""
    if found := _STANDING.match(text := "".join(map(text_of, earlier[1:2]))):
        earlier[1] = HumanMessage(text[: found.start(1)] + text[found.end(1) :])
        own_words = (_QUOTED.sub(r"\1", item.text) for item in parse(found[2]) if item.text)
        kept = "\n" + KEEP_TO.format(notes=" ".join(own_words))
    recalled = "".join(map(text_of, earlier[-2:-1])).startswith(RECALLED_LEAD)
    at = len(earlier) - 2 * recalled  # the block, and the reply that acknowledges it
    earlier[at:at] = [HumanMessage(lead), AIMessage(ONLY_ADVICE)]
    return [*earlier, HumanMessage(f"{NEW_MESSAGE} {text_of(newest)}{kept}")]


class EmbeddedChat(BaseChatModel):
    """A small model that runs on this machine, with no key."""

    source: str
    max_tokens: int = 400

    @property
    def _llm_type(self) -> str:
        return "longthread-embedded"

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        json_schema: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        grammar = json.dumps({**json_schema, "x-guidance": _COMPACT_JSON}) if json_schema else None
        request = {
            "messages": _as_turns(messages if grammar else _reminded(messages)),
            "max_tokens": kwargs.get("max_tokens", self.max_tokens),
            "temperature": 0,
            "enable_thinking": False,
            "stop_seqs": stop,
            "grammar": grammar,
            "grammar_type": "json_schema" if grammar else None,
        }
        # Structured output is asked for by summaries, which nobody is waiting to read.
        for part in start(self.source).ask(request, can_wait=bool(grammar)):
            chunk = AIMessageChunk(content=part["text"] or "")
            if part["finish"]:
                chunk.response_metadata = {"finish_reason": part["finish"]}
            if part["tokens"]:
                read, written = part["tokens"]
                chunk.usage_metadata = {
                    "input_tokens": read,
                    "output_tokens": written,
                    "total_tokens": read + written,
                }
            yield ChatGenerationChunk(message=chunk)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, stop, run_manager, **kwargs))

    def with_structured_output(
        self, schema: dict[str, Any] | type, *, include_raw: bool = False, **kwargs: Any
    ) -> Runnable[Any, Any]:
        """Constrain decoding to `schema`, which is a JSON schema."""

        def parse(raw: AIMessage) -> Any:
            try:
                parsed, error = json.loads(raw.text), None
            except ValueError as cut_off:
                if not include_raw:
                    raise
                parsed, error = None, cut_off
            return {"raw": raw, "parsed": parsed, "parsing_error": error} if include_raw else parsed

        return self.bind(json_schema=schema, max_tokens=1000) | parse
