"""Finds a chat model by name."""

import importlib.util
import os
from functools import lru_cache, partial
from typing import Any

from langchain_core.language_models import BaseChatModel

from longthread.context import EMBEDDED_MODEL, Context
from longthread.errors import InputError, SetupError
from longthread.memory.text.secrets import mask
from longthread.models.clients import with_timeout

# A key that is set for another program is no consent to spend on it, so these are only suggested.
_SUGGESTED = {
    "ANTHROPIC_API_KEY": ("anthropic:claude-haiku-4-5", "langchain_anthropic"),
    "GOOGLE_API_KEY": ("google_genai:gemini-flash-latest", "langchain_google_genai"),
    "GEMINI_API_KEY": ("google_genai:gemini-flash-latest", "langchain_google_genai"),
}


def name_of(model: str | BaseChatModel) -> str:
    if isinstance(model, str):
        return model
    names = (getattr(model, field, None) for field in ("model_name", "model", "source"))
    return next((name for name in names if isinstance(name, str)), type(model).__name__)


def _line_to_add(model: str | BaseChatModel) -> str:
    """For someone who has a key and has chosen no model, and does not expect a download."""
    key = next(filter(os.getenv, _SUGGESTED), None)
    chosen = (os.getenv("LONGTHREAD_MODEL"), os.getenv("LONGTHREAD_SUMMARY_MODEL"))
    if not key or model != EMBEDDED_MODEL or model in chosen:
        return ""
    from longthread.models.preparing import is_prepared

    if is_prepared(EMBEDDED_MODEL.partition(":")[2]):
        return ""
    name, package = _SUGGESTED[key]
    missing = not importlib.util.find_spec(package)
    install = f" and run `pip install {package.replace('_', '-')}`" * missing
    return (
        f"{key} is set, but no model is chosen. Add the line LONGTHREAD_MODEL={name} to .env"
        f"{install}. To download the embedded model instead, add LONGTHREAD_MODEL={model}"
    )


def announce(context: Context) -> str:
    """Which model is in use, and how to choose another."""
    name = name_of(context.model)
    if _line_to_add(context.model):
        return "Model: none is chosen."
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
    from longthread.models.preparing import is_prepared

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
    if line := _line_to_add(model):
        raise SetupError(line)
    provider, _, name = model.partition(":")
    if provider == "local":
        from longthread.models.embedded import EmbeddedChat, start

        start(name)
        return EmbeddedChat(source=name)
    return _hosted(provider, name, os.getenv("OPENAI_BASE_URL"), os.getenv("OPENAI_API_KEY"))


def _seconds(provider: str) -> int:
    """Ollama is silent while it loads a model, which on a laptop can take minutes."""
    given = os.getenv("LONGTHREAD_MODEL_TIMEOUT") or ("600" if provider == "ollama" else "120")
    if not given.isdecimal() or not int(given):
        raise ValueError("LONGTHREAD_MODEL_TIMEOUT must be a whole number of seconds, 1 or more.")
    return int(given)


@lru_cache(maxsize=32)
def _hosted(provider: str, name: str, base_url: str | None, key: str | None) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    options: dict[str, Any] = {}
    if provider == "openai":
        if not base_url and not key:
            raise SetupError(f"openai:{name} needs a key. Set OPENAI_API_KEY.")
        options = {"stream_usage": True}
        if base_url:
            # Ollama, vLLM and llama.cpp serve Chat Completions, and need no key.
            options |= {"base_url": base_url, "api_key": key or "none", "use_responses_api": False}
    try:
        create = partial(init_chat_model, name, model_provider=provider, **options)
        model: BaseChatModel = with_timeout(create, _seconds(provider))
    except Exception as error:
        cause = " ".join(mask(str(error)).split())[:400]
        raise SetupError(f"Cannot use {provider}:{name}: {cause}") from None
    return model
