"""The embedded chat model: Hugging Face weights, quantized once, run by mistralrs."""

import hashlib
import json
import logging
import os
import shutil
import subprocess
import sys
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
from longthread.memory.messages import role_of, text_of

log = logging.getLogger(__name__)

# Quantizing holds the GIL for a minute and peaks at twice the model's size: keep it out of process.
_QUANTIZE = (
    "import sys; from mistralrs import Runner, Which; "
    "Runner(Which.Plain(model_id=sys.argv[1], write_uqff=sys.argv[2]), in_situ_quant='Q4K')"
)
# Left free, small models fill their output with white space.
_COMPACT_JSON = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}

_runners: dict[str, Any] = {}
_loading = threading.Lock()


def _cache_folder(source: str) -> Path:
    digest = hashlib.sha256(source.encode()).hexdigest()[:12]
    return Path(constants.HF_ASSETS_CACHE, "longthread", f"{Path(source).name}-{digest}")


def is_prepared(source: str) -> bool:
    """Whether the model can run with no download and no quantizing."""
    return _cache_folder(source).is_dir()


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
    folder = _cache_folder(source)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if folder.is_dir():
            return folder
        weights = _download(source)
        log.warning("Quantizing %s. This happens once, and takes about a minute.", source)
        partial = Path(f"{folder}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        command = [sys.executable, "-c", _QUANTIZE, weights, str(partial / "model.uqff")]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            cause = (done.stderr.strip().splitlines() or ["out of memory?"])[-1]
            raise SetupError(f"Could not quantize {source} ({cause}). Set LONGTHREAD_MODEL.")
        return partial.rename(folder)


def load_runner(source: str) -> Any:
    """The engine for a Hugging Face id or folder, loaded once in a process."""
    with _loading:
        if source not in _runners:
            os.environ.setdefault("RUST_LOG", "error")
            from mistralrs import Runner, Which

            folder = _prepare(source)
            shards = sorted(shard.name for shard in folder.glob("*.uqff"))
            which: Any = Which.Plain(model_id=str(folder), from_uqff=shards)
            _runners[source] = Runner(which, prefix_cache_n=4)
        return _runners[source]


def _as_turn(message: BaseMessage) -> dict[str, str]:
    role = role_of(message)
    # The tokenizer would read a typed <|im_end|> as the end of the turn.
    content = text_of(message).replace("<|", "<\u200b|")
    return {"role": "user" if role == "tool" else role, "content": content}


class EmbeddedChat(BaseChatModel):
    """A small model that runs in this process, on the CPU, with no key."""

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
        runner = load_runner(self.source)
        from mistralrs import ChatCompletionRequest

        grammar = json.dumps({**json_schema, "x-guidance": _COMPACT_JSON}) if json_schema else None
        request = ChatCompletionRequest(
            model="default",
            messages=[_as_turn(message) for message in messages],
            max_tokens=kwargs.get("max_tokens", self.max_tokens),
            temperature=0,
            stop_seqs=stop,
            stream=True,
            grammar=grammar,
            grammar_type="json_schema" if grammar else None,
        )
        for part in runner.send_chat_completion_request(request):
            choice = part.choices[0]
            chunk = AIMessageChunk(content=choice.delta.content or "")
            if choice.finish_reason:
                chunk.response_metadata = {"finish_reason": choice.finish_reason}
            if part.usage:
                chunk.usage_metadata = {
                    "input_tokens": part.usage.prompt_tokens,
                    "output_tokens": part.usage.completion_tokens,
                    "total_tokens": part.usage.total_tokens,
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
