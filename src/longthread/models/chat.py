"""Finds a chat model by name, and explains its failures in one line."""

import os
from functools import cache, lru_cache
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langgraph.errors import GraphBubbleUp

from longthread.context import Context
from longthread.errors import InputError, LongthreadError, ModelFailure, SetupError
from longthread.memory.text.secrets import mask


def name_of(model: str | BaseChatModel) -> str:
    if isinstance(model, str):
        return model
    names = (getattr(model, field, None) for field in ("model_name", "model", "source"))
    return next((name for name in names if isinstance(name, str)), type(model).__name__)


def announce(context: Context) -> str:
    """Which model is in use, and how to choose another."""
    name = name_of(context.model)
    if not name.startswith("local:"):
        return f"Model: {name}"
    return (
        f"Model: {name}, which is small and slow. For a stronger one, set OPENAI_API_KEY or "
        "LONGTHREAD_MODEL=provider:model."
    )


def check_remote(model: str | BaseChatModel) -> None:
    """A remote caller may choose a model, but not one that would be downloaded."""
    provider, _, source = name_of(model).partition(":")
    if provider not in ("local", "huggingface"):
        return
    from longthread.models.embedded import is_prepared

    own = Context()
    if model not in (own.model, own.summary_model) and not (
        provider == "local" and is_prepared(source)
    ):
        raise InputError(
            f"{model} is not set up on this server, and a request cannot start a download. "
            "Its operator can name it in LONGTHREAD_MODEL."
        )


def load(model: str | BaseChatModel) -> BaseChatModel:
    if not isinstance(model, str):
        return model
    provider, _, name = model.partition(":")
    if provider == "local":
        from longthread.models.embedded import EmbeddedChat, start

        start(name)
        return EmbeddedChat(source=name)
    return _hosted(provider, name, os.getenv("OPENAI_BASE_URL"), os.getenv("OPENAI_API_KEY"))


@lru_cache(maxsize=32)
def _hosted(provider: str, name: str, base_url: str | None, key: str | None) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    options: dict[str, Any] = {}
    if provider == "openai":
        if not base_url and not key:
            raise SetupError(f"openai:{name} needs a key. Set OPENAI_API_KEY.")
        options = {"timeout": 120, "max_retries": 2, "stream_usage": True}
        if base_url:
            # Ollama, vLLM and llama.cpp serve Chat Completions, and need no key.
            options |= {"base_url": base_url, "api_key": key or "none", "use_responses_api": False}
    try:
        model: BaseChatModel = init_chat_model(name, model_provider=provider, **options)
    except Exception as error:
        cause = " ".join(mask(str(error)).split())[:400]
        raise SetupError(f"Cannot use {provider}:{name}: {cause}") from None
    return model


def is_cut_off(answer: BaseMessage) -> bool:
    """Parsers complete JSON that stops half way, so the reason for stopping has to be read."""
    reasons = (answer.response_metadata.get(k) for k in ("finish_reason", "stop_reason", "status"))
    return any(str(reason).lower() in ("length", "max_tokens", "incomplete") for reason in reasons)


@cache
def _failure_type(kind: Any, passing: bool) -> type[Exception]:
    # A server shows the message of a RuntimeError. LangGraph's default RetryPolicy retries none,
    # unless it is a ConnectionError too.
    bases: Any = (ModelFailure, kind, *([ConnectionError] if passing else []))
    try:
        return type(kind.__name__, bases, {"__str__": BaseException.__str__})
    except TypeError:  # not every class can be combined
        return ModelFailure


def may_pass(error: Exception) -> bool:
    """Whether the same request may succeed later."""
    status = getattr(error, "status_code", None)
    passing = status in (408, 429, *range(500, 600)) or isinstance(error, TimeoutError)
    return bool(getattr(error, "is_retryable", passing))


def failure(error: Exception, model: str | BaseChatModel, *, quote: bool) -> Exception:
    """An error of the same type and fields, which is a `ModelFailure` too, and names the fix."""
    if isinstance(error, LongthreadError | GraphBubbleUp):
        return error
    own: Any = type(error)
    kind = _failure_type(own, may_pass(error))
    explained = (OSError if issubclass(kind, OSError) else Exception).__new__(kind)
    vars(explained).update(vars(error))
    explained.args = (explain(error, model, quote=quote),)
    return explained


def explain(error: Exception, model: str | BaseChatModel, *, quote: bool) -> str:
    """The cause and the fix. A provider's own words may echo the prompt, so `quote` is opt-in."""
    if isinstance(error, LongthreadError):
        return str(error)
    name, kind = name_of(model), type(error).__name__
    prefix = name.partition(":")[0].upper() if ":" in name else ""
    status = getattr(error, "status_code", None)
    if status in (401, 403):
        key = f"{prefix}_API_KEY" if prefix else "its API key"
        return f"{name} refused the key ({status}). Check {key}."
    if status == 404:
        return f"{name} is not a model that the endpoint knows (404). Check LONGTHREAD_MODEL."
    if status == 429:
        return f"{name} is over its rate limit or quota (429). Wait, or check the account."
    if isinstance(status, int) and status >= 500:
        return f"{name} had a server error ({status}). Try again."
    if "Timeout" in kind:
        return f"{name} timed out. Try again."
    if "Connect" in kind:
        endpoint = "OPENAI_BASE_URL" if prefix == "OPENAI" else "its address"
        return f"Could not reach {name}. Check {endpoint}, and that the endpoint is running."
    if "LengthFinish" in kind:
        return f"The answer of {name} was cut off at its length limit."
    if "ContextOverflow" in kind:
        return f"The prompt is too long for {name}. Lower max_prompt_tokens."
    cause = " ".join(mask(str(error)[:300]).split()) if quote else f"status {status or 'unknown'}"
    return f"{name} failed ({kind}: {cause}). Try again, or choose another model."
