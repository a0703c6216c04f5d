"""The embedded chat model: Hugging Face weights, quantized once, run by mistralrs."""

import hashlib
import json
import logging
import shutil
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import constants, snapshot_download
from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable

from longthread.errors import SetupError
from longthread.memory.text.messages import role_of, text_of
from longthread.memory.text.tokens import count_messages
from longthread.models import engine
from longthread.prompts import ACKNOWLEDGEMENT

log = logging.getLogger(__name__)

# An engine keeps every prompt that it has seen: about 0.2 MB a token for the default model.
_TOKENS_PER_ENGINE = 12_000
_ROUNDING = 256  # its cache grows in steps of 512 tokens
# Left free, small models fill their output with white space.
_COMPACT_JSON = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}

_engines: dict[str, tuple[engine.Engine, int]] = {}  # with the tokens that each has been sent
_loading = threading.Lock()


def cache_folder(source: str) -> Path:
    digest = hashlib.sha256(source.encode()).hexdigest()[:12]
    return Path(constants.HF_ASSETS_CACHE, "longthread", f"{Path(source).name}-{digest}")


def is_prepared(source: str) -> bool:
    """Whether the model can run with no download and no quantizing."""
    return cache_folder(source).is_dir()


def _download(source: str) -> str:
    if Path(source).is_dir():
        return source
    try:
        return str(snapshot_download(source, allow_patterns=["*.json", "*.jinja", "*.safetensors"]))
    except Exception as error:
        raise SetupError(
            f"Could not download {source} ({type(error).__name__}). Check the name and the "
            "network, or set LONGTHREAD_MODEL to local:<folder> or provider:model."
        ) from error


def _prepare(source: str) -> Path:
    folder = cache_folder(source)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if folder.is_dir():
            return folder
        weights = _download(source)
        log.warning("Quantizing %s. This happens once, and takes about a minute.", source)
        partial = Path(f"{folder}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        command = engine.command("quantize", weights, partial / "model.uqff")
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            cause = (done.stderr.strip().splitlines() or ["out of memory?"])[-1]
            raise SetupError(f"Could not quantize {source} ({cause}). Set LONGTHREAD_MODEL.")
        return partial.rename(folder)


def _running(source: str) -> tuple[engine.Engine, int]:
    if source not in _engines or not _engines[source][0].alive:
        _engines[source] = (engine.Engine(_prepare(source)), 0)
    return _engines[source]


def start(source: str) -> None:
    """Download and quantize a Hugging Face id or folder if need be, and begin to load it."""
    with _loading:
        _running(source)


def _ask(source: str, request: dict[str, Any], size: int) -> Iterator[dict[str, Any]]:
    with _loading:
        running, sent = _running(source)
        parts, sent = running.ask(request), sent + size + _ROUNDING
        _engines[source] = (running, sent)
        if sent >= _TOKENS_PER_ENGINE:
            running.retire()
            del _engines[source]
        return parts


def _as_turns(messages: list[BaseMessage]) -> list[dict[str, str]]:
    """Join each block of memory to the message after it. Apart, a small model refuses to use it."""
    turns: list[dict[str, str]] = []
    for message in messages:
        role = "user" if message.type == "tool" else role_of(message)
        # The tokenizer would read a typed <|im_end|> as the end of the turn.
        content = text_of(message).replace("<|", "<\u200b|")
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += f"\n\n{content}"
        elif (role, content, message.id) != ("assistant", ACKNOWLEDGEMENT, None):
            turns.append({"role": role, "content": content})
    return turns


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
            "messages": _as_turns(messages),
            "max_tokens": kwargs.get("max_tokens", self.max_tokens),
            "temperature": 0,
            "stop_seqs": stop,
            "grammar": grammar,
            "grammar_type": "json_schema" if grammar else None,
        }
        for part in _ask(self.source, request, count_messages(messages)):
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
